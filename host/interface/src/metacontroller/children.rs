//! Brings the children to what a hook wants, by the update strategy of each kind.

use std::collections::BTreeMap;

use serde_json::Value;
use trimtab_conventions::children::is_adopted;
use trimtab_conventions::marks::MODULE_LABEL;
use trimtab_conventions::object;
use trimtab_engine::{Action, Fault, Operation, Query, Role, View};
use trimtab_model::{Guard, Key, Object, Propagation, Verb};

use super::config::Config;
use super::controller::{ConditionCheck, Method, UpdateStrategy};
use super::origin;
use crate::wanted::{Children, child_target, child_write};

const CREATE_ONLY: Role = Role::Child {
    create_only: true,
    retain: false,
};

/// A child that the hook is shown.
pub(super) struct Child {
    pub object: Object,
    /// Whether this module made it, or Metacontroller did before the move. No other is deleted.
    is_made_here: bool,
}

/// A parent's children. Unlike the host's own list, it has those from before the move, and those that are
/// being deleted.
pub(super) type Observed = BTreeMap<Key, Child>;

pub(super) fn observe(
    config: &Config,
    parent: &Object,
    view: &mut View,
) -> Result<Observed, Fault> {
    let parent_value = parent.value();
    let mut observed = Observed::new();
    for rule in &config.controller.spec.child_resources {
        let mut query = Query::within(config.kind(&rule.resource)?, "");
        query.owner = Some(parent.uid().into());
        for object in view.list(query)? {
            let value = object.value();
            if is_controlled_by(&value, parent) && config.is_maker_of(&value, &parent_value) {
                let child = Child {
                    is_made_here: object.label(MODULE_LABEL).is_none(),
                    object,
                };
                observed.insert(child.object.key().clone(), child);
            }
        }
    }

    for key in view.children()? {
        let object = match observed.remove(&key) {
            Some(child) => Some(child.object),
            None => view.get(&key)?,
        };
        if let Some(object) = object {
            let child = Child {
                is_made_here: !is_adopted(&object.value()),
                object,
            };
            observed.insert(key, child);
        }
    }
    Ok(observed)
}

fn is_controlled_by(child: &Value, parent: &Object) -> bool {
    object::controller(child).is_some_and(|own| own["uid"] == parent.uid())
}

/// What a wanted child needs.
enum Need {
    /// Nothing: it is as the hook wants it.
    Nothing(Object),
    /// A write that makes, marks or repairs it. This does not wait for its turn.
    Upkeep(Action),
    /// The apply of a new version, or the delete after which it is made again.
    Update(Action),
}

/// How the `wanted` manifests stand, and the writes that are due now.
pub(super) fn compare(
    config: &Config,
    parent: &Object,
    observed: &Observed,
    wanted: Vec<Value>,
    view: &mut View,
) -> Result<Children, Fault> {
    let mut strategies = BTreeMap::new();
    for rule in &config.controller.spec.child_resources {
        let kind = config.kind(&rule.resource)?;
        strategies.insert(kind, &rule.update_strategy);
    }

    let mut children = Children::default();
    // The outdated children that wait for their turn, in the hook's order.
    let mut rolling = Vec::new();
    let mut may_roll = true;
    for mut manifest in wanted {
        config.mark(&mut manifest, parent.uid());
        let target = child_target(&manifest, parent, view)?;
        // The host makes and changes no child of an owner that is being deleted.
        if parent.is_deleting() {
            children.targets.push(target);
            continue;
        }

        let strategy = strategies[&target.kind];
        let is_rolling = strategy.method.is_rolling();
        match need(
            strategy.method,
            manifest,
            &target,
            observed.get(&target),
            view,
        )? {
            Need::Nothing(child) => {
                may_roll &= !is_rolling || passes_checks(&child, strategy);
                children.targets.push(target);
                children.applied.push(child);
            }
            Need::Upkeep(write) => {
                may_roll &= !is_rolling;
                let state = view.child_state(write.clone())?;
                children.add(write, &state);
            }
            Need::Update(write) => {
                children.targets.push(target);
                if is_rolling {
                    rolling.push(write);
                } else {
                    children.writes.push(write);
                }
            }
        }
    }
    if may_roll {
        children.writes.extend(rolling.into_iter().next());
    }
    Ok(children)
}

fn need(
    method: Method,
    mut manifest: Value,
    target: &Key,
    child: Option<&Child>,
    view: &mut View,
) -> Result<Need, Fault> {
    if method.recreates() {
        origin::record(&mut manifest);
    }
    let mut write = child_write(target.clone(), manifest.clone());
    if method == Method::OnDelete {
        write.role = CREATE_ONLY;
        return Ok(Need::Upkeep(write));
    }
    // What is at the name of a child that the hook was not shown is for the host to judge.
    let Some(child) = child.filter(|child| !child.object.is_deleting()) else {
        return Ok(Need::Upkeep(write));
    };
    if view.changes(write.clone())?.is_empty() {
        return Ok(Need::Nothing(child.object.clone()));
    }

    let value = child.object.value();
    let is_same_wish = origin::is_made_from(&value, &manifest);
    if !method.recreates() || !child.is_made_here {
        return Ok(if is_same_wish {
            Need::Upkeep(write)
        } else {
            Need::Update(write)
        });
    }

    if origin::differs(&value, &manifest, &write.target, view)? {
        if is_same_wish {
            return Ok(Need::Upkeep(write));
        }
        return Ok(Need::Update(view.make_way(&child.object, write)?));
    }
    // Such kinds take few updates, so Metacontroller's child keeps its record and only gets the marks.
    if origin::last_applied(&value).is_some() {
        write.role = CREATE_ONLY;
        if view.changes(write.clone())?.is_empty() {
            return Ok(Need::Nothing(child.object.clone()));
        }
    }
    Ok(Need::Upkeep(write))
}

/// Adds the deletes of the children that a finalize hook no longer wants.
///
/// Pruning would leave those from before the move, and the hook would wait for them for ever. Each delete
/// is guarded, since the cache may still show as a child one that `--cascade=orphan` has set free.
pub(super) fn remove_unwanted(children: &mut Children, observed: &Observed, parent: &Object) {
    for (key, child) in observed {
        let is_unwanted = !children.targets.contains(key) && !child.object.is_deleting();
        if is_unwanted && child.is_made_here && is_controlled_by(&child.object.value(), parent) {
            let delete = Operation::Write {
                verb: Verb::Delete(Propagation::Background),
                status: false,
            };
            children.writes.push(Action {
                guard: Guard::unchanged(&child.object),
                role: Role::Upkeep,
                ..Action::new(key.clone(), delete)
            });
            // This keeps it from being pruned as well.
            children.targets.push(key.clone());
        }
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
    let holds = |check: &ConditionCheck| {
        let Some(condition) = object::condition(&child, &check.kind) else {
            return false;
        };
        let has = |field: &str, wanted: &Option<String>| {
            wanted.as_ref().is_none_or(|own| condition[field] == *own)
        };
        has("status", &check.status) && has("reason", &check.reason)
    };
    strategy.status_checks.conditions.iter().all(holds)
}
