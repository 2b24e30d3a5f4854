//! The oracle `truthful`: an owner says that it works only if it does.

use std::collections::BTreeSet;

use imbl::OrdMap;
use serde_json::Value;
use trimtab_conventions::{conditions, health};
use trimtab_engine::{Decision, Observation, Snapshot};
use trimtab_memory::{Change, Course, Workloads};
use trimtab_model::{Key, Object, Parts};

use super::Ledger;
use super::claims::{self, Claim};
use super::rest::Rest;
use super::sides::{Sides, changes};
use crate::format::Oracle;
use crate::leaves;
use crate::violation::Violation;

/// The claims that modules have made on their owners, each with whether the owner's workloads had all finished by then.
#[derive(Clone, Default, Hash)]
pub(crate) struct Claims(OrdMap<Key, OrdMap<Claim, bool>>);

impl Claims {
    /// Whether a module has made a claim in this annotation of `owner`.
    pub(super) fn has_annotation(&self, owner: &Key, name: &str) -> bool {
        let mut claims = self.0.get(owner).into_iter().flat_map(OrdMap::keys);
        claims.any(|claim| {
            matches!(claim, Claim::Field(path, _) if path.strip_prefix("metadata.annotations.") == Some(name))
        })
    }
}

impl Ledger {
    /// Notes the claims in `change`, which led to `objects`.
    pub(super) fn record_claims(&mut self, change: &Change, objects: &Snapshot) {
        let owner = change.by.as_ref().map(|by| by.input.object.key());
        if change.after.is_none() {
            self.claims.0.remove(&change.key);
        }
        if change.after.is_none() || owner != Some(&change.key) {
            return;
        }

        let Sides { before, after } = Sides::of_change(change);
        let standing = claims::of(&after);
        let known = self.claims.0.remove(&change.key).unwrap_or_default();
        let mut kept: OrdMap<Claim, bool> = known
            .into_iter()
            .filter(|(claim, _)| standing.contains(claim))
            .collect();
        let gained = &standing - &claims::of(&before);
        if !gained.is_empty() {
            let workloads = self.workloads_of(&change.key, objects);
            let is_founded =
                !workloads.is_empty() && workloads.iter().all(|own| delay_of(own).is_none());
            kept.extend(gained.into_iter().map(|claim| (claim, is_founded)));
        }
        if !kept.is_empty() {
            self.claims.0.insert(change.key.clone(), kept);
        }
    }

    /// The workloads and Jobs that were made for `owner`. With none, a workload stands for itself.
    pub(super) fn workloads_of<'a>(&self, owner: &Key, objects: &'a Snapshot) -> Vec<&'a Object> {
        let mut keys = Vec::new();
        for (key, maker) in &self.made {
            if maker.owner == *owner && Workloads::controls(key) {
                keys.push(key);
            }
        }
        if keys.is_empty() && Workloads::controls(owner) {
            keys.push(owner);
        }
        keys.into_iter()
            .filter_map(|key| objects.get(key))
            .collect()
    }
}

/// Why the rollout or the run of `workload` has not succeeded. One that is paused or suspended is not meant to.
pub(crate) fn delay_of(workload: &Object) -> Option<String> {
    let value = workload.value();
    let is_resting = value["spec"]["paused"] == true || value["spec"]["suspend"] == true;
    match health::of(&value, true) {
        _ if is_resting => None,
        health::Health::Ready(_) => None,
        health::Health::Failed(why) => Some(format!("{} has failed: {why}", workload.key())),
        health::Health::Progressing(why) | health::Health::Unknown(why) => {
            Some(format!("{} has stalled: {why}", workload.key()))
        }
    }
}

fn has_available_pod(workload: &Object) -> bool {
    let status = workload.parts(&Parts::of(["status"]))["status"].take();
    let mut counts = ["availableReplicas", "numberAvailable"].into_iter();
    counts.any(|count| status[count].as_i64() > Some(0))
}

/// A plan must not say that a spec is done before it has written what that spec asks for.
pub(super) fn check_order(decision: &Decision) -> Result<(), Violation> {
    let owner = decision.input.object.key();
    let writes = Vec::from_iter(decision.steps().iter().filter(|step| changes(step)));
    for (index, step) in writes.iter().enumerate() {
        // A Job that has ended may yet get its time to live.
        let later = writes[index..].iter().find(|later| {
            let target = &later.action.target;
            target != owner && !later.deletes() && !target.kind.is("batch", "Job")
        });
        let Some(later) = later.filter(|_| step.action.target == *owner) else {
            continue;
        };
        let Sides { before, after } = Sides::of_step(decision, step);
        let gained = claims::gained(&before, &after);
        if let Some(claim) = gained.last().filter(|_| claims::is_all_well(&after)) {
            let module = &decision.input.module.name;
            let target = &later.action.target;
            let detail = format!("{module} says {claim} on {owner}, and only then writes {target}");
            let title = "it reports success before the work";
            return Err(Violation::of(Oracle::Truthful, title, [detail]));
        }
    }
    Ok(())
}

impl Rest<'_> {
    pub(super) fn check_claims(&self) -> Result<(), Violation> {
        for (key, made) in &self.ledger.claims.0 {
            let Some(owner) = self.present.objects.get(key) else {
                continue;
            };
            let value = conditions::with_annotated_statuses(owner.value());
            let standing = claims::of(&value);
            let mut made = Vec::from_iter(made.iter().map(|(claim, founded)| (claim, *founded)));
            made.retain(|(claim, _)| standing.contains(claim));
            if owner.is_deleting() || self.is_resting(key) {
                continue;
            }

            let mut found = self.belied_by_workloads(key, &value, &made);
            if let (None, Some((claim, _))) = (&found, made.first())
                && claims::is_all_well(&value)
            {
                let cause = self.bad_answer(key).or_else(|| self.lost_child(key));
                found = cause.map(|cause| (*claim, cause));
            }
            if let Some((claim, cause)) = found {
                let details = [format!("{key} says {claim}"), format!("but {cause}")];
                let title = "it reports success in a failing world";
                return Err(Violation::of(Oracle::Truthful, title, details));
            }
        }
        Ok(())
    }

    /// One of the claims that were `made` on `owner`, and the rollout or Job that shows it to be false.
    fn belied_by_workloads<'c>(
        &self,
        key: &Key,
        owner: &Value,
        made: &[(&'c Claim, bool)],
    ) -> Option<(&'c Claim, String)> {
        let workloads = self.ledger.workloads_of(key, self.present.objects);
        let delays = Vec::from_iter(workloads.iter().filter_map(|own| delay_of(own)));
        let cause = delays.first()?;
        let are_all_delayed = delays.len() == workloads.len();
        let is_down = are_all_delayed && !workloads.iter().any(|own| has_available_pod(own));
        let is_itself = workloads[0].key() == key;
        let hides_it = !is_itself && claims::is_all_well(owner);

        let is_false = |(claim, is_founded): &&(&Claim, bool)| match claim {
            // On a workload, a module's condition is about something else than its Pods.
            Claim::Condition(..) if is_itself => false,
            Claim::Condition(name, generation) => {
                let is_current = conditions_speak_of(owner, *generation);
                let is_due = !is_founded || (name == "Ready" && is_current);
                (is_down && !is_founded) || (hides_it && is_due)
            }
            Claim::Field(..) => !is_founded && (are_all_delayed || hides_it),
            Claim::Generation(_) => false,
        };
        let (claim, _) = made.iter().find(is_false)?;
        Some((claim, cause.clone()))
    }

    /// What the owner's probes have found, if each has gone badly.
    fn bad_answer(&self, owner: &Key) -> Option<String> {
        let mut answers = Vec::new();
        for decision in self.last_decisions_about(owner) {
            for (check, observation) in &decision.reads.probes {
                let target = &check.address;
                answers.push(match observation {
                    Observation::Failed(_) => format!("{target} cannot be reached"),
                    Observation::Replied { status, .. } if *status >= 500 => {
                        format!("{target} answers with status {status}")
                    }
                    _ => return None,
                });
            }
        }
        answers.pop()
    }

    /// What the owner would have if a sample that it asks for were not missing.
    fn lost_child(&self, owner: &Key) -> Option<String> {
        let samples = &self.present.script.start().1;
        let mut missing = BTreeSet::new();
        for decision in self.last_decisions_about(owner) {
            for (key, answer) in &decision.reads.objects {
                if answer.is_none() && samples.get(key).is_some() {
                    missing.insert(key.clone());
                }
            }
        }
        let input = missing.first()?;

        let healthy = self.present.fresh_end_with(&missing);
        for (key, maker) in &healthy.made {
            let new = healthy.get(key).filter(|_| maker.owner == *owner);
            let Some(new) = new.filter(|_| !key.kind.is("batch", "Job")) else {
                continue;
            };
            let Some(own) = self.present.objects.get(key) else {
                return Some(format!("{input} is missing, and so is {key}"));
            };
            let [new, own] = [new, own].map(|object| leaves::of(&object.value()));
            for (path, new, own) in leaves::differences(&new, &own) {
                if new.is_some() && own.is_some_and(|value| value == "") {
                    return Some(format!("{input} is missing, and {path} of {key} is empty"));
                }
            }
        }
        None
    }

    /// Where nothing has gone wrong, a module that has begun its work must not give up on it for good.
    pub(super) fn check_for_false_failure(&self) -> Result<(), Violation> {
        let course = self.present.script.scenario.course;
        if self.present.steps_done > 0 || self.has_faults || course != Course::Succeed {
            return Ok(());
        }
        let owners = BTreeSet::from_iter(self.ledger.made.values().map(|maker| &maker.owner));
        for key in owners {
            let workloads = self.ledger.workloads_of(key, self.present.objects);
            let owner = self.present.objects.get(key);
            let Some(owner) = owner.filter(|_| !workloads.is_empty()) else {
                continue;
            };
            let owner = conditions::with_annotated_statuses(owner.value());
            if let Some(end) = conditions::of(&owner).find(|own| conditions::is_final(own))
                && workloads.iter().all(|own| delay_of(own).is_none())
            {
                let details = [
                    format!("on {key}, {}", conditions::describe(end)),
                    "but none of its rollouts and Jobs has failed".into(),
                ];
                let title = "it reports a failure in a healthy world";
                return Err(Violation::of(Oracle::Truthful, title, details));
            }
        }
        Ok(())
    }
}

/// Whether a condition that names `generation`, or none, is taken to be about the owner's present spec.
fn conditions_speak_of(owner: &Value, generation: Option<i64>) -> bool {
    generation.is_none_or(|generation| owner["metadata"]["generation"] == generation)
}
