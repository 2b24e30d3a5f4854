//! Credentials from Docker's `config.json`, or from a pull secret, which has the same form.

use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use base64::prelude::{BASE64_STANDARD, Engine};
use oci_client::secrets::RegistryAuth;
use serde_json::{Value, json};

use crate::Error;

/// A Docker config. The default has no credentials.
#[derive(Clone, Default)]
pub struct DockerConfig(Value);

/// The registry that a key of `auths` is for.
fn registry(key: &str) -> &str {
    match key
        .split("://")
        .last()
        .unwrap_or(key)
        .split('/')
        .next()
        .unwrap_or(key)
    {
        "index.docker.io" | "registry-1.docker.io" => "docker.io",
        host => host,
    }
}

impl DockerConfig {
    /// The user's own: in `DOCKER_CONFIG`, or else in `~/.docker`.
    pub fn of_user() -> Result<Self, Error> {
        let variable = |name| {
            std::env::var_os(name)
                .filter(|value| !value.is_empty())
                .map(PathBuf::from)
        };
        let path = variable("DOCKER_CONFIG")
            .or_else(|| Some(variable("HOME")?.join(".docker")))
            .map(|folder| folder.join("config.json"));
        let Some((path, text)) =
            path.and_then(|path| Some((path.clone(), std::fs::read_to_string(path).ok()?)))
        else {
            return Ok(Self::default());
        };
        let parsed = text.trim_start_matches('\u{feff}').parse::<Value>();
        parsed.map(Self).map_err(|error| {
            Error::Refused(format!("{}:{}: bad JSON", path.display(), error.line()))
        })
    }

    /// That of a Secret of type `kubernetes.io/dockerconfigjson`. It can name no program to run.
    pub fn of_secret(secret: &Value) -> Option<Self> {
        let config: Value = serde_json::from_slice(
            &BASE64_STANDARD
                .decode(secret["data"][".dockerconfigjson"].as_str()?)
                .ok()?,
        )
        .ok()?;
        Some(Self(json!({"auths": config["auths"]})))
    }

    pub(crate) fn for_registry(&self, host: &str) -> Result<RegistryAuth, Error> {
        let mut auths = self.0["auths"].as_object().into_iter().flatten();
        let entry = auths.find(|(key, _)| registry(key) == registry(host));
        let helper = self.0["credHelpers"][host]
            .as_str()
            .or(self.0["credsStore"].as_str().filter(|_| entry.is_some()));
        let pair = |entry: &Value, [user, password]: [&str; 2]| {
            Some((
                entry[user].as_str()?.to_owned(),
                entry[password].as_str()?.to_owned(),
            ))
        };
        let joined = |entry: &Value| {
            let text =
                String::from_utf8(BASE64_STANDARD.decode(entry["auth"].as_str()?).ok()?).ok()?;
            text.split_once(':')
                .map(|(user, password)| (user.into(), password.into()))
        };
        let found = match (
            entry.and_then(|(_, entry)| {
                joined(entry).or_else(|| pair(entry, ["username", "password"]))
            }),
            helper,
        ) {
            (None, Some(helper)) => pair(
                &ask(helper, entry.map_or(host, |(key, _)| key))?,
                ["Username", "Secret"],
            ),
            (found, _) => found,
        };
        Ok(found.map_or(RegistryAuth::Anonymous, |(user, password)| {
            RegistryAuth::Basic(user, password)
        }))
    }
}

fn ask(helper: &str, server: &str) -> Result<Value, Error> {
    let program = format!("docker-credential-{helper}");
    let run = || {
        let mut child = Command::new(&program)
            .arg("get")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()?;
        child
            .stdin
            .take()
            .map_or(Ok(()), |mut input| input.write_all(server.as_bytes()))?;
        child.wait_with_output()
    };
    let output = run().map_err(|error| Error::Refused(format!("cannot run {program}: {error}")))?;
    Ok(serde_json::from_slice(&output.stdout).unwrap_or_default())
}
