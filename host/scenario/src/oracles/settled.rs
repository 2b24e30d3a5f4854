//! The oracles that judge a settled cluster, most of them beside a new one with the same users' objects.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::Value;
use trimtab_conventions::conditions;
use trimtab_conventions::marks::RETAINED_ANNOTATION;
use trimtab_engine::{Engine, Module, Standing};
use trimtab_model::{Key, Object};

use super::comparable::Uids;
use super::harm::leaves_of_field;
use super::{Maker, Rest};
use crate::as_new::is_owner;
use crate::format::Oracle;
use crate::leaves;
use crate::violation::Violation;

impl Rest<'_> {
    fn module(&self, maker: &Maker) -> Option<&Arc<Module>> {
        self.modules
            .iter()
            .find(|module| *module.writes_as() == maker.module)
    }

    /// Whether the module that made the object never means to remove it, or has itself been removed.
    fn is_left_behind(&self, key: &Key) -> bool {
        let object = self.present.objects.get(key);
        if object.is_some_and(|object| object.annotation(RETAINED_ANNOTATION).is_some()) {
            return true;
        }
        let module = self
            .ledger
            .made
            .get(key)
            .and_then(|maker| self.module(maker));
        module.is_none_or(|module| module.manifest.history.outlive.contains(&key.kind))
    }

    /// A policy has stopped holding for a field if a new object with the same edits keeps its user's value there.
    pub(super) fn check_twins(&self) -> Result<(), Violation> {
        for (key, twin) in &self.ledger.harm.twins {
            let (Some(own), Some(new)) = (self.present.objects.get(key), self.fresh.get(key))
            else {
                continue;
            };
            if twin.borrowed.is_empty() || trouble_of(self.engine, key).is_some() {
                continue;
            }
            let [written, own, new] = [&twin.object, own, new].map(|it| leaves::of(&it.value()));

            let (mut wanted, mut found) = (leaves::Leaves::new(), leaves::Leaves::new());
            for (field, name) in &twin.borrowed {
                let mut modules = self.modules.iter();
                let can_undo =
                    modules.any(|it| *it.writes_as() == *name && self.is_at_work(it, key));
                let as_written = leaves_of_field(&written, field);
                if can_undo && leaves_of_field(&new, field) == as_written {
                    wanted.extend(as_written);
                    found.extend(leaves_of_field(&own, field));
                }
            }
            let details = self.differences(key, "as its users wrote it", &wanted, &found);
            if !details.is_empty() {
                let title = "a policy that has stopped holding leaves a user's object changed";
                return Err(Violation::of(Oracle::NoHarm, title, details));
            }
        }
        Ok(())
    }

    /// Whether `module` gets to undo its changes at `key`. A mutation is undone outside the selector too.
    fn is_at_work(&self, module: &Module, key: &Key) -> bool {
        self.fresh.get(key).is_some_and(|new| {
            (module.manifest.mutates || module.standing(new) == Some(Standing::Active))
                && !module.is_paused_for(new)
                && trouble_of(self.fresh.simulation.engine(), key).is_none()
        })
    }

    pub(super) fn check_failures(&self) -> Result<(), Violation> {
        for failing in self.engine.failing_objects() {
            if self.fresh.blocked.contains(&failing.object) {
                continue;
            }
            if !self
                .present
                .objects
                .get(&failing.object)
                .is_some_and(reports_a_problem)
            {
                let detail = format!(
                    "{}: {}: {}",
                    failing.module, failing.object, failing.message
                );
                return Err(Violation::of(
                    Oracle::NoFailure,
                    "an object keeps failing",
                    [detail],
                ));
            }
        }
        Ok(())
    }

    pub(super) fn check_finalizers(&self) -> Result<(), Violation> {
        for object in self
            .present
            .objects
            .iter()
            .filter(|object| object.is_deleting())
        {
            let is_a_modules = |name: &&str| {
                self.modules
                    .iter()
                    .any(|module| module.manifest.answers_for(name))
            };
            let is_paused = self
                .modules
                .iter()
                .any(|module| module.is_paused_for(object));
            if let Some(name) = object
                .finalizers()
                .find(is_a_modules)
                .filter(|_| !is_paused)
            {
                let mut details = vec![format!(
                    "{} is being deleted, and keeps {name}",
                    object.key()
                )];
                details.extend(trouble_of(self.engine, object.key()));
                return Err(Violation::of(
                    Oracle::NoLeaks,
                    "a finalizer is stuck",
                    details,
                ));
            }
        }
        Ok(())
    }

    pub(super) fn check_leaks(&self) -> Result<(), Violation> {
        for (key, maker) in &self.ledger.made {
            // Another owner, or a namesake, may want it.
            let is_wanted =
                self.fresh.get(key).is_some() || self.present.objects.get(&maker.owner).is_some();
            if !is_wanted && !self.is_left_behind(key) {
                let detail = format!("{key} was made for {}, which is gone", maker.owner);
                return Err(Violation::of(
                    Oracle::NoLeaks,
                    "an object outlives its owner",
                    [detail],
                ));
            }
        }
        Ok(())
    }

    /// Whether an owner does well here, and not when all start at once. Of two that want one name, either may win.
    pub(super) fn has_other_winner(&self) -> bool {
        let is_well = |engine, object: &Object| {
            !reports_a_problem(object) && trouble_of(engine, object.key()).is_none()
        };
        let mut owners = self
            .present
            .objects
            .iter()
            .filter(|object| is_owner(object, &self.modules));
        owners.any(|owner| {
            let new = self.fresh.get(owner.key());
            is_well(self.engine, owner)
                && new.is_some_and(|new| !is_well(self.fresh.simulation.engine(), new))
        })
    }

    /// Whether `module` would bring a new owner at `key` to a healthy end, which this one should share.
    ///
    /// With a spec that it refuses, or one that rests it, it rightly leaves things as they were.
    pub(super) fn is_comparable(&self, module: &Module, key: &Key) -> bool {
        let Some(new) = self.fresh.get(key) else {
            return false;
        };
        let prunes_unselected = module
            .manifest
            .children
            .as_ref()
            .is_some_and(|own| own.prune_unselected);
        let is_served = module.standing(new) == Some(Standing::Active) || prunes_unselected;

        is_served
            && !self.rests_for(module, key)
            && !reports_a_problem(new)
            && trouble_of(self.fresh.simulation.engine(), key).is_none()
    }

    pub(super) fn check_recovery(&self) -> Result<(), Violation> {
        for object in self.present.objects.iter() {
            let key = object.key();
            let mut serving = self
                .modules
                .iter()
                .filter(|module| module.manifest.selects(object))
                .peekable();
            let is_comparable = serving.peek().is_some()
                && serving.all(|module| {
                    !module.manifest.history.kinds.contains(&key.kind)
                        && self.is_comparable(module, key)
                });
            let Some(new) = self.fresh.get(key).filter(|_| is_comparable) else {
                continue;
            };

            let mut details = Vec::from_iter(trouble_of(self.engine, key));
            let own = health(object);
            details.extend(self.lasting_trouble(object, new));
            for (name, expected) in health(new) {
                let found = own.get(&name).unwrap_or(&Value::Null);
                // Any status is as good as that.
                if *found != expected && expected != "Unknown" {
                    details.push(format!("{name} is {found}, and not {expected}"));
                }
            }
            if !details.is_empty() {
                details.insert(
                    0,
                    format!("{key} ends worse than a new one with the same spec:"),
                );
                return Err(Violation::of(
                    Oracle::Recovers,
                    "it does not recover",
                    details,
                ));
            }
        }
        Ok(())
    }

    /// The failing conditions of `owner` that a new one lacks altogether, although it gets the same objects.
    fn lasting_trouble(&self, owner: &Object, new: &Object) -> Vec<String> {
        let mut made = self.ledger.made.iter();
        if made.any(|(key, maker)| maker.owner == *owner.key() && self.fresh.get(key).is_none()) {
            return Vec::new();
        }
        let owner = conditions::with_annotated_statuses(owner.value());
        let mut troubles = Vec::new();
        for condition in conditions::of(&owner).filter(|own| conditions::is_failing(own)) {
            let name = condition["type"].as_str().unwrap_or_default();
            if !health(new).contains_key(&format!("the condition {name}")) {
                troubles.push(format!("the condition {}", conditions::describe(condition)));
            }
        }
        troubles
    }

    pub(super) fn check_children(&self) -> Result<(), Violation> {
        let own_uids = Uids::of(self.ledger.made.keys(), self.present.objects);
        let new_uids = Uids::of(
            self.fresh.made.keys(),
            self.fresh.simulation.cluster().objects(),
        );
        let keys: BTreeSet<_> = self
            .fresh
            .made
            .keys()
            .chain(self.ledger.made.keys())
            .collect();
        for key in keys {
            let makers = [self.fresh.made.get(key), self.ledger.made.get(key)];
            let is_comparable = makers.into_iter().flatten().all(|maker| {
                self.module(maker).is_some_and(|module| {
                    !module.manifest.history.kinds.contains(&key.kind)
                        && self.is_comparable(module, &maker.owner)
                })
            });
            if !is_comparable {
                continue;
            }

            let details = match (self.fresh.get(key), self.present.objects.get(key)) {
                (Some(_), Some(_)) if self.fresh.create_only.contains(key) => Vec::new(),
                (Some(new), Some(own)) => {
                    let set_once = self.fresh.set_once.get(key).map_or(&[][..], Vec::as_slice);
                    self.differences(
                        key,
                        "for a new owner",
                        &new_uids.comparable(new, set_once),
                        &own_uids.comparable(own, set_once),
                    )
                }
                // A Job that has done its work may be cleaned up, or kept.
                _ if key.kind.is("batch", "Job") => Vec::new(),
                (Some(_), None) => {
                    vec![format!("a new owner gets {key}, which is missing")]
                }
                (None, Some(_)) if !self.is_left_behind(key) => vec![format!(
                    "a new owner does not get {key}, which is still there"
                )],
                _ => Vec::new(),
            };
            if !details.is_empty() {
                let title = "the edits do not end where a new owner with the same spec does";
                return Err(Violation::of(Oracle::SameEnd, title, details));
            }
        }
        Ok(())
    }
}

fn trouble_of(engine: &Engine, key: &Key) -> Option<String> {
    let failing = engine
        .failing_objects()
        .find(|failing| failing.object == *key)?;
    Some(format!(
        "{} keeps failing: {}",
        failing.module, failing.message
    ))
}

pub(super) fn reports_a_problem(object: &Object) -> bool {
    let object = conditions::with_annotated_statuses(object.value());
    conditions::of(&object).any(conditions::is_failing)
}

/// The status of each condition, and whether the generation is observed.
fn health(object: &Object) -> BTreeMap<String, Value> {
    let object = conditions::with_annotated_statuses(object.value());
    let mut health = BTreeMap::new();
    for condition in conditions::of(&object) {
        let name = condition["type"].as_str().unwrap_or_default();
        health.insert(format!("the condition {name}"), condition["status"].clone());
    }
    if let Some(generation) = object["status"].get("observedGeneration") {
        let is_current = *generation == object["metadata"]["generation"];
        let state = if is_current { "up to date" } else { "behind" };
        health.insert("observedGeneration".into(), state.into());
    }
    health
}
