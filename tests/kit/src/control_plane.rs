//! A real etcd, kube-apiserver and kube-controller-manager on loopback.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, OnceLock};

use serde_json::{Value, json};

use crate::api::Api;

/// The exit status with which the script says that it has no binaries.
const NO_BINARIES: i32 = 3;
const NONE: &str = "no control plane; set KUBEBUILDER_ASSETS or install micromamba";

/// A running control plane.
pub struct ControlPlane {
    folder: PathBuf,
    /// Stops it and removes its folder when its standard input closes, however this process ends.
    janitor: Mutex<Child>,
    api: OnceLock<Api>,
}

fn words_of(error: kube::Error) -> String {
    match error {
        kube::Error::Api(status) => status.message,
        other => other.to_string(),
    }
}

fn script() -> PathBuf {
    crate::root().join("tests/control-plane")
}

impl ControlPlane {
    /// The control plane that the tests of one process share, with the examples' CRDs and two nodes.
    pub fn shared() -> Option<&'static Self> {
        static SHARED: OnceLock<Option<ControlPlane>> = OnceLock::new();
        let shared = SHARED
            .get_or_init(|| Self::start().inspect(Self::furnish))
            .as_ref();
        shared.is_none().then(|| crate::skip(NONE));
        shared
    }

    /// A second such control plane, for what spans two clusters.
    pub fn second() -> Option<&'static Self> {
        static SECOND: OnceLock<Option<ControlPlane>> = OnceLock::new();
        SECOND
            .get_or_init(|| Self::start().inspect(Self::furnish))
            .as_ref()
    }

    /// An empty control plane of its own. Without the binaries there is none, which is a failure in CI.
    pub fn start() -> Option<Self> {
        let check = Command::new(script())
            .arg("check")
            .status()
            .expect("the script is executable");
        if check.code() == Some(NO_BINARIES) || (!cfg!(target_os = "linux") && !check.success()) {
            crate::skip(NONE);
            return None;
        }
        let folder = tempfile::Builder::new()
            .prefix("trimtab-cluster-")
            .tempdir()
            .expect("the temporary folder is writable")
            .keep();
        let mut janitor = Command::new("bash");
        janitor
            .args(["-c", r#"trap '' INT; cat; "$0" down "$1"; rm -rf "$1""#])
            .arg(script())
            .arg(&folder);
        let janitor = janitor
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .expect("bash runs");
        let plane = Self {
            folder,
            janitor: Mutex::new(janitor),
            api: OnceLock::new(),
        };
        plane.control("up");
        Some(plane)
    }

    /// Stops it for good, and waits until its processes have ended.
    pub(crate) fn stop(&self) {
        let mut janitor = self.janitor.lock().expect("nothing panics under this lock");
        // `wait` closes the janitor's standard input first.
        janitor.wait().expect("it is this process's child");
    }

    /// Runs a command of the script, such as `restart-apiserver`.
    pub fn control(&self, command: &str) {
        let output = Command::new(script())
            .arg(command)
            .arg(&self.folder)
            .output()
            .expect("the script is executable");
        assert!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
    }

    /// Adds the examples' CRDs, and two nodes for DaemonSets to count.
    pub fn furnish(&self) {
        let read = |path| std::fs::read_to_string(path).expect("it was just listed");
        let texts = crate::definitions().into_iter().map(read);
        let crds = texts.flat_map(|text| crate::documents(&text));
        let node = |name| json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}});
        for object in crds.chain(["a", "b"].map(node)) {
            self.api().apply("", &object).expect("it is valid");
        }
        crate::eventually("the CRDs are established", || {
            let crds = self.api().list("", "CustomResourceDefinition");
            let is_established = |crd| crate::condition(crd, "Established")["status"] == "True";
            crds.expect("it is up").iter().all(is_established)
        });
    }

    /// Waits until it serves Trimtab's own kinds.
    pub fn await_own_kinds(&self) {
        let kinds = ["ReconcileModule", "Explanation"];
        crate::eventually("the host's kinds are served", || {
            let is_served = |kind: &str| self.api().list("default", kind).is_ok();
            let are_served = |kind| is_served(kind) && is_served(&format!("Namespaced{kind}"));
            kinds.into_iter().all(are_served)
        });
    }

    /// Writes a kubeconfig with the token of a ServiceAccount, and gives its path.
    pub fn kubeconfig_of(&self, namespace: &str, account: &str) -> String {
        let path = self
            .folder
            .join(format!("{namespace}.{account}.kubeconfig"));
        let config = self.config_of(namespace, account).to_string();
        std::fs::write(&path, config).expect("the folder is writable");
        path.display().to_string()
    }

    /// A kubeconfig with the token of a ServiceAccount.
    pub fn config_of(&self, namespace: &str, account: &str) -> Value {
        let admin = std::fs::read_to_string(self.kubeconfig()).expect("it is up");
        let token = self.kubectl(&["-n", namespace, "create", "token", account], "");
        let mut config = crate::documents(&admin).remove(0);
        config["users"][0]["user"] = json!({"token": token.trim()});
        config["contexts"][0]["context"]["namespace"] = namespace.into();
        config
    }

    pub(crate) fn api(&self) -> &Api {
        self.api.get_or_init(|| Api::new(&self.kubeconfig()))
    }

    /// Creates `object`, and gives what is stored or the server's refusal.
    pub fn try_create(&self, namespace: &str, object: &Value) -> Result<Value, String> {
        self.api().create(namespace, object).map_err(words_of)
    }

    /// As [`Self::try_create`], by server-side apply.
    pub fn try_apply(&self, namespace: &str, object: &Value) -> Result<Value, String> {
        self.api().apply(namespace, object).map_err(words_of)
    }

    /// As [`Self::try_create`], by a merge patch of `Kind/name`.
    pub fn try_patch(&self, namespace: &str, object: &str, patch: &Value) -> Result<Value, String> {
        self.api().patch(namespace, object, patch).map_err(words_of)
    }

    /// `Kind/name`, or null.
    pub fn get(&self, namespace: &str, object: &str) -> Value {
        self.api().get(namespace, object).expect("it is up")
    }

    /// `Kind/name`, or null, once `holds` is true of it.
    #[track_caller]
    pub fn until(&self, namespace: &str, object: &str, holds: impl Fn(&Value) -> bool) -> Value {
        let mut own = Value::Null;
        let held = crate::patiently(|| {
            own = self.get(namespace, object);
            holds(&own)
        });
        assert!(held, "gave up waiting for {object}: {:#}", own["status"]);
        own
    }

    /// The admin's kubeconfig.
    pub fn kubeconfig(&self) -> PathBuf {
        self.folder.join("kubeconfig")
    }

    /// The API server's URL, and the PEM certificate of its CA.
    pub fn endpoint(&self) -> (String, String) {
        let read = |name: &str| std::fs::read_to_string(self.folder.join(name)).expect("it is up");
        let url = &crate::documents(&read("kubeconfig"))[0]["clusters"][0]["cluster"]["server"];
        (
            url.as_str().expect("the script writes it").into(),
            read("ca.crt"),
        )
    }

    /// The folder with its files, and a `kubectl` that is bound to it.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// kubectl, bound to it.
    pub fn kubectl_command(&self) -> Command {
        Command::new(self.folder.join("kubectl"))
    }

    /// Starts kubectl, with its output piped. The caller ends it.
    pub fn spawn_kubectl(&self, args: &[&str]) -> Child {
        self.kubectl_command()
            .args(args)
            .stdout(Stdio::piped())
            .spawn()
            .expect("kubectl runs")
    }

    /// Runs kubectl, and gives what it printed or why it failed.
    pub fn try_kubectl(&self, args: &[&str], stdin: &str) -> Result<String, String> {
        let mut command = self.kubectl_command();
        let mut child = command
            .args(args)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .expect("kubectl runs");
        let _ = child
            .stdin
            .take()
            .expect("it was piped")
            .write_all(stdin.as_bytes());
        let output = child.wait_with_output().expect("it is our child");
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        if output.status.success() {
            Ok(text(&output.stdout))
        } else {
            Err(text(&output.stderr))
        }
    }

    /// Runs kubectl, which must succeed.
    #[track_caller]
    pub fn kubectl(&self, args: &[&str], stdin: &str) -> String {
        self.try_kubectl(args, stdin)
            .unwrap_or_else(|error| panic!("kubectl {args:?}: {error}"))
    }

    /// The audit log's entries that mention `text`. It records every request to write.
    pub fn audit(&self, text: &str) -> Vec<Value> {
        self.audit_from(0, text)
    }

    /// How many bytes the audit log has.
    pub(crate) fn audit_length(&self) -> u64 {
        let metadata = std::fs::metadata(self.folder.join("audit.log"));
        metadata.expect("it is up").len()
    }

    /// As [`Self::audit`], past the log's first `offset` bytes.
    pub(crate) fn audit_from(&self, offset: u64, text: &str) -> Vec<Value> {
        let mut file = File::open(self.folder.join("audit.log")).expect("it is up");
        let mut log = Vec::new();
        file.seek(SeekFrom::Start(offset))
            .and_then(|_| file.read_to_end(&mut log))
            .expect("it is a file");
        String::from_utf8_lossy(&log)
            .lines()
            .filter(|line| line.contains(text))
            .filter_map(|line| line.parse().ok())
            .collect()
    }
}
