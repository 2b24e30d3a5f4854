//! Turns the `status` rules into edits of the matched object's status.

use serde::Deserialize;
use serde_json::Map;
use trimtab_conventions::conditions;
use trimtab_sdk::prelude::*;

use crate::config::Config;
use crate::scope::{Locals, Scope};

const CONDITIONS: &str = "conditions";

/// What the rules give for one object's status.
#[derive(Default)]
pub struct Edits {
    /// Each field's path and value. Null removes the field.
    fields: Vec<(Vec<String>, Value)>,
    conditions: Vec<Condition>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct GivenCondition {
    #[serde(rename = "type")]
    kind: String,
    status: Value,
    reason: Option<String>,
    message: Option<String>,
}

impl Edits {
    pub fn has_condition(&self, kind: &str) -> bool {
        self.conditions.iter().any(|own| own.kind == kind)
    }

    pub fn add<'a>(
        &mut self,
        scope: &mut Scope<'a>,
        template: &'a Map<String, Value>,
        locals: Locals<'_>,
    ) -> Result<()> {
        for (key, value) in template {
            if key != CONDITIONS {
                self.add_field(scope, Vec::new(), key, value, locals)?;
            } else if let Some(list) = scope.render(value, locals)? {
                self.add_conditions(list)?;
            }
        }
        Ok(())
    }

    /// A map that the template spells out is merged into the status. An expression's value replaces the old one.
    fn add_field<'a>(
        &mut self,
        scope: &mut Scope<'a>,
        mut path: Vec<String>,
        key: &'a str,
        template: &'a Value,
        locals: Locals<'_>,
    ) -> Result<()> {
        path.push(scope.render_text(key, locals)?);
        if let Value::Object(fields) = template {
            for (key, inner) in fields {
                self.add_field(scope, path.clone(), key, inner, locals)?;
            }
        } else {
            let value = scope.render(template, locals)?.unwrap_or_default();
            self.fields.push((path, value));
        }
        Ok(())
    }

    fn add_conditions(&mut self, list: Value) -> Result<()> {
        let list: Vec<GivenCondition> = serde_json::from_value(list)
            .map_err(|error| Error::new(format!("{CONDITIONS}: {error}")))?;
        for given in list {
            let status = truth(&given.status).ok_or_else(|| {
                Error::new(format!(
                    "the status of the condition {} must be true, false or Unknown",
                    given.kind
                ))
            })?;
            let default_reason = match status {
                Some(true) => given.kind.clone(),
                Some(false) => format!("Not{}", given.kind),
                None => "Unknown".into(),
            };
            // A type may have a prefix, as in `example.com/Ready`, and a reason may not.
            let reason = given
                .reason
                .unwrap_or(default_reason.replace(|c: char| !c.is_ascii_alphanumeric(), ""));
            self.conditions.retain(|earlier| earlier.kind != given.kind);
            self.conditions.push(Condition::new(
                &given.kind,
                status,
                &reason,
                given.message.unwrap_or_default(),
            ));
        }
        Ok(())
    }

    /// Removes the conditions that the policy has written, and that no rule gives now.
    ///
    /// Only managedFields tell whose a condition is. In a list that is not keyed they have one writer for all.
    /// There a type that the policy spells out counts if the policy wrote the list last, or `is_pruning` for the object.
    pub fn remove_ended(
        &self,
        cx: &Context,
        config: &Config,
        is_pruning: bool,
        status: &mut Status<'_>,
    ) {
        let types = conditions::of(cx.object()).filter_map(|own| own["type"].as_str());
        for kind in types.filter(|kind| !self.has_condition(kind)) {
            let keys = json!({"type": kind}).to_string();
            let writers = cx.writers(&["status", CONDITIONS, &keys]);
            let wrote_list = || {
                let writers = cx.writers(&["status", CONDITIONS]);
                writers.iter().any(|own| cx.is_self(own))
            };
            let is_own = if writers.is_empty() {
                config.condition_types().contains(&kind) && (is_pruning || wrote_list())
            } else {
                writers.iter().all(|own| cx.is_self(own))
            };
            if is_own {
                status.remove_condition(kind);
            }
        }
    }

    pub fn make(self, status: &mut Status<'_>) {
        for (path, value) in self.fields {
            status.set_in(&Vec::from_iter(path.iter().map(String::as_str)), value);
        }
        for condition in self.conditions {
            status.set_condition(condition);
        }
    }
}

/// None for a value that is no condition's status.
fn truth(status: &Value) -> Option<Option<bool>> {
    match status {
        Value::Bool(holds) => Some(Some(*holds)),
        Value::String(text) if text == "True" => Some(Some(true)),
        Value::String(text) if text == "False" => Some(Some(false)),
        Value::String(text) if text == "Unknown" => Some(None),
        _ => None,
    }
}
