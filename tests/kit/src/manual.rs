//! Runs the commands that a page of the manual shows.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::{Scratch, example, profile, root};

/// A shell in an empty folder, beside a link to the examples, with `trimtab` on its `PATH`.
pub struct Terminal {
    folder: PathBuf,
    path: Vec<PathBuf>,
    variables: Vec<(String, String)>,
    _scratch: Scratch,
}

impl Default for Terminal {
    fn default() -> Self {
        let scratch = Scratch::default();
        std::os::unix::fs::symlink(example(""), scratch.path("examples"))
            .expect("the folder is writable");
        let path = [profile()].into_iter().chain(
            std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default())
                .collect::<Vec<_>>(),
        );
        let cache = (
            "TRIMTAB_CACHE_DIR".into(),
            profile().join("compile-cache").display().to_string(),
        );
        let cluster = ("KUBECONFIG".into(), scratch.path("no-cluster"));
        Self {
            folder: scratch.path("").into(),
            path: path.collect(),
            variables: vec![cache, cluster],
            _scratch: scratch,
        }
    }
}

impl Terminal {
    /// Sets an environment variable.
    pub fn env(&mut self, name: &str, value: &str) {
        self.variables.push((name.into(), value.into()));
    }

    /// Puts a folder first on `PATH`.
    pub fn add_path(&mut self, folder: &Path) {
        self.path.insert(0, folder.into());
    }

    /// Runs a line, and gives its exit status and all that it printed.
    pub fn run(&mut self, line: &str) -> (Option<i32>, String) {
        if let Some(folder) = line.strip_prefix("cd ") {
            self.folder.push(folder);
            return (Some(0), String::new());
        }
        let mut bash = Command::new("bash");
        bash.args(["-o", "pipefail", "-c", &format!("exec 2>&1; {line}")])
            .current_dir(&self.folder);
        bash.envs(self.variables.iter().cloned()).env(
            "PATH",
            std::env::join_paths(&self.path).expect("they came from PATH"),
        );
        let output = bash
            .env_remove("MAKEFLAGS")
            .env_remove("CARGO_TARGET_DIR")
            .output()
            .expect("bash runs");
        (
            output.status.code(),
            String::from_utf8_lossy(&output.stdout).into(),
        )
    }

    /// Runs a command from a page, and asserts that it prints what is `shown`, where `…` skips text. It may
    /// exit with 1 only if some output is shown.
    #[track_caller]
    pub fn confirm(&mut self, (command, shown): &(String, String)) {
        let (code, output) = self.run(command);
        assert!(
            code == Some(0) || (code == Some(1) && !shown.is_empty()),
            "{command}: {code:?}\n{output}"
        );
        let squeezed = |text: &str| Vec::from_iter(text.split_whitespace()).join(" ");
        let whole = squeezed(&output);
        let mut rest = whole.as_str();
        for part in shown.split('…').map(squeezed) {
            rest = rest
                .split_once(&part)
                .unwrap_or_else(|| panic!("{command}: no\n{part}\nin\n{output}"))
                .1;
        }
    }
}

/// The commands in a page's `console` blocks, each with the output that is shown for it.
pub fn commands_in(page: &str) -> Vec<(String, String)> {
    let text = std::fs::read_to_string(root().join(page)).expect("the page exists");
    let blocks = text
        .split("```console")
        .skip(1)
        .filter_map(|rest| Some(rest.split_once("```")?.0));
    let split = |session: &str| {
        let session = session.replace("\\\n", "");
        let end = if session.contains("<<END") {
            "\nEND"
        } else {
            "\n"
        };
        let (command, shown) = session.split_once(end).unwrap_or((&session, ""));
        (
            format!("{command}{}", end.trim_end()),
            shown.trim().to_owned(),
        )
    };
    blocks
        .flat_map(|block| block.split("\n$ ").skip(1))
        .map(split)
        .collect()
}
