//! The archives and the image, outside the checkout.
//!
//! `make test` packs the tests' own binary. The ignored tests are for `make test-dist`, and take what `make dist` has built.

use std::env::consts::ARCH;
use std::net::UdpSocket;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use trimtab_testkit::{
    Host, Live, Scratch, Terminal, World, eventually, is_root, profile, root, tool,
};

use crate::{gate, run_routers};

const NAME: &str = concat!("trimtab-", env!("CARGO_PKG_VERSION"));
const ARCHITECTURES: [(&str, &str); 2] = [("x86_64", "amd64"), ("aarch64", "arm64")];

#[track_caller]
fn shell(line: &str) -> String {
    let (code, output) = Terminal::default().run(line);
    assert_eq!(code, Some(0), "{line}: {output}");
    output
}

/// Packs the tests' own binary, and gives the result's path.
fn pack(form: &str, scratch: &Scratch) -> PathBuf {
    let (built, stripped) = (profile().join("trimtab"), scratch.path("stripped"));
    shell(&format!("strip -o '{stripped}' '{}'", built.display()));
    let script = root().join("host/cli/package");
    let folder = scratch.path("dist");
    let path = shell(&format!(
        "'{}' {form} '{folder}' '{ARCH}={stripped}'",
        script.display()
    ));
    shell(&format!("(cd '{folder}' && sha256sum --check SHA256SUMS)"));
    path.trim().into()
}

fn in_dist(name: &str) -> PathBuf {
    profile().join("../dist").join(name)
}

fn unpack(archive: &Path, folder: &str) {
    shell(&format!(
        "mkdir -p '{folder}' && tar -xf '{}' -C '{folder}'",
        archive.display()
    ));
}

/// An image that is unpacked for one architecture.
struct Image {
    /// The name that a container engine would give it.
    name: String,
    config: Value,
    /// The folder with its files.
    root: String,
}

impl Image {
    fn unpack(archive: &Path, architecture: &str, scratch: &Scratch) -> Self {
        unpack(archive, &scratch.path(""));
        let blob = |descriptor: &Value| {
            let digest = &descriptor["digest"].as_str().unwrap()["sha256:".len()..];
            let path = scratch.path(&format!("blobs/sha256/{digest}"));
            let bytes = std::fs::read(&path).unwrap();
            assert_eq!(trimtab_model::text::digest(bytes), digest);
            path
        };
        let read =
            |path: String| -> Value { std::fs::read_to_string(path).unwrap().parse().unwrap() };
        let top = read(scratch.path("index.json"))["manifests"][0].take();
        let (_, platform) = ARCHITECTURES
            .into_iter()
            .find(|(own, _)| *own == architecture)
            .unwrap();
        let index = read(blob(&top));
        let mut manifests = index["manifests"].as_array().unwrap().iter();
        let manifest = manifests.find(|own| own["platform"]["architecture"] == platform);
        let manifest = read(blob(manifest.unwrap()));
        let mut config = read(blob(&manifest["config"]));
        assert_eq!(config["architecture"], platform);

        let root = scratch.path("root");
        unpack(blob(&manifest["layers"][0]).as_ref(), &root);
        Self {
            name: top["annotations"]["io.containerd.image.name"]
                .as_str()
                .unwrap()
                .into(),
            config: config["config"].take(),
            root,
        }
    }

    fn add(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = PathBuf::from(format!("{}{path}", self.root));
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }

    /// Copies in a program of this machine, with the libraries that it links.
    fn add_program(&self, program: &Path) {
        let (program, root) = (program.display(), &self.root);
        shell(&format!(
            "for file in '{program}' $(ldd '{program}' | grep -o '/[^ ]*'); do install -D \"$file\" '{root}'\"$file\"; done"
        ));
    }

    /// Runs the entry point as the Deployment's Pod would, with `wrapper` before it, until it has served an owner.
    fn reconciles(&self, live: Live, server: &str, wrapper: &[PathBuf]) {
        let (installed, spec) = gate(live);
        let (live, (url, ca)) = (&installed.live, installed.live.plane.endpoint());
        let token = live.kubectl(&["create", "token", "trimtab"], "");
        for (name, content) in [
            ("ca.crt", &*ca),
            ("namespace", live.namespace()),
            ("token", token.trim()),
        ] {
            self.add(
                &format!("/var/run/secrets/kubernetes.io/serviceaccount/{name}"),
                content,
            );
        }
        let container =
            live.get("Deployment/trimtab")["spec"]["template"]["spec"]["containers"][0].take();
        let image = container["image"].as_str().unwrap();
        assert_eq!(self.name, format!("docker.io/library/{image}"));

        let user = self.config["User"].as_str().unwrap();
        let uid = user.split(':').next().unwrap();
        assert_ne!(uid, "0");
        let mut pod = Command::new(tool("unshare").unwrap());
        match is_root() {
            true => pod.args(["--setuid", uid, "--setgid", uid]),
            false => pod.args(["--map-user", uid]),
        };
        let words = [&self.config["Entrypoint"], &container["args"]];
        let words = words.iter().flat_map(|own| own.as_array().unwrap());
        pod.args(["--root", &self.root])
            .args(wrapper)
            .args(words.map(|word| {
                word.as_str()
                    .unwrap()
                    .replace("0.0.0.0:8080", "127.0.0.1:0")
            }))
            .env_clear()
            .env("KUBERNETES_SERVICE_HOST", server)
            .env("KUBERNETES_SERVICE_PORT", url.rsplit(':').next().unwrap());
        let mut pod = Host::spawn(&mut pod);
        eventually("it has started", || {
            assert_eq!(pod.ended(), None, "{}", pod.log());
            pod.log().contains("watching the cluster")
        });
        run_routers(&installed, &spec);
    }
}

#[test]
fn the_archive_runs_from_an_empty_folder_and_as_a_kubectl_plugin() {
    let Some(live) = Live::new() else { return };
    let (scratch, mut terminal) = (Scratch::default(), Terminal::default());
    unpack(&pack("archive", &scratch), &scratch.path(""));
    terminal.add_path(live.plane.folder());
    terminal.add_path(scratch.path(NAME).as_ref());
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
    let image = Image::unpack(&pack("image", &scratch), ARCH, &scratch);
    // The tests' binary is not static.
    image.add_program(scratch.path("stripped").as_ref());
    image.reconciles(live, "127.0.0.1", &[]);
}

/// qemu-user, if this machine cannot run a binary for `architecture` itself. None if the test must be skipped.
fn emulator(architecture: &str) -> Option<Vec<PathBuf>> {
    if architecture == ARCH {
        return Some(Vec::new());
    }
    Some(vec![tool(&format!("qemu-{architecture}"))?])
}

#[test]
#[ignore = "needs `make dist`"]
fn each_static_binary_passes_the_examples_scenarios() {
    shell(&format!(
        "(cd '{}' && sha256sum --check SHA256SUMS)",
        in_dist("").display()
    ));
    for (architecture, _) in ARCHITECTURES {
        let Some(wrapper) = emulator(architecture) else {
            continue;
        };
        let scratch = Scratch::default();
        unpack(
            &in_dist(&format!("{NAME}-linux-{architecture}.tar.gz")),
            &scratch.path(""),
        );
        let wrapper = String::from_iter(wrapper.iter().map(|own| own.display().to_string()));
        let binary = scratch.path(&format!("{NAME}/trimtab"));
        // A sandbox stops a trap by a signal, which is where a port would break.
        let unruly = scratch.module("unruly");
        let state = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {act: recurse}}";
        let state = scratch.file("state.yaml", state);
        let trap = shell(&format!(
            "! {wrapper} '{binary}' plan -m '{unruly}' -f '{state}'"
        ));
        assert!(trap.contains("overflowed its stack"), "{trap}");
        shell(&format!(
            "{wrapper} '{binary}' test examples/version-annotation examples/rules/ttl"
        ));
    }
}

/// Answers each question for an IPv4 address with that of loopback, and gives the nameserver's own address.
fn start_nameserver() -> &'static str {
    const ADDRESS: &str = "127.0.0.153";
    const TYPE_A: [u8; 2] = [0, 1];
    let socket = UdpSocket::bind((ADDRESS, 53)).expect("the tests may listen on port 53");
    std::thread::spawn(move || {
        let mut buffer = [0; 512];
        while let Ok((length, client)) = socket.recv_from(&mut buffer) {
            let mut answer = buffer[..length].to_vec();
            answer[2..4].copy_from_slice(&[0x81, 0x80]);
            if answer[length - 4..length - 2] == TYPE_A {
                answer[7] = 1;
                answer.extend([0xc0, 12, 0, 1, 0, 1, 0, 0, 0, 60, 0, 4, 127, 0, 0, 1]);
            }
            socket.send_to(&answer, client).unwrap();
        }
    });
    ADDRESS
}

#[test]
#[ignore = "needs `make image`"]
fn each_image_finds_its_server_by_dns_and_verifies_its_certificate() {
    let nameserver = start_nameserver();
    for (architecture, _) in ARCHITECTURES {
        let Some((live, wrapper)) = Live::new().zip(emulator(architecture)) else {
            continue;
        };
        let scratch = Scratch::default();
        let image = Image::unpack(
            &in_dist(&format!("{NAME}-image.tar")),
            architecture,
            &scratch,
        );
        wrapper.iter().for_each(|own| image.add_program(own));
        // The image has no /etc/hosts, so the name in the server's certificate can come only from DNS.
        image.add("/etc/resolv.conf", format!("nameserver {nameserver}\n"));
        image.reconciles(live, "localhost", &wrapper);
    }
}
