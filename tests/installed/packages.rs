//! The archive and the image, outside the checkout.

use std::process::Command;

use serde_json::Value;
use trimtab_testkit::{
    Host, Live, Scratch, Terminal, Trimtab, World, eventually, is_root, profile, root,
};

use crate::{gate, run_routers};

/// Packs the tests' own binary, and unpacks the result in `scratch`.
fn unpack(form: &str, scratch: &Scratch) {
    let pack = format!(
        "'{}' {form} '{}' .",
        root().join("host/cli/package").display(),
        profile().join("trimtab").display()
    );
    Terminal::default().confirm(&(
        format!("tar -xf \"$({pack})\" -C '{}'", scratch.path("")),
        String::new(),
    ));
}

#[test]
fn the_archive_runs_from_an_empty_folder_and_as_a_kubectl_plugin() {
    let Some(live) = Live::new() else { return };
    let (scratch, mut terminal) = (Scratch::default(), Terminal::default());
    unpack("archive", &scratch);
    terminal.add_path(live.plane.folder());
    terminal.add_path(
        scratch
            .path(concat!("trimtab-", env!("CARGO_PKG_VERSION")))
            .as_ref(),
    );
    terminal.env("KUBECONFIG", &live.kubeconfig());
    // The control plane's own kubectl puts flags before the plugin's name.
    let kubectl = "$(sed -n 's/^exec \\([^ ]*\\).*/\\1/p' \"$(type -P kubectl)\")";
    let plan = format!(
        "{kubectl} trimtab plan --live -n {} -m version-annotation",
        live.namespace()
    );
    live.kubectl(
        &[
            "create",
            "deployment",
            "web",
            "--image=registry.example/web",
        ],
        "",
    );
    terminal.confirm(&(plan, "/web (version-annotation)…from 1 decision".into()));
    terminal.confirm(&(
        "type -P trimtab; trimtab inspect version-annotation".into(),
        format!("{}…Deployment", scratch.path("")),
    ));
}

#[test]
fn the_images_entry_point_reconciles_with_a_pods_credentials() {
    let Some(live) = Live::new() else { return };
    let scratch = Scratch::default();
    unpack("image", &scratch);
    let blob = |descriptor: &Value| {
        let digest = &descriptor["digest"].as_str().unwrap()["sha256:".len()..];
        let path = scratch.path(&format!("blobs/sha256/{digest}"));
        assert_eq!(
            trimtab_model::text::digest(std::fs::read(&path).unwrap()),
            digest
        );
        path
    };
    let read = |path: String| {
        std::fs::read_to_string(path)
            .unwrap()
            .parse::<Value>()
            .unwrap()
    };
    let index = read(scratch.path("index.json"))["manifests"][0].take();
    let manifest = read(blob(&index));
    let (config, files) = (
        read(blob(&manifest["config"]))["config"].take(),
        scratch.path("root"),
    );
    let secret = |name: &str, content: &str| {
        scratch.file(
            &format!("root/var/run/secrets/kubernetes.io/serviceaccount/{name}"),
            content,
        )
    };

    let (installed, spec) = gate(live);
    let (live, (server, ca)) = (&installed.live, installed.live.plane.endpoint());
    secret("ca.crt", &ca);
    secret("namespace", live.namespace());
    secret(
        "token",
        live.kubectl(&["create", "token", "trimtab"], "").trim(),
    );
    assert!(
        Command::new("tar")
            .args(["-xf", &blob(&manifest["layers"][0]), "-C", &files])
            .status()
            .unwrap()
            .success()
    );
    let container =
        live.get("Deployment/trimtab")["spec"]["template"]["spec"]["containers"][0].take();
    assert_eq!(
        index["annotations"]["io.containerd.image.name"],
        format!("docker.io/library/{}", container["image"].as_str().unwrap())
    );

    let user = config["User"].as_str().unwrap();
    let uid = user.split(':').next().unwrap();
    assert_ne!(uid, "0");
    let mut pod = Command::new(trimtab_testkit::tool("unshare").unwrap());
    match is_root() {
        true => pod.args(["--setuid", uid, "--setgid", uid]),
        false => pod.args(["--map-user", uid]),
    };
    let args = config["Entrypoint"]
        .as_array()
        .unwrap()
        .iter()
        .chain(container["args"].as_array().unwrap());
    pod.args(["--root", &files])
        .args(args.map(|arg| arg.as_str().unwrap().replace("0.0.0.0:8080", "127.0.0.1:0")))
        .env_clear();
    pod.envs([
        ("KUBERNETES_SERVICE_HOST", "127.0.0.1"),
        (
            "KUBERNETES_SERVICE_PORT",
            server.rsplit(':').next().unwrap(),
        ),
    ]);
    let pod = Host::spawn(&mut pod);
    eventually("it has started", || {
        pod.log().contains("watching the cluster")
    });
    run_routers(&installed, &spec);
}

#[test]
fn the_manifests_pass_a_server_side_dry_run_under_the_restricted_policy() {
    let Some(live) = Live::new() else { return };
    live.kubectl(
        &[
            "label",
            "namespace",
            live.namespace(),
            "pod-security.kubernetes.io/warn=restricted",
        ],
        "",
    );
    let manifests = Trimtab::new([
        "manifests",
        "-m",
        "version-annotation",
        "--host-namespace",
        live.namespace(),
    ])
    .run()
    .exits(0)
    .stdout;
    let applied = live.kubectl(
        &[
            "apply",
            "--server-side",
            "--dry-run=server",
            "--warnings-as-errors",
            "-f",
            "-",
        ],
        &manifests,
    );
    assert!(applied.contains("deployment.apps/trimtab"), "{applied}");
}
