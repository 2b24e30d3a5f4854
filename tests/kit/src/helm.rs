//! The real Helm, with the chart that the binary writes.

use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;

use crate::{ControlPlane, Scratch, Trimtab, tool};

/// Helm and the chart.
pub struct Helm {
    program: PathBuf,
    kubeconfig: PathBuf,
    scratch: Scratch,
}

impl Helm {
    /// For `plane`, if Helm is installed.
    pub fn new(plane: &ControlPlane) -> Option<Self> {
        Some(Self {
            kubeconfig: plane.kubeconfig(),
            ..Self::offline()?
        })
    }

    /// With no cluster.
    pub fn offline() -> Option<Self> {
        let scratch = Scratch::default();
        Trimtab::new(["chart", &scratch.path("chart")])
            .run()
            .exits(0);
        Some(Self {
            program: tool("helm")?,
            kubeconfig: scratch.path("no-cluster").into(),
            scratch,
        })
    }

    /// Runs Helm in the folder that has `chart`, and gives what it printed or why it failed.
    pub fn try_run(&self, args: &[&str]) -> Result<String, String> {
        let output = Command::new(&self.program)
            .args(args)
            .current_dir(self.scratch.path(""))
            .env("KUBECONFIG", &self.kubeconfig)
            .env("HOME", self.scratch.path("home"))
            .output()
            .expect("helm runs");
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        if output.status.success() {
            Ok(text(&output.stdout))
        } else {
            Err(text(&output.stderr))
        }
    }

    /// Runs a command that takes a release, the chart and values.
    pub fn with_values(
        &self,
        command: &[&str],
        namespace: &str,
        values: &Value,
    ) -> Result<String, String> {
        let values = self.scratch.file("values.json", values.to_string());
        let release = ["trimtab", "./chart", "-n", namespace, "-f", &values];
        self.try_run(&[command, &release].concat())
    }

    /// Installs or upgrades the release in `namespace`.
    #[track_caller]
    pub fn install(&self, namespace: &str, values: &Value) {
        let command = ["upgrade", "--install", "--create-namespace"];
        if let Err(error) = self.with_values(&command, namespace, values) {
            panic!("helm: {error}");
        }
    }
}
