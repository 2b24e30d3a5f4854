//! The arguments and the results of the host's functions, as JSON.

use std::time::Duration;

use serde::Deserialize;
use serde_json::json;
use trimtab_engine::{Check, Fault, Level, Observation, View};
use trimtab_model::Key;

use super::action::JsonAction;
use crate::error::{Invalid, parse};
use crate::reference::{ObjectRef, Query};

const PROBE_INTERVAL_MS: u64 = 30_000;
const PROBE_TIMEOUT_MS: u64 = 5_000;

fn argument<T: serde::de::DeserializeOwned>(function: &str, text: &str) -> Result<T, Fault> {
    parse(text).map_err(|cause| Invalid::from(cause).in_call(function))
}

/// Reads the argument of `get`.
pub fn target(text: &str) -> Result<Key, Fault> {
    Ok(argument::<ObjectRef>("get", text)?.key())
}

/// Reads the argument of `list`.
pub fn query(text: &str) -> Result<Query, Fault> {
    argument("list", text)
}

/// Reads the first argument of `log`. A level that it does not know is no reason to fail a decision.
pub fn level(name: &str) -> Level {
    match name {
        "debug" => Level::Debug,
        "warn" => Level::Warn,
        "error" => Level::Error,
        _ => Level::Info,
    }
}

/// Answers a call of `changes`.
pub fn changes(text: &str, view: &mut View) -> Result<String, Fault> {
    let action = argument::<JsonAction>("changes", text)?.alone(view.object());
    let action = action.map_err(|cause| cause.in_call("changes"))?;
    Ok(json!(view.changes(action)?).to_string())
}

/// Answers a call of `probe`.
pub fn probe(text: &str, view: &mut View) -> Result<String, Fault> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase", deny_unknown_fields)]
    struct JsonCheck {
        target: String,
        ca: Option<String>,
        interval_ms: Option<u64>,
        timeout_ms: Option<u64>,
    }
    let given: JsonCheck = argument("probe", text)?;
    let check = given.target.parse().map(|address| Check {
        address,
        ca: given.ca.map(Into::into),
        interval: Duration::from_millis(given.interval_ms.unwrap_or(PROBE_INTERVAL_MS)),
        timeout: Duration::from_millis(given.timeout_ms.unwrap_or(PROBE_TIMEOUT_MS)),
    });

    let observation = match view.probe(check)? {
        Observation::Pending => json!({"state": "pending"}),
        Observation::Unavailable => json!({"state": "unavailable"}),
        Observation::Connected => json!({"state": "connected"}),
        Observation::Failed(cause) => json!({"state": "failed", "cause": cause}),
        Observation::Replied {
            status,
            body,
            truncated,
        } => {
            let body = String::from_utf8_lossy(&body);
            json!({"state": "replied", "status": status, "body": body, "truncated": truncated})
        }
    };
    Ok(observation.to_string())
}
