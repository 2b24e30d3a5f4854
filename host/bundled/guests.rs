//! Builds guest crates for WebAssembly from a build script. The tests' fixtures are built this way too.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

const TARGET: &str = "wasm32-wasip2";

/// Builds `modules`, and writes `$OUT_DIR/modules.rs`: their names and bytes. Each is a package, or with
/// `examples/` before its name an example of the package `trimtab-examples`. `sources` are those outside `guests/`.
pub fn embed(modules: &[&str], sources: &[&str]) {
    let variable =
        |name: &str| PathBuf::from(env::var_os(name).expect("cargo sets it for build scripts"));
    let (root, out) = (
        variable("CARGO_MANIFEST_DIR").join("../.."),
        variable("OUT_DIR"),
    );
    watch(&root, sources);
    ensure_target(&variable("RUSTC"));

    // One folder for every host profile, and not the outer build's own, which it has locked.
    // `out` is TARGET/PROFILE/build/PACKAGE/out.
    let shared = out.ancestors().nth(4);
    let build = shared.unwrap_or(&out).join("guests");
    let mut cargo = Command::new(variable("CARGO"));
    cargo
        .current_dir(&root)
        .args([
            "build",
            "--locked",
            "--profile",
            "guest",
            "--target",
            TARGET,
            "--target-dir",
        ])
        .arg(&build);
    for module in modules {
        match module.strip_prefix("examples/") {
            Some(name) => cargo.args(["--package", "trimtab-examples", "--example", name]),
            None => cargo.args(["--package", module]),
        };
    }
    cargo.args(
        modules
            .iter()
            .any(|module| !module.contains('/'))
            .then_some("--lib"),
    );
    // The host's flags, and clippy, are not for the guests.
    for name in [
        "RUSTFLAGS",
        "RUSTC_WORKSPACE_WRAPPER",
        "CARGO_BUILD_BUILD_DIR",
    ] {
        cargo.env_remove(name);
    }
    cargo.env("CARGO_ENCODED_RUSTFLAGS", path_flags(&variable("RUSTC")));
    assert!(
        cargo.status().is_ok_and(|status| status.success()),
        "the guests do not build for {TARGET}"
    );

    let entry = |module: &&str| {
        let (file, name) = (
            format!("{}.wasm", module.replace('-', "_")),
            module.trim_start_matches("examples/"),
        );
        let copy = out.join(format!("{name}.wasm"));
        std::fs::copy(build.join(TARGET).join("guest").join(file), &copy).expect("cargo built it");
        format!("({name:?}, include_bytes!({copy:?})),")
    };
    let entries: String = modules.iter().map(entry).collect();
    std::fs::write(out.join("modules.rs"), format!("&[{entries}]")).expect("OUT_DIR is writable");
}

/// Has cargo run the build script again after an edit to `sources`, or to what any guest is made of.
fn watch(root: &Path, sources: &[&str]) {
    let named = sources.iter().chain(&["wit", "Cargo.toml", "Cargo.lock"]);
    let named = named.map(|source| root.join(source));
    // The SDKs of the other languages are in this folder too, and no guest is made of them.
    let folders = std::fs::read_dir(root.join("guests")).expect("the checkout has it");
    let folders = folders.flatten().map(|entry| entry.path());
    let crates = folders.filter(|folder| folder.join("Cargo.toml").exists());
    for input in named.chain(crates) {
        println!("cargo::rerun-if-changed={}", input.display());
    }
}

/// A panic's message names its source file. With these flags it names nothing of the builder's machine, so
/// that a module has one digest everywhere. Cargo already gives the workspace's own files by relative paths.
fn path_flags(rustc: &Path) -> String {
    let ask = |args: &[&str]| {
        let answer = Command::new(rustc).args(args).output().expect("rustc runs");
        String::from_utf8_lossy(&answer.stdout).trim().to_owned()
    };
    let mut flags = Vec::new();

    // A registry's folder is named after its host, which may be a mirror.
    let home = env::var_os("CARGO_HOME").map(PathBuf::from);
    let home = home.or_else(|| Some(env::home_dir()?.join(".cargo")));
    let registries = std::fs::read_dir(home.unwrap_or_default().join("registry/src"));
    for registry in registries.into_iter().flatten().flatten() {
        // `cargo package` leaves folders with no host. A flag for a new one would rebuild every guest.
        if registry.file_name().to_string_lossy().starts_with('-') {
            continue;
        }
        flags.push(format!(
            "--remap-path-prefix={}=/crates",
            registry.path().display()
        ));
    }

    // With the component rust-src, the standard library's paths would be local ones too.
    let sysroot = ask(&["--print", "sysroot"]);
    let version = ask(&["-vV"]);
    let commit = version
        .lines()
        .find_map(|line| line.strip_prefix("commit-hash: "));
    let commit = commit.unwrap_or_default();
    flags.push(format!(
        "--remap-path-prefix={sysroot}/lib/rustlib/src/rust=/rustc/{commit}"
    ));
    flags.join("\x1f")
}

fn ensure_target(rustc: &Path) {
    let installed = || {
        let answer = Command::new(rustc)
            .args(["--print", "target-libdir", "--target", TARGET])
            .output();
        answer
            .is_ok_and(|answer| Path::new(String::from_utf8_lossy(&answer.stdout).trim()).exists())
    };
    if !installed() {
        let _ = Command::new("rustup")
            .args(["target", "add", TARGET])
            .status();
        assert!(
            installed(),
            "the bundled modules need one more target; run: rustup target add {TARGET}"
        );
    }
}
