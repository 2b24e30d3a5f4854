//! Gets the credentials that a kubeconfig points to: from a token file, or from an exec plugin.
//!
//! kube can do both, but it runs a plugin three times, keeps a file's final newline, and renews neither
//! when the server refuses them.

use std::io::IsTerminal;
use std::process::{Command, Stdio};

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::{SignedDuration, Timestamp};
use kube::config::{AuthInfo, ExecConfig, ExecInteractiveMode};
use serde_json::{Value, json};
use trimtab_conventions::yaml;

/// How often a token file is read again, as client-go does.
const TOKEN_FILE_PERIOD: SignedDuration = SignedDuration::from_secs(60);

/// Puts the credentials themselves into `user`, and says when they should be got again.
pub(crate) fn resolve(user: &mut AuthInfo) -> Result<Option<Timestamp>, String> {
    let plugin = user.exec.take();
    if let Some(path) = user.token_file.take().filter(|path| !path.is_empty()) {
        let token = std::fs::read_to_string(&path)
            .map_err(|error| format!("cannot read the token in {path}: {error}"))?;
        user.token = Some(token.trim().into());
        return Ok(Some(Timestamp::now() + TOKEN_FILE_PERIOD));
    }

    let has_own = user.token.is_some()
        || user.client_certificate.is_some()
        || user.client_certificate_data.is_some();
    let Some(plugin) = plugin.filter(|_| !has_own) else {
        return Ok(None);
    };
    let status = run(&plugin)?;
    let text = |field: &str| status[field].as_str().filter(|text| !text.is_empty());
    user.token = text("token").map(Into::into);
    user.client_certificate_data =
        text("clientCertificateData").map(|pem| BASE64_STANDARD.encode(pem));
    user.client_key_data = text("clientKeyData").map(|pem| BASE64_STANDARD.encode(pem).into());
    Ok(text("expirationTimestamp").and_then(|time| time.parse().ok()))
}

/// The `status` of the ExecCredential that the plugin prints. No error quotes its arguments or its output.
fn run(plugin: &ExecConfig) -> Result<Value, String> {
    let program = plugin.command.as_deref().unwrap_or_default();
    let is_interactive = plugin.interactive_mode != Some(ExecInteractiveMode::Never)
        && std::io::stdin().is_terminal();

    let mut spec = json!({"interactive": is_interactive});
    if plugin.provide_cluster_info {
        spec["cluster"] = json!(plugin.cluster);
    }
    let info = json!({"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec});

    let mut command = Command::new(program);
    command
        .args(plugin.args.iter().flatten())
        .env("KUBERNETES_EXEC_INFO", info.to_string())
        .stderr(Stdio::inherit());
    for variable in plugin.env.iter().flatten() {
        if let (Some(name), Some(value)) = (variable.get("name"), variable.get("value")) {
            command.env(name, value);
        }
    }
    if is_interactive {
        command.stdin(Stdio::inherit());
    }

    let output = command.output().map_err(|error| {
        let failure = format!("cannot run the credential plugin `{program}`: {error}");
        match &plugin.install_hint {
            Some(hint) => format!(
                "{failure}; {}",
                Vec::from_iter(hint.split_whitespace()).join(" ")
            ),
            None => failure,
        }
    })?;
    if !output.status.success() {
        return Err(format!(
            "the credential plugin `{program}` failed with {}",
            output.status
        ));
    }

    // A plugin may print JSON or YAML.
    let documents = yaml::parse(&String::from_utf8_lossy(&output.stdout)).unwrap_or_default();
    let status = documents.first().map(|own| own.value["status"].clone());
    status
        .filter(|status| status["token"].is_string() || status["clientKeyData"].is_string())
        .ok_or_else(|| {
            format!("the credential plugin `{program}` gave no token and no certificate")
        })
}
