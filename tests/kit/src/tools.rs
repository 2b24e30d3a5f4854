//! Other programs that tests use. `tests/programs` installs those that need no root.

use std::fs::OpenOptions;
use std::hash::{BuildHasher, RandomState};
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};

/// Notes that the current test does not run, for `make test` to list. In CI that is a failure.
pub fn skip(cause: &str) {
    assert!(
        std::env::var("CI").as_deref() != Ok("true"),
        "no test may be skipped in CI: {cause}"
    );
    let test = std::thread::current().name().unwrap_or_default().to_owned();
    let line = format!("SKIPPED {test}: {cause}\n");

    // The test runner hides what `eprint!` prints for a test that passes.
    let _ = std::io::stderr().write_all(line.as_bytes());
    let list = crate::root().join("target/skipped-tests");
    if let Ok(mut file) = OpenOptions::new().create(true).append(true).open(list) {
        let _ = file.write_all(line.as_bytes());
    }
}

/// A program on `PATH` or in `target/tools`. Without it the test is skipped.
pub fn tool(name: &str) -> Option<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let found = std::env::split_paths(&path)
        .chain([crate::root().join("target/tools/bin")])
        .map(|folder| folder.join(name))
        .find(|path| path.is_file());
    if found.is_none() {
        skip(&format!("{name} is not installed"));
    }
    found
}

/// Whether the tests run as root.
pub fn is_root() -> bool {
    Command::new("id")
        .arg("-u")
        .output()
        .is_ok_and(|id| id.stdout == b"0\n")
}

/// A port on loopback that was free a moment ago.
pub fn free_port() -> u16 {
    // The kernel gives higher ones to whoever asks for any, and so does `tests/control-plane`.
    loop {
        let random = RandomState::new().hash_one(());
        let port = 7000 + (random % 3000) as u16;
        if std::net::TcpListener::bind(("127.0.0.1", port)).is_ok() {
            return port;
        }
    }
}

/// The status and body of a GET, or with a body of a POST of JSON. The status is 0 if nothing answers.
pub fn http(url: &str, body: Option<&str>) -> (u16, String) {
    let mut curl = Command::new("curl");
    curl.args([
        "-q",
        "-s",
        "--noproxy",
        "*",
        "--max-time",
        "100",
        "-w",
        "%{http_code}",
        url,
    ]);
    curl.args(
        body.iter()
            .flat_map(|body| ["-H", "Content-Type: application/json", "--data-raw", body]),
    );
    let output = curl.stdin(Stdio::null()).output().expect("curl runs");
    let (text, status) = output.stdout.split_at(output.stdout.len() - 3);
    (
        String::from_utf8_lossy(status).parse().unwrap_or(0),
        String::from_utf8_lossy(text).into(),
    )
}

/// The folder of the Python programs that `tests/requirements.txt` names. They are installed on first use.
pub fn python() -> PathBuf {
    let (root, mut make) = (crate::root(), Command::new("make"));
    let made = make
        .args(["--quiet", "python"])
        .current_dir(&root)
        .env_remove("MAKEFLAGS")
        .status();
    assert!(
        made.is_ok_and(|status| status.success()),
        "the Python tools cannot be installed"
    );
    root.join("target/python/bin")
}

/// Runs openssl in `scratch`, with arguments that are separated by spaces.
#[track_caller]
pub fn openssl(scratch: &crate::Scratch, args: &str) {
    let mut command = Command::new("openssl");
    command.args(args.split(' ')).current_dir(scratch.path(""));
    let output = command.output().expect("the control plane needs it too");
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{errors}");
}
