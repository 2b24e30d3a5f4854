//! Checks a scenario's invariants, and the built-in one about generations, as a cluster changes.

use imbl::OrdMap;
use serde_json::json;
use trimtab_conventions::cel::Value;
use trimtab_engine::Snapshot;
use trimtab_memory::Change;
use trimtab_model::Object;

use crate::expression::Scope;
use crate::invariant::{Invariant, OF_A_CHANGE, Rule};
use crate::scenario::Scenario;
use crate::violation::Violation;

/// Checks the invariants as a cluster changes. What it counts is all the history that they need.
#[derive(Clone, Default, Hash)]
pub struct Monitor {
    counts: OrdMap<(usize, String), u32>,
}

impl Monitor {
    /// Checks `changes`, which led to `objects`. With none, it checks the state alone.
    pub fn observe(
        &mut self,
        scenario: &Scenario,
        changes: &[Change],
        objects: &Snapshot,
    ) -> Result<(), Violation> {
        changes
            .iter()
            .filter(|change| change.by.is_some())
            .try_for_each(check_generation)?;
        for (index, invariant) in scenario.invariants.iter().enumerate() {
            let Invariant { test, rule, .. } = invariant;
            if let Rule::Always = rule {
                let touched = changes.is_empty()
                    || changes
                        .iter()
                        .any(|change| test.reads(&change.key.kind.name));
                if touched && !invariant.holds(&Scope::new(objects, &scenario.namespace))? {
                    return Err(invariant.broken(format!("this is false: {}", test.text)));
                }
                continue;
            }
            for change in changes.iter().filter(|change| invariant.is_about(change)) {
                let scope = scope_of(change, objects, &scenario.namespace);
                match (rule, invariant.holds(&scope)?) {
                    (Rule::EachChange, false) => {
                        return Err(invariant.broken(format!(
                            "a change to {} makes this false: {}",
                            change.key, test.text
                        )));
                    }
                    (Rule::Count { per, at_most }, true) => {
                        let group = match per {
                            Some(per) => invariant.group(per, &scope)?,
                            None => change.key.to_string(),
                        };
                        let count = self.counts.entry((index, group.clone())).or_default();
                        *count += 1;
                        if *count > *at_most {
                            return Err(invariant.broken(format!(
                                "it has happened {count} times for {group}, and may {at_most}"
                            )));
                        }
                    }
                    _ => {}
                }
            }
        }
        Ok(())
    }
}

/// The cluster, with the variables in [`OF_A_CHANGE`].
fn scope_of<'a>(change: &Change, objects: &'a Snapshot, namespace: &'a str) -> Scope<'a> {
    let value_of =
        |object: &Option<Object>| Value::from(&object.as_ref().map_or(json!({}), Object::value));
    let before = value_of(&change.before);
    let after = value_of(&change.after);
    let object = if change.after.is_some() {
        after.clone()
    } else {
        before.clone()
    };
    let by = change
        .by
        .as_ref()
        .map_or("", |decision| &decision.input.module.name)
        .into();
    let variables = Vec::from_iter(OF_A_CHANGE.into_iter().zip([before, after, object, by]));
    Scope {
        objects,
        namespace,
        variables,
        has_secret: change.key.kind.is("", "Secret"),
    }
}

fn check_generation(change: &Change) -> Result<(), Violation> {
    let Some((object, generation)) = change
        .after
        .as_ref()
        .and_then(|object| Some((object, object.generation()?)))
    else {
        return Ok(());
    };
    let status = object.value()["status"].take();
    let conditions = status["conditions"].as_array().into_iter().flatten();
    match conditions
        .chain([&status])
        .filter_map(|part| part["observedGeneration"].as_i64())
        .find(|observed| *observed > generation)
    {
        Some(observed) => Err(Violation::new(
            "observedGeneration is ahead of the generation",
            [format!(
                "{} is at generation {generation}, and its status says {observed}",
                change.key
            )],
        )),
        None => Ok(()),
    }
}
