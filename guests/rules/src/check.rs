//! Refuses a config whose keys do not go together. Each error starts with the path of the key at fault.

use std::collections::BTreeSet;
use std::time::Duration;

use trimtab_cel as cel;
use trimtab_conventions::names;
use trimtab_sdk::prelude::*;

use crate::config::{Config, Rule};
use crate::reads;
use crate::scope::within;
use crate::template::is_literal;

const RECHECK_PERIOD: Duration = Duration::from_secs(60);

/// The key at fault, from the rule down, and what is wrong with it.
type Problem = (&'static str, String);

pub fn config(config: &Config) -> Result<()> {
    recheck_period(config)?;
    for own in config.matches() {
        if let Some(selector) = &own.selector {
            reads::selector(selector).map_err(within("match", ".selector"))?;
        }
        if let Some(selector) = &own.namespace_selector {
            reads::selector(selector).map_err(within("match", ".namespaceSelector"))?;
        }
    }
    check_templates(config).map_err(within("match", ""))?;

    let mut names = BTreeSet::new();
    for (index, variable) in config.variables.iter().enumerate() {
        let name = &variable.name;
        if !names.insert(name) {
            return Err(Error::new(format!(
                "variables[{index}].name: `{name}` is taken"
            )));
        }
    }

    names.clear();
    for (index, rule) in config.rules.iter().enumerate() {
        let name = &rule.name;
        let checked = if names.insert(name) {
            check_rule(rule)
        } else {
            Err((".name", "an earlier rule has this name".into()))
        };
        if let Err((key, cause)) = checked {
            return Err(Error::new(format!(
                "rules[{index}]{key}: rule {name}: {cause}"
            )));
        }
    }
    Ok(())
}

fn check_templates(config: &Config) -> Result<()> {
    let matches = config.matches();
    if matches.iter().all(|own| !own.templates) {
        return Ok(());
    }
    if matches
        .iter()
        .any(|own| own.templates != own.kind().is("", "Pod"))
    {
        return Err(Error::new(
            "`templates` goes with each match of the kind Pod, and with no other",
        ));
    }
    if config.rules.iter().all(|rule| rule.require.is_none()) {
        return Err(Error::new(
            "`templates` needs a rule with `require`, since a template is only judged",
        ));
    }
    Ok(())
}

pub fn recheck_period(config: &Config) -> Result<Duration> {
    let Some(text) = &config.recheck_after else {
        return Ok(RECHECK_PERIOD);
    };
    match cel::Value::from_format("duration", text) {
        Some(cel::Value::Duration(period)) if period.as_secs() >= 1 => Ok(period.unsigned_abs()),
        _ => Err(Error::new(
            "recheckAfter: write a duration of at least 1s, such as 5m",
        )),
    }
}

fn check_rule(rule: &Rule) -> Result<(), Problem> {
    if rule.name.is_empty() || !names::is_label_value(&rule.name) {
        return Err((
            ".name",
            "a name is 1 to 63 letters, digits, `-`, `_` and `.`".into(),
        ));
    }

    let actions = [
        ("generate", rule.generate.is_some()),
        ("mutate", rule.mutate.is_some()),
        ("status", rule.status.is_some()),
        ("deleteAt", rule.delete_at.is_some()),
        ("require", rule.require.is_some()),
    ];
    let given = Vec::from_iter(actions.into_iter().filter(|(_, is_given)| *is_given));
    let [(action, _)] = given[..] else {
        let cause = "it needs exactly one of generate, mutate, status, deleteAt and require";
        return Err(("", cause.into()));
    };

    let options = [
        (".after", "generate", !rule.after.is_empty()),
        (".readyWhen", "generate", rule.ready_when.is_some()),
        (".createOnly", "generate", rule.create_only),
        (".retain", "generate", rule.retain),
        (".optional", "generate", rule.optional),
        (".leaveAlone", "generate", !rule.leave_alone.is_empty()),
        (".passwords", "generate", !rule.passwords.is_empty()),
        (".keep", "mutate", rule.keep),
        (".message", "require", rule.message.is_some()),
        (".severity", "require", rule.severity.is_some()),
        (".warn", "require", rule.warn),
    ];
    for (key, needed, is_given) in options {
        if is_given && needed != action {
            return Err((
                key,
                format!("this key goes with `{needed}`, and not with `{action}`"),
            ));
        }
    }

    check_generate(rule)?;
    check_mutate(rule)
}

fn check_generate(rule: &Rule) -> Result<(), Problem> {
    let Some(template) = &rule.generate else {
        return Ok(());
    };
    let kind = rule.generated_kind();
    let Some(kind) = kind.filter(|kind| is_literal(&kind.api_version) && is_literal(&kind.kind))
    else {
        return Err((
            ".generate",
            "it needs an apiVersion and a kind, with no expression in them".into(),
        ));
    };
    let metadata = template.get("metadata").unwrap_or(&Value::Null);
    if !metadata["name"].is_string() {
        return Err((".generate.metadata", "it needs a `name`, as text".into()));
    }
    if !metadata["namespace"].is_string() && !metadata["namespace"].is_null() {
        return Err((".generate.metadata.namespace", "it must be text".into()));
    }

    for path in &rule.leave_alone {
        trimtab_sdk::path::parse(path).map_err(|error| (".leaveAlone", error.to_string()))?;
    }
    if !rule.passwords.is_empty() && !kind.is("", "Secret") {
        return Err((".passwords", "only a Secret can have passwords".into()));
    }
    Ok(())
}

fn check_mutate(rule: &Rule) -> Result<(), Problem> {
    let Some(template) = &rule.mutate else {
        return Ok(());
    };
    if template.contains_key("status") {
        return Err((
            ".mutate.status",
            "a status is written by a rule with `status`".into(),
        ));
    }
    // In YAML a key with nothing after it is null, which must not remove a field by accident.
    if template.values().any(has_null) {
        let cause = "a key has no value; to remove a field, write `${null}` and `keep: true`";
        return Err((".mutate", cause.into()));
    }
    Ok(())
}

fn has_null(template: &Value) -> bool {
    match template {
        Value::Object(map) => map.values().any(has_null),
        Value::Array(items) => items.iter().any(has_null),
        other => other.is_null(),
    }
}
