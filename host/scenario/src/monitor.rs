//! Checks a scenario's invariants, and the built-in one about generations, as a cluster changes.

use std::collections::BTreeSet;

use imbl::OrdMap;
use serde_json::json;
use trimtab_cel::Value;
use trimtab_engine::Snapshot;
use trimtab_memory::Change;
use trimtab_model::Object;

use crate::invariant::{CHANGE_VARIABLES, Invariant, Rule};
use crate::scenario::Scenario;
use crate::scope::Scope;
use crate::violation::Violation;

/// All that the invariants need to remember of a run. Two runs with equal monitors are judged alike
/// from then on.
#[derive(Clone, Default, Hash)]
pub(crate) struct Monitor {
    /// By the index of a `count` invariant and a group, how many changes it has counted.
    counts: OrdMap<(usize, String), u32>,
}

impl Monitor {
    /// Checks `changes`, which led to `objects`. With none, it checks the state alone.
    pub fn check(
        &mut self,
        scenario: &Scenario,
        changes: &[Change],
        objects: &Snapshot,
    ) -> Result<(), Violation> {
        for change in changes {
            if change.by.is_some() {
                check_observed_generation(change)?;
            }
        }

        for (index, invariant) in scenario.invariants.iter().enumerate() {
            if let Rule::Always = invariant.rule {
                let scope = Scope::new(objects, &scenario.namespace);
                check_state(invariant, changes, &scope)?;
                continue;
            }

            for change in changes {
                if invariant.applies_to(change) {
                    let scope = scope_of(change, objects, &scenario.namespace);
                    self.check_change(index, invariant, change, &scope)?;
                }
            }
        }
        Ok(())
    }

    fn check_change(
        &mut self,
        index: usize,
        invariant: &Invariant,
        change: &Change,
        scope: &Scope<'_>,
    ) -> Result<(), Violation> {
        let holds = invariant.holds(scope)?;
        match &invariant.rule {
            Rule::EachChange if !holds => {
                let text = &invariant.condition.text;
                let detail = format!("a change to {} makes this false: {text}", change.key);
                Err(invariant.falsehood(detail, scope))
            }
            Rule::Count { per, at_most } if holds => {
                let group = match per {
                    Some(per) => invariant.group(per, scope)?,
                    None => change.key.to_string(),
                };

                let count = self.counts.entry((index, group.clone())).or_default();
                *count += 1;
                if *count > *at_most {
                    return Err(invariant.violation(format!(
                        "it has happened {count} times for {group}, and may {at_most}"
                    )));
                }
                Ok(())
            }
            _ => Ok(()),
        }
    }
}

/// Checks an `always` invariant, which held before `changes`. Where it can, it looks only at what they changed.
fn check_state(
    invariant: &Invariant,
    changes: &[Change],
    scope: &Scope<'_>,
) -> Result<(), Violation> {
    let condition = &invariant.condition;
    let is_read = |change: &&Change| condition.reads(&change.key.kind.name);
    let read = changes.iter().filter(is_read);
    let names: BTreeSet<_> = read.map(|change| scope.name_of(&change.key)).collect();
    if !changes.is_empty() && (names.is_empty() || condition.still_holds(scope, &names)) {
        return Ok(());
    }

    if !invariant.holds(scope)? {
        let detail = format!("this is false: {}", condition.text);
        return Err(invariant.falsehood(detail, scope));
    }
    Ok(())
}

/// The cluster, with the [`CHANGE_VARIABLES`] of `change`.
fn scope_of<'a>(change: &Change, objects: &'a Snapshot, namespace: &'a str) -> Scope<'a> {
    let before = value_or_empty(change.before.as_ref());
    let after = value_or_empty(change.after.as_ref());
    let object = if change.after.is_some() {
        after.clone()
    } else {
        before.clone()
    };
    let by: &str = match &change.by {
        Some(decision) => &decision.input.module.name,
        None => "",
    };

    let values = [before, after, object, by.into()];
    Scope {
        objects,
        namespace,
        variables: CHANGE_VARIABLES.into_iter().zip(values).collect(),
        has_secret: change.key.kind.is("", "Secret"),
    }
}

fn value_or_empty(object: Option<&Object>) -> Value {
    match object {
        Some(object) => Value::from(&object.value()),
        None => Value::from(&json!({})),
    }
}

/// Neither a status nor one of its conditions may claim a generation that the object has not reached.
fn check_observed_generation(change: &Change) -> Result<(), Violation> {
    let Some(object) = &change.after else {
        return Ok(());
    };
    let Some(generation) = object.generation() else {
        return Ok(());
    };

    let status = object.value()["status"].take();
    let conditions = status["conditions"].as_array().into_iter().flatten();
    for part in conditions.chain([&status]) {
        if let Some(observed) = part["observedGeneration"].as_i64()
            && observed > generation
        {
            let detail = format!(
                "{} is at generation {generation}, and its status says {observed}",
                change.key
            );
            let title = "observedGeneration is ahead of the generation";
            return Err(Violation::new(title, [detail]));
        }
    }
    Ok(())
}
