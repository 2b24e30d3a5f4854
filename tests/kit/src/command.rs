//! Runs the `trimtab` binary as a user would.

use std::ffi::OsStr;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

/// A folder that is removed with the test.
pub struct Scratch(TempDir);

impl Default for Scratch {
    fn default() -> Self {
        Self(TempDir::new().expect("the temporary folder is writable"))
    }
}

impl Scratch {
    /// The path of `name` in it.
    pub fn path(&self, name: &str) -> String {
        self.0.path().join(name).display().to_string()
    }

    /// Writes a file, and gives its path.
    pub fn file(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        let path = self.path(name);
        std::fs::create_dir_all(Path::new(&path).parent().expect("it is in the folder"))
            .expect("the folder is writable");
        std::fs::write(&path, content).expect("the folder is writable");
        path
    }

    /// Writes one of the tests' own modules, and gives its path.
    pub fn module(&self, name: &str) -> String {
        let (_, bytes) = crate::MODULES
            .iter()
            .find(|(own, _)| *own == name)
            .expect("the kit builds it");
        self.file(&format!("{name}.wasm"), bytes)
    }
}

/// One call of the binary.
pub struct Trimtab {
    command: Command,
    scratch: Scratch,
}

impl Trimtab {
    /// A call with `args`, and none of the caller's environment.
    pub fn new<S: AsRef<OsStr>>(args: impl IntoIterator<Item = S>) -> Self {
        Self::under(&[], args)
    }

    /// As [`Self::new`], run by the command `wrapper`, such as `prlimit` with its flags.
    pub fn under<S: AsRef<OsStr>>(wrapper: &[&str], args: impl IntoIterator<Item = S>) -> Self {
        let profile = crate::profile();
        let binary = profile.join("trimtab");
        let mut words = wrapper.iter().map(OsStr::new).chain([binary.as_os_str()]);
        let mut command = Command::new(words.next().expect("the binary is one"));
        let scratch = Scratch::default();
        command
            .args(words)
            .args(args)
            .env_clear()
            .env("TRIMTAB_CACHE_DIR", profile.join("compile-cache"))
            .env("HOME", scratch.path(""));
        command.stdin(Stdio::null());
        Self { command, scratch }
    }

    /// Adds arguments.
    pub fn args<S: AsRef<OsStr>>(mut self, args: impl IntoIterator<Item = S>) -> Self {
        self.command.args(args);
        self
    }

    /// Sets an environment variable.
    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.command.env(name, value);
        self
    }

    /// Runs it in `folder`.
    pub fn folder(mut self, folder: impl AsRef<Path>) -> Self {
        self.command.current_dir(folder);
        self
    }

    /// Gives it standard input.
    pub fn stdin(mut self, content: impl AsRef<[u8]>) -> Self {
        self.command
            .stdin(File::open(self.scratch.file("stdin", content)).expect("it was just written"));
        self
    }

    /// Runs it to its end.
    pub fn run(mut self) -> Output {
        let output = self.command.output().expect("cargo has built the binary");
        let text = |bytes: Vec<u8>| String::from_utf8(bytes).expect("the output is UTF-8");
        Output {
            code: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }

    /// Starts it, and leaves it running.
    pub fn spawn(mut self) -> Host {
        Host::spawn_in(&mut self.command, self.scratch)
    }
}

/// What a call printed.
#[derive(Debug, PartialEq)]
pub struct Output {
    /// Its exit status.
    pub code: Option<i32>,
    /// Its standard output.
    pub stdout: String,
    /// Its standard error.
    pub stderr: String,
}

impl Output {
    /// Asserts the exit status.
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(
            self.code,
            Some(code),
            "stdout:\n{}\nstderr:\n{}",
            self.stdout,
            self.stderr
        );
        self
    }

    /// Asserts that standard output has `text`.
    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text),
            "no `{text}` in:\n{}",
            self.stdout
        );
        self
    }

    /// Asserts that standard error has `text`.
    #[track_caller]
    pub fn logs(self, text: &str) -> Self {
        assert!(
            self.stderr.contains(text),
            "no `{text}` in:\n{}",
            self.stderr
        );
        self
    }

    /// Standard output, as JSON.
    #[track_caller]
    pub fn json(&self) -> Value {
        self.stdout
            .parse()
            .unwrap_or_else(|error| panic!("{error}:\n{}\n{}", self.stdout, self.stderr))
    }
}

/// A running command. Dropping it is `kill -9`.
pub struct Host {
    child: Child,
    log: PathBuf,
    _scratch: Scratch,
}

impl Host {
    /// Starts any program, with its output in a file.
    pub fn spawn(command: &mut Command) -> Self {
        Self::spawn_in(command, Scratch::default())
    }

    fn spawn_in(command: &mut Command, scratch: Scratch) -> Self {
        let log = PathBuf::from(scratch.path("log"));
        let file = File::create(&log).expect("the folder is writable");
        command
            .stdout(file.try_clone().expect("a file can be shared"))
            .stderr(file);
        Self {
            child: command.spawn().expect("the program exists"),
            log,
            _scratch: scratch,
        }
    }

    /// Sends a signal, such as `STOP`.
    pub fn signal(&self, name: &str) {
        let sent = Command::new("kill")
            .args(["-s", name, &self.child.id().to_string()])
            .status();
        assert!(sent.is_ok_and(|status| status.success()));
    }

    /// Where the absolute `path` is, as the process sees it.
    pub fn path_inside(&self, path: &str) -> String {
        format!("/proc/{}/root{path}", self.child.id())
    }

    /// One of the kernel's files about it, such as `status`.
    pub fn proc(&self, file: &str) -> String {
        std::fs::read_to_string(format!("/proc/{}/{file}", self.child.id())).unwrap_or_default()
    }

    /// A figure of its memory in KiB, such as `VmRSS`. It is 0 once it has ended.
    pub fn memory(&self, field: &str) -> u64 {
        let status = self.proc("status");
        let line = status
            .lines()
            .find_map(|line| line.strip_prefix(field)?.split_whitespace().nth(1));
        line.and_then(|figure| figure.parse().ok()).unwrap_or(0)
    }

    /// How many of its threads are on a core, or wait for one.
    pub fn running_threads(&self) -> usize {
        let threads = std::fs::read_dir(format!("/proc/{}/task", self.child.id()));
        let ids = threads.expect("it runs").flatten();
        let statuses =
            ids.map(|own| self.proc(&format!("task/{}/status", own.file_name().display())));
        statuses.filter(|own| own.contains("R (running)")).count()
    }

    /// Waits until it has printed `text`.
    #[track_caller]
    pub fn await_log(&self, text: &str) {
        crate::eventually(&format!("it logs `{text}`"), || self.log().contains(text));
    }

    /// What it has printed so far.
    pub fn log(&self) -> String {
        std::fs::read_to_string(&self.log).unwrap_or_default()
    }

    /// Its exit status, if it has ended.
    pub fn ended(&mut self) -> Option<i32> {
        self.child
            .try_wait()
            .expect("it is our child")
            .map(|status| status.code().unwrap_or(-1))
    }

    /// Sends SIGTERM, and gives the exit status.
    pub fn terminate(mut self) -> Option<i32> {
        self.signal("TERM");
        self.child.wait().expect("it is our child").code()
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            let log = self.log();
            let last = Vec::from_iter(log.lines().rev().take(30));
            eprintln!(
                "the process last logged:\n{}",
                Vec::from_iter(last.into_iter().rev()).join("\n")
            );
        }
    }
}
