//! What the hooks return.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::controller::{ControllerKind, Hook, Resource};
use super::error::ResponseError;

/// What a sync or a finalize hook returns.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Response {
    #[serde(alias = "attachments")]
    pub children: Option<Vec<Value>>,
    pub status: Option<Map<String, Value>>,
    pub labels: Option<Map<String, Value>>,
    pub annotations: Option<Map<String, Value>>,
    pub resync_after_seconds: Option<f64>,
    pub finalized: Option<bool>,
}

/// Some objects that a customize hook asks for. A misspelt key would mean more of them, so even a loose
/// hook may have none.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct RelatedRule {
    #[serde(flatten)]
    pub resource: Resource,
    pub label_selector: Option<Value>,
    pub namespace_selector: Option<Value>,
    pub namespace: Option<String>,
    pub names: Option<Vec<String>>,
}

impl Response {
    pub fn read(kind: ControllerKind, hook: &Hook, response: Value) -> Result<Self, ResponseError> {
        let mut keys = match kind {
            ControllerKind::CompositeController => vec!["children"],
            ControllerKind::DecoratorController => vec!["attachments", "labels", "annotations"],
        };
        keys.extend(["status", "resyncAfterSeconds", "finalized"]);
        read(hook, &keys, response)
    }
}

impl RelatedRule {
    pub fn read_all(hook: &Hook, response: Value) -> Result<Vec<Self>, ResponseError> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Rules {
            related_resources: Option<Vec<RelatedRule>>,
        }
        let rules: Rules = read(hook, &["relatedResources"], response)?;
        Ok(rules.related_resources.unwrap_or_default())
    }
}

/// Unlike in Metacontroller, a hook of version 1 is not loose unasked: a misspelt `children` would
/// delete them all.
fn read<T: DeserializeOwned>(
    hook: &Hook,
    keys: &[&str],
    response: Value,
) -> Result<T, ResponseError> {
    let Value::Object(mut fields) = response else {
        return Err(ResponseError::NotObject);
    };
    fields.retain(|_, value| !value.is_null());
    if hook.is_loose() {
        fields.retain(|key, _| keys.contains(&key.as_str()));
    }
    if let Some(key) = fields.keys().find(|key| !keys.contains(&key.as_str())) {
        return Err(ResponseError::UnknownKey {
            key: key.clone(),
            known: keys.join(", "),
        });
    }
    Ok(serde_path_to_error::deserialize(Value::Object(fields))?)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::ControllerKind::{CompositeController, DecoratorController};
    use super::*;

    fn hook(mode: Option<&str>) -> Hook {
        serde_json::from_value(json!({"webhook": {"responseUnMarshallMode": mode}})).unwrap()
    }

    #[test]
    fn a_key_with_no_meaning_is_refused_unless_the_hook_is_loose() {
        for (kind, key) in [
            (CompositeController, "childs"),
            (CompositeController, "attachments"),
            (CompositeController, "labels"),
            (DecoratorController, "children"),
        ] {
            let read = |mode| Response::read(kind, &hook(mode), json!({key: {}}));
            for mode in [None, Some("strict")] {
                assert!(
                    read(mode)
                        .err()
                        .unwrap()
                        .to_string()
                        .starts_with(&format!("`{key}`"))
                );
            }
            assert!(read(Some("loose")).is_ok_and(|own| own.labels.is_none()));
        }
    }

    #[test]
    fn a_related_rule_may_have_nulls_but_no_unknown_key() {
        let read = |key: &str| {
            let rule = json!({"apiVersion": "v1", "resource": "secrets", key: null});
            RelatedRule::read_all(&hook(Some("loose")), json!({"relatedResources": [rule]}))
        };
        assert_eq!(read("names").unwrap().len(), 1);
        assert_eq!(
            read("selector").err().unwrap().to_string(),
            "relatedResources[0]: unknown field `selector`"
        );
    }
}
