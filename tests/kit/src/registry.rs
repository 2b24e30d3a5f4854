//! A real OCI registry on loopback, which asks for a password, and the real cosign.

use std::process::Command;

use serde_json::{Value, json};

use crate::{Host, Scratch, Trimtab, eventually, free_port, http, openssl, tool};

/// The user `author`, with the password `s3cret`.
const USERS: &str = "author:$2b$04$04es2iBiflHXa5Jtb5G5deWw7wrPg8zxafHLRkpP3b5QMnUHVFx06\n";

/// A running registry.
pub struct Registry {
    /// `127.0.0.1:PORT`.
    pub address: String,
    /// Holds its data, Docker's `config.json`, and the keys.
    pub scratch: Scratch,
    process: Option<Host>,
}

impl Registry {
    /// An empty registry, if docker-registry and cosign are installed.
    pub fn start() -> Option<Self> {
        let scratch = Scratch::default();
        let auth = json!({"htpasswd": {"realm": "test", "path": scratch.file("users", USERS)}});
        Self::with_auth(scratch, auth)
    }

    /// As [`Self::start`], with this `auth` section in its configuration.
    pub fn with_auth(scratch: Scratch, auth: Value) -> Option<Self> {
        let (program, _) = tool("docker-registry").zip(tool("cosign"))?;
        let address = format!("127.0.0.1:{}", free_port());
        let config = json!({"version": "0.1", "http": {"addr": address}, "log": {"level": "error"},
            "storage": {"filesystem": {"rootdirectory": scratch.path("data")}},
            "auth": auth});
        let process = Host::spawn(
            Command::new(program).args(["serve", &scratch.file("config.yml", config.to_string())]),
        );
        scratch.file(
            "config.json",
            json!({"auths": {&address: {"auth": "YXV0aG9yOnMzY3JldA=="}}}).to_string(),
        );
        eventually("the registry answers", || {
            http(&format!("http://{address}/v2/"), None).0 == 401
        });
        Some(Self {
            address,
            scratch,
            process: Some(process),
        })
    }

    /// Serves the same repositories over TLS too, under the authority `ca.crt`, and gives that address.
    pub fn with_tls(&self) -> (Host, String) {
        let key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";
        let leaf = "-addext subjectAltName=IP:0.0.0.0 -addext basicConstraints=CA:FALSE -CA ca.crt -CAkey ca.key";
        openssl(
            &self.scratch,
            &format!("req -x509 {key} -subj /CN=ca -keyout ca.key -out ca.crt"),
        );
        openssl(
            &self.scratch,
            &format!("req -x509 {key} {leaf} -subj /CN=registry -keyout tls.key -out tls.crt"),
        );
        let port = free_port();
        let tls = json!({"certificate": self.scratch.path("tls.crt"), "key": self.scratch.path("tls.key")});
        let config = json!({"version": "0.1", "http": {"addr": format!("127.0.0.1:{port}"), "tls": tls},
            "storage": {"filesystem": {"rootdirectory": self.scratch.path("data")}}});
        let config = self.scratch.file("tls.yml", config.to_string());
        let program = tool("docker-registry").expect("the registry started with it");
        let process = Host::spawn(Command::new(program).args(["serve", &config]));
        process.await_log("listening on");
        // This reaches loopback too, and is not a name for which Trimtab speaks plain HTTP.
        (process, format!("0.0.0.0:{port}"))
    }

    /// Begins an outage.
    pub fn stop(&mut self) {
        self.process = None;
    }

    /// Its log, which has a line for each request.
    pub fn log(&self) -> String {
        self.process.as_ref().map(Host::log).unwrap_or_default()
    }

    /// The reference of `name` in it.
    pub fn at(&self, name: &str) -> String {
        format!("oci://{}/{name}", self.address)
    }

    /// A command that has its credentials.
    pub fn trimtab(&self, args: &[&str]) -> Trimtab {
        Trimtab::new(args).env("DOCKER_CONFIG", &self.scratch.path(""))
    }

    /// Pushes a module, and gives the reference that pins it.
    pub fn push(&self, module: &str, name: &str) -> String {
        self.trimtab(&["push", module, &self.at(name)])
            .run()
            .exits(0)
            .stdout
            .trim()
            .into()
    }

    fn cosign(&self, args: &[&str]) {
        let mut cosign = Command::new(tool("cosign").expect("the registry started with it"));
        let home = self.scratch.path("");
        cosign.args(args).current_dir(&home).envs([
            ("COSIGN_PASSWORD", ""),
            ("DOCKER_CONFIG", &home),
            ("HOME", &home),
        ]);
        let output = cosign.output().expect("cosign runs");
        assert!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
    }

    /// Makes a key pair, and gives the public key's path.
    pub fn key(&self, name: &str) -> String {
        self.cosign(&["generate-key-pair", "--output-key-prefix", name]);
        self.scratch.path(&format!("{name}.pub"))
    }

    /// Signs a module with no transparency log: with a bundle as cosign 3 does, or else as cosign 2 did.
    pub fn sign(&self, key: &str, pinned: &str, bundle: bool) {
        let (key, format) = (
            format!("--key={key}.key"),
            format!("--new-bundle-format={bundle}"),
        );
        let offline = ["--use-signing-config=false", "--tlog-upload=false"];
        self.cosign(
            &[
                &["sign", "-y", &key, &format],
                &offline[..],
                &[pinned.trim_start_matches("oci://")],
            ]
            .concat(),
        );
    }

    /// Attaches an attestation with a predicate of this many bytes.
    pub fn attest(&self, key: &str, pinned: &str, bytes: usize) {
        let predicate = self.scratch.file(
            "predicate.json",
            format!(r#"{{"a": "{}"}}"#, "x".repeat(bytes)),
        );
        self.cosign(&[
            "attest",
            "-y",
            &format!("--key={key}.key"),
            &format!("--predicate={predicate}"),
            "--type=https://example.com/large",
            "--use-signing-config=false",
            "--tlog-upload=false",
            pinned.trim_start_matches("oci://"),
        ]);
    }
}
