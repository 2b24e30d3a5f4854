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

    /// Puts a folder last on `PATH`.
    pub fn add_fallback_path(&mut self, folder: &Path) {
        self.path.push(folder.into());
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

    /// Runs a line, and asserts that it exits with 0 and prints the pieces of `output`, which has `…` between them.
    #[track_caller]
    pub fn confirm(&mut self, (line, output): &(String, String)) {
        self.reproduce(&ShownCommand {
            line: line.clone(),
            output: format!("…{output}…"),
            exit_code: 0,
        });
    }

    /// Runs a command from a page, and asserts that it exits and prints as the page shows.
    #[track_caller]
    pub fn reproduce(&mut self, shown: &ShownCommand) {
        let line = &shown.line;
        let (code, output) = self.run(line);
        assert_eq!(
            code,
            Some(shown.exit_code),
            "`{line}` has another exit code. It printed:\n{output}"
        );
        assert!(
            output_matches(&shown.output, &output),
            "`{line}` should print:\n{}\nIt printed:\n{output}",
            shown.output
        );
    }
}

/// Whether `actual` is what a page shows, apart from white space.
///
/// A command with no output below it may print anything. Output with `…` is a list of pieces, which must be
/// printed in that order. Any other output is all that the command prints.
fn output_matches(shown: &str, actual: &str) -> bool {
    let squeeze = |text: &str| Vec::from_iter(text.split_whitespace()).join(" ");
    let actual = squeeze(actual);
    if !shown.is_empty() && !shown.contains('…') {
        return squeeze(shown) == actual;
    }
    let mut rest = actual.as_str();
    for piece in shown.split('…') {
        match rest.split_once(&squeeze(piece)) {
            Some((_, after)) => rest = after,
            None => return false,
        }
    }
    true
}

/// A command in a `console` block.
pub struct ShownCommand {
    /// What follows the prompt, with its continuation lines and its here-document.
    pub line: String,
    /// The output below it.
    pub output: String,
    /// 0, unless the page goes on with `$ echo $?` and another number.
    pub exit_code: i32,
}

/// The commands in a page's `console` blocks, in their order.
pub fn commands_in(page: &str) -> Vec<ShownCommand> {
    let text = std::fs::read_to_string(root().join(page)).expect("the page exists");
    let mut commands: Vec<ShownCommand> = Vec::new();
    for rest in text.split("```console").skip(1) {
        let (block, _) = rest.split_once("```").expect("the block ends");
        let block = block.replace("\\\n", "");
        for entry in block.split("\n$ ").skip(1) {
            let (line, output) = split_entry(entry);
            if line == "echo $?" {
                let previous = commands.last_mut().expect("`echo $?` follows a command");
                previous.exit_code = output.parse().expect("`echo $?` shows a number");
            } else {
                commands.push(ShownCommand {
                    line: line.into(),
                    output: output.into(),
                    exit_code: 0,
                });
            }
        }
    }
    commands
}

/// Divides the text between two prompts into the command and its output.
fn split_entry(entry: &str) -> (&str, &str) {
    const TERMINATOR: &str = "\nEND";
    let length = if entry.contains("<<END") {
        entry.find(TERMINATOR).expect("the here-document ends") + TERMINATOR.len()
    } else {
        entry.find('\n').unwrap_or(entry.len())
    };
    let (line, output) = entry.split_at(length);
    (line, output.trim())
}
