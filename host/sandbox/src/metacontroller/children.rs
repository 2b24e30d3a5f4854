//! Brings the children to what a hook wants, by the update strategy of each kind.

use std::collections::BTreeMap;

use serde_json::Value;
use trimtab_conventions::object;
use trimtab_engine::{Action, Fault, Operation, Role, View};
use trimtab_model::{Guard, Object, Propagation, Verb};

use super::config::{Config, Method, UpdateStrategy};
use super::invalid;
use crate::json::wanted::{Children, child_write};

/// How the `wanted` manifests stand, and the writes that are due now.
pub(super) fn compare(
    config: &Config,
    parent: &Object,
    wanted: Vec<Value>,
    view: &mut View,
) -> Result<Children, Fault> {
    let mut strategies = BTreeMap::new();
    for rule in &config.controller.spec.child_resources {
        strategies.insert(config.kind(rule).map_err(invalid)?, &rule.update_strategy);
    }
    let own = view.children()?;

    let mut children = Children::default();
    // The outdated children that wait for their turn, in the hook's order.
    let mut rolling = Vec::new();
    let mut may_roll = true;
    for mut manifest in wanted {
        config.mark(&mut manifest, parent.uid());
        let mut write = child_write(manifest, parent, view)?;
        let strategy = strategies[&write.target.kind];
        let is_rolling = matches!(
            strategy.method,
            Method::RollingInPlace | Method::RollingRecreate
        );
        let is_own = own.contains(&write.target);
        let existing = view.get(&write.target)?;

        // An object is adopted as it is, so that the marks alone do not count as a change.
        if strategy.method == Method::OnDelete || (existing.is_some() && !is_own) {
            write.role = Role::Child {
                create_only: true,
                retain: false,
            };
        }
        let Some(child) = existing.filter(|_| is_own && strategy.method != Method::OnDelete) else {
            may_roll &= !is_rolling;
            let state = view.child_state(write.clone())?;
            children.add(write, &state);
            continue;
        };

        children.targets.push(write.target.clone());
        if view.changes(write.clone())?.is_empty() {
            may_roll &= !is_rolling || passes_checks(&child, strategy);
            children.applied.push(child);
        } else if is_rolling {
            rolling.push(update(write, &child, strategy));
        } else {
            children.writes.push(update(write, &child, strategy));
        }
    }
    if may_roll {
        children.writes.extend(rolling.into_iter().next());
    }
    Ok(children)
}

/// The apply, or the delete after which the child is made again.
fn update(write: Action, child: &Object, strategy: &UpdateStrategy) -> Action {
    if matches!(strategy.method, Method::InPlace | Method::RollingInPlace) {
        return write;
    }
    let delete = Operation::Write {
        verb: Verb::Delete(Propagation::Background),
        status: false,
    };
    Action {
        guard: Guard::unchanged(child),
        ..Action::new(write.target, delete)
    }
}

/// Whether a child that is up to date lets the next one be updated.
fn passes_checks(child: &Object, strategy: &UpdateStrategy) -> bool {
    let child = child.value();
    if object::observed_generation(&child)
        .is_some_and(|observed| observed < object::generation(&child))
    {
        return false;
    }
    strategy.status_checks.conditions.iter().all(|check| {
        let kind = check.get("type").map_or("", String::as_str);
        object::condition(&child, kind).is_some_and(|condition| {
            check
                .iter()
                .all(|(field, value)| condition[field] == *value)
        })
    })
}
