//! What a module of the JSON interface can call.

use serde::Deserialize;
use serde_json::json;
use trimtab_engine::{Check, Observation};
use wasmtime::Result;

use super::action::Action;
use super::parse;
use crate::options::{KindRef, ObjectRef};
use crate::state::{State, bad_call};
use crate::wit::host::Host as Typed;
use crate::wit::types as wit;
use crate::wit_json::{host, probes};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Query {
    #[serde(flatten)]
    kind: KindRef,
    namespace: Option<String>,
    selector: Option<String>,
    owner_uid: Option<String>,
}

impl host::Host for State {
    fn get(&mut self, target: String) -> Result<String> {
        let target: ObjectRef = parse(&target).map_err(bad_call("get"))?;
        let target = wit::ObjectRef {
            kind: target.kind.into(),
            namespace: target.namespace,
            name: target.name,
        };
        Ok(Typed::get(self, target)?.unwrap_or_else(|| "null".into()))
    }

    fn list(&mut self, query: String) -> Result<String> {
        let query: Query = parse(&query).map_err(bad_call("list"))?;
        let query = wit::Query {
            kind: query.kind.into(),
            namespace: query.namespace,
            selector: query.selector,
            owner_uid: query.owner_uid,
        };
        Ok(format!("[{}]", Typed::list(self, query)?.join(",")))
    }

    fn changes(&mut self, action: String) -> Result<String> {
        self.charge_for_merging(action.len())?;
        let view = self.view()?;
        let action = parse::<Action>(&action)
            .and_then(|given| given.into_plain(view.object()))
            .map_err(bad_call("changes"))?;
        Ok(json!(view.changes(action)?).to_string())
    }

    fn log(&mut self, level: String, message: String) -> Result<()> {
        let level = match level.as_str() {
            "debug" => wit::Level::Debug,
            "warn" => wit::Level::Warn,
            "error" => wit::Level::Error,
            _ => wit::Level::Info,
        };
        Typed::log(self, level, message)
    }
}

impl probes::Host for State {
    fn probe(&mut self, check: String) -> Result<String> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase", deny_unknown_fields)]
        struct Given {
            target: String,
            ca: Option<String>,
            interval_ms: Option<u64>,
            timeout_ms: Option<u64>,
        }
        self.charge(Observation::MAX_BODY_BYTES)?;
        let given: Given = parse(&check).map_err(bad_call("probe"))?;
        let millis = std::time::Duration::from_millis;
        let check = given.target.parse().map(|address| Check {
            address,
            ca: given.ca.map(Into::into),
            interval: millis(given.interval_ms.unwrap_or(30_000)),
            timeout: millis(given.timeout_ms.unwrap_or(5_000)),
        });

        let observation = match self.view()?.probe(check)? {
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
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_misspelt_key_does_not_widen_a_query() {
        let query = r#"{"apiVersion": "v1", "kind": "Pod", "labelSelector": "app=web"}"#;
        let refusal = parse::<Query>(query).err().unwrap();
        assert_eq!(refusal, "unknown field `labelSelector`");
    }
}
