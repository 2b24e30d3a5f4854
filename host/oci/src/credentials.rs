//! Credentials from Docker's `config.json`, or from a pull secret, which has the same form.

use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use wildmatch::WildMatch;

use crate::Error;

/// A Docker config. The default has no credentials.
#[derive(Clone, Default)]
pub struct DockerConfig(Value);

/// What proves to a registry who the client is.
#[derive(Debug, PartialEq)]
pub(crate) enum Credential {
    Anonymous,
    Password(String, String),
    /// Docker's `identitytoken`, which the token service exchanges for an access token.
    RefreshToken(String),
    /// Docker's `registrytoken`, which the registry takes as it is.
    AccessToken(String),
}

/// The server under which Docker keeps its credentials for Docker Hub.
const HUB: &str = "https://index.docker.io/v1/";

/// The host and the path that a key of `auths` is for.
fn split_key(key: &str) -> (&str, &str) {
    let key = key.split_once("://").map_or(key, |(_, rest)| rest);
    let (host, path) = key.split_once('/').unwrap_or((key, ""));
    // These are a part of the API's URL, and not of a repository's name.
    let path = match path.split_once('/').unwrap_or((path, "")) {
        ("v1" | "v2", rest) => rest,
        _ => path,
    };
    let host = match host {
        "index.docker.io" | "registry-1.docker.io" => "docker.io",
        host => host,
    };
    (host, path.trim_matches('/'))
}

/// As for the kubelet, `*` may stand in one part of a host's name, and a key's path must lead to the repository.
fn matches(key: &str, host: &str, repository: &str) -> bool {
    let (pattern, path) = split_key(key);
    let patterns: Vec<_> = pattern.split('.').collect();
    let parts: Vec<_> = split_key(host).0.split('.').collect();
    let mut pairs = patterns.iter().zip(&parts);
    let is_host = patterns.len() == parts.len()
        && pairs.all(|(pattern, part)| WildMatch::new(pattern).matches(part));
    is_host && (path.is_empty() || format!("{repository}/").starts_with(&format!("{path}/")))
}

fn text<'a>(entry: &'a Value, field: &str) -> Option<&'a str> {
    entry[field].as_str().filter(|text| !text.is_empty())
}

/// The credential in one entry of `auths`.
fn stored(entry: &Value) -> Option<Credential> {
    if let Some(token) = text(entry, "registrytoken") {
        return Some(Credential::AccessToken(token.into()));
    }
    if let Some(token) = text(entry, "identitytoken") {
        return Some(Credential::RefreshToken(token.into()));
    }
    if let Some(encoded) = text(entry, "auth") {
        let joined = String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok()?;
        let (user, password) = joined.split_once(':')?;
        return Some(Credential::Password(user.into(), password.into()));
    }
    let user = text(entry, "username")?;
    Some(Credential::Password(
        user.into(),
        text(entry, "password")?.into(),
    ))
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

    /// That of a Secret of type `kubernetes.io/dockerconfigjson` or `kubernetes.io/dockercfg`. It can name no
    /// program to run.
    pub fn of_secret(secret: &Value) -> Option<Self> {
        let entry = |key: &str| {
            let bytes = BASE64_STANDARD.decode(secret["data"][key].as_str()?).ok()?;
            serde_json::from_slice::<Value>(&bytes).ok()
        };
        let auths = match entry(".dockerconfigjson") {
            Some(config) => config["auths"].clone(),
            None => entry(".dockercfg")?,
        };
        Some(Self(json!({"auths": auths})))
    }

    /// As in Docker, a helper comes before what the file holds, which may be stale.
    pub(crate) fn for_repository(&self, host: &str, repository: &str) -> Result<Credential, Error> {
        let server = if split_key(host).0 == "docker.io" {
            HUB
        } else {
            host
        };
        let helper = text(&self.0["credHelpers"], server)
            .or(text(&self.0["credHelpers"], host))
            .or(text(&self.0, "credsStore"));

        let entries = self.0["auths"].as_object().into_iter().flatten();
        let closest = entries
            .filter(|(key, _)| matches(key, host, repository))
            .max_by_key(|(key, _)| (split_key(key).1.len(), !key.contains('*')));
        let in_file = closest.and_then(|(_, entry)| stored(entry));

        let answer = match helper.map(|helper| ask(helper, server)) {
            // A store that was set for another machine must not stop a pull that needs no login.
            Some(Err(error)) if closest.is_none() && self.0["credHelpers"][host].is_null() => {
                tracing::warn!("{error}");
                Value::Null
            }
            Some(Err(_)) if in_file.is_some() => Value::Null,
            Some(answer) => answer?,
            None => Value::Null,
        };
        Ok(match (text(&answer, "Username"), text(&answer, "Secret")) {
            (Some("<token>"), Some(token)) => Credential::RefreshToken(token.into()),
            (Some(user), Some(password)) => Credential::Password(user.into(), password.into()),
            _ => in_file.unwrap_or(Credential::Anonymous),
        })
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_types_of_pull_secret_give_their_credentials() {
        let auths = json!({"r.example": {"username": "u", "password": "p"}});
        for (key, content) in [
            (".dockerconfigjson", json!({"auths": auths})),
            (".dockercfg", auths),
        ] {
            let secret = json!({"data": {key: BASE64_STANDARD.encode(content.to_string())}});
            let config = DockerConfig::of_secret(&secret).expect(key);
            let expected = Credential::Password("u".into(), "p".into());
            assert_eq!(config.for_repository("r.example", "m").unwrap(), expected);
        }
    }

    #[test]
    fn the_key_with_the_longest_matching_path_wins() {
        let keys = [
            "r.example",
            "r.example/a",
            "https://r.example/v2/b/c",
            "*.wild.example",
            "only.example/a",
            HUB,
        ];
        let auths: Value = keys
            .into_iter()
            .map(|key| (key, json!({"username": key, "password": "p"})))
            .collect();
        let config = DockerConfig(json!({"auths": auths}));

        for (host, repository, key) in [
            ("r.example", "a/m", Some("r.example/a")),
            ("r.example", "ab/m", Some("r.example")),
            ("r.example", "b/c", Some("https://r.example/v2/b/c")),
            ("r.example:5000", "a/m", None),
            ("eu.wild.example", "m", Some("*.wild.example")),
            ("a.eu.wild.example", "m", None),
            ("only.example", "b/m", None),
            ("docker.io", "library/m", Some(HUB)),
        ] {
            let expected = key.map_or(Credential::Anonymous, |key| {
                Credential::Password(key.into(), "p".into())
            });
            let found = config.for_repository(host, repository).unwrap();
            assert_eq!(found, expected, "{host}/{repository}");
        }
    }
}
