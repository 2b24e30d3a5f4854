//! Which rules of a policy the stories have not reached.

use std::collections::BTreeSet;

use serde_json::Value;
use trimtab_engine::{Decision, Module};

use super::library::Library;
use super::trace::words_of;
use crate::script::Script;

/// Each is the name of a module and of its rule, as in `limits/memory`.
#[derive(Default)]
pub struct IdleRules {
    /// They held for no object in any story.
    pub never_held: BTreeSet<String>,
    /// They have `require` and were asked, and no object in any story broke them.
    pub never_broken: BTreeSet<String>,
}

/// The `rules` of a module's config. Only a policy has such.
pub(super) fn of(module: &Module) -> Vec<Value> {
    let mut config: Value = module.config.parse().unwrap_or_default();
    let is_policy = config.get("match").is_some();
    match config.get_mut("rules").map(Value::take) {
        Some(Value::Array(rules)) if is_policy => rules,
        _ => Vec::new(),
    }
}

impl IdleRules {
    pub(super) fn of(script: &Script, library: &Library) -> Self {
        let mut held = BTreeSet::new();
        let mut broken = BTreeSet::new();
        for discovery in &library.discoveries {
            let decision = &discovery.sighting.decision;
            let name = |rule: &str| format!("{}/{rule}", decision.input.module.name);
            held.extend(held_by(decision).map(name));
            let violations = decision.violations(&decision.secrets());
            broken.extend(violations.iter().map(|violation| name(&violation.rule)));
        }

        let mut idle = Self::default();
        for module in script.all_modules() {
            for rule in of(module) {
                let name = format!(
                    "{}/{}",
                    module.name,
                    rule["name"].as_str().unwrap_or_default()
                );
                let text = rule.to_string();
                let as_refusal = format!(" {}: ", rule["name"].as_str().unwrap_or_default());
                let mut edits = library.survey.edits.iter();
                if edits.any(|edit| edit.is_denied && edit.said.contains(&as_refusal)) {
                    continue;
                }
                // Such a rule holds only at admission, which leaves no decision to look at.
                if text.contains("request.") || text.contains("oldObject") || broken.contains(&name)
                {
                    continue;
                }
                if !held.contains(&name) {
                    idle.never_held.insert(name);
                } else if rule.get("require").is_some() {
                    idle.never_broken.insert(name);
                }
            }
        }
        idle
    }
}

/// The rules that hold, by a policy's reason. One that waits has more words after its name.
pub(super) fn held_by(decision: &Decision) -> impl Iterator<Item = &str> {
    let reason = words_of(decision);
    let list = reason.strip_prefix("rules: ").unwrap_or_default();
    let list = list.split(';').next().unwrap_or_default();
    let deleting = reason.strip_prefix("the rule ");
    let deleting = deleting.and_then(|rest| rest.split(' ').next());
    list.split(", ").chain(deleting)
}
