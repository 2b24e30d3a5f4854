//! The harness of the command and live tests.

mod api;
mod balancer;
mod browser;
mod command;
mod control_plane;
mod helm;
mod installed;
mod live;
mod manual;
mod offline;
mod project;
mod proxy;
mod registry;
mod server;
pub mod site;
mod tools;
mod tunnel;
mod webhook;
mod world;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub use balancer::Balancer;
pub use browser::Browser;
pub use command::{Host, Output, Scratch, Trimtab};
pub use control_plane::ControlPlane;
pub use helm::Helm;
pub use installed::{Installed, Replica};
pub use live::Live;
pub use manual::{ShownCommand, Terminal, commands_in};
pub use offline::Offline;
pub use project::{Language, Project};
pub use proxy::{Mishap, Proxy};
pub use registry::Registry;
use serde_json::Value;
pub use server::Server;
pub use tools::{free_port, http, is_root, openssl, python, skip, tool};
pub use tunnel::Tunnel;
pub use webhook::Webhook;
pub use world::{Fate, World};

/// The tests' own modules, by name.
pub static MODULES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/modules.rs"));

/// The top of the repository.
pub fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// The path of a file under `examples/`.
pub fn example(file: &str) -> String {
    static BUILT: std::sync::Once = std::sync::Once::new();
    // This does what `make examples` does, from the components that the kit holds.
    BUILT.call_once(|| {
        for (name, bytes) in &MODULES[1..] {
            let folder = Some(root().join("examples").join(name))
                .filter(|own| own.is_dir())
                .unwrap_or(root().join("examples/naive"));
            let (path, draft) = (
                folder.join(format!("{name}.wasm")),
                folder.join(format!(".{}.wasm", std::process::id())),
            );
            if std::fs::read(&path).ok().as_deref() != Some(bytes) {
                std::fs::write(&draft, bytes)
                    .and_then(|()| std::fs::rename(draft, path))
                    .expect("the checkout is writable");
            }
        }
    });
    root().join("examples").join(file).display().to_string()
}

/// The path of a file of the examples as 0.1.0 had them. Its `generation-gate` keeps the children beside
/// their owner, which suits a test that has one namespace.
pub fn released_example(file: &str) -> String {
    root()
        .join("tests/frozen/0.1.0")
        .join(file)
        .display()
        .to_string()
}

/// The files of the CRDs that the tests' clusters have.
fn definitions() -> Vec<String> {
    let examples = std::fs::read_dir(example(""))
        .expect("there are examples")
        .flatten();
    let paths = examples
        .map(|entry| entry.path().join("crd.yaml"))
        .filter(|path| path.exists());
    let mut paths = Vec::from_iter(paths.map(|path| path.display().to_string()));
    paths.push(released_example("generation-gate/crd.yaml"));
    paths.push(site::definition());
    paths
}

/// The first document of the file at `path`.
pub fn first_document(path: &str) -> Value {
    documents(&std::fs::read_to_string(path).expect("the file exists")).remove(0)
}

/// The documents of a YAML text.
pub fn documents(yaml: &str) -> Vec<Value> {
    trimtab_files::parse(yaml, "test")
        .expect("the test's YAML is valid")
        .into_iter()
        .map(|document| document.value)
        .collect()
}

/// The first document of a file under `examples/`.
pub fn example_document(file: &str) -> Value {
    first_document(&example(file))
}

/// An object's condition of one type, or null.
pub fn condition<'a>(object: &'a Value, kind: &str) -> &'a Value {
    let conditions = object["status"]["conditions"]
        .as_array()
        .into_iter()
        .flatten();
    conditions
        .into_iter()
        .find(|condition| condition["type"] == kind)
        .unwrap_or(&Value::Null)
}

/// Waits until `check` holds, and fails the test if it never does. The limit only ends a hung test.
#[track_caller]
pub fn eventually(what: &str, check: impl FnMut() -> bool) {
    assert!(patiently(check), "gave up waiting until {what}");
}

fn patiently(mut check: impl FnMut() -> bool) -> bool {
    const SHORTEST_PAUSE: Duration = Duration::from_millis(20);
    const LONGEST_PAUSE: Duration = Duration::from_millis(250);
    let start = Instant::now();
    while !check() {
        if start.elapsed() > Duration::from_secs(300) {
            return false;
        }
        // Most waits are short, and a long one should leave the cores to other tests.
        std::thread::sleep((start.elapsed() / 4).clamp(SHORTEST_PAUSE, LONGEST_PAUSE));
    }
    // A test goes on to read what else the host wrote or left alone, so the host gets time to end its plan.
    std::thread::sleep(Duration::from_millis(100));
    true
}

/// The folder that holds the `trimtab` binary.
pub fn profile() -> PathBuf {
    let test = std::env::current_exe().expect("the test has a path");
    test.parent()
        .and_then(Path::parent)
        .expect("tests run from target/PROFILE/deps")
        .into()
}
