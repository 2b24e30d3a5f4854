//! Remembers decisions, for a search that meets the same input many times.
//!
//! A decision follows from its input, the answers to its reads, and what the engine has learnt of its targets. All
//! of those are compared. Only resourceVersions may differ, and that of an object only once two real decisions
//! have shown that the plan does not depend on it.

use std::collections::BTreeSet;
use std::sync::{Arc, PoisonError, RwLock};

use trimtab_model::{Key, Memo, Object, hash_of};

use super::forecasts::SharedForecasts;
use super::view::{Reads, View};
use super::{Decision, Job, Step};

/// The decisions of the engines that share it.
#[derive(Default)]
pub struct Recall {
    decisions: Memo<Arc<RwLock<Vec<Known>>>>,
    forecasts: Arc<SharedForecasts>,
}

struct Known {
    decision: Arc<Decision>,
    history: u64,
    /// The objects whose resourceVersions have made no difference.
    versionless: BTreeSet<Key>,
}

impl Recall {
    /// As [`Job::run`].
    pub fn run(&self, mut job: Job) -> Arc<Decision> {
        let input = &job.input;
        let events = Vec::from_iter(
            job.previous_events
                .iter()
                .map(|own| (own.warning, &own.reason, &own.message)),
        );
        let key = (
            // Each known decision holds its module and its catalog, so no other gets their addresses.
            (Arc::as_ptr(&input.module), job.view.catalog.address()),
            (input.object.content_hash(), input.standing as u8, input.now),
            (&input.failures, events),
            (
                input.before_restore.as_ref().map(Object::content_hash),
                &input.restored_dependents,
                Vec::from_iter(input.witnessed.iter().map(Object::content_hash)),
                &input.living_modules,
            ),
        );
        let candidates = self.decisions.get_or(key, Arc::default);

        let mut similar = None;
        for (index, known) in candidates
            .read()
            .unwrap_or_else(PoisonError::into_inner)
            .iter()
            .enumerate()
        {
            let Some(reads) = known.reads_in(&job.view) else {
                continue;
            };
            let moved = moved_versions(&known.decision.reads, &reads);
            let decision = with_reads(&known.decision, &job, reads);
            if moved.is_subset(&known.versionless) {
                return Arc::new(decision);
            }
            similar = Some((index, moved, decision));
        }

        let history = job.view.history.clone();
        job.view.forecasts.shared = Some(self.forecasts.clone());
        let decision = Arc::new(job.run());
        let mut candidates = candidates.write().unwrap_or_else(PoisonError::into_inner);
        match similar {
            Some((index, moved, expected)) if is_alike(&expected, &decision) => {
                candidates[index].versionless.extend(moved);
            }
            Some(_) => {}
            None => candidates.push(Known {
                history: hash_of(Vec::from_iter(
                    decision
                        .reads
                        .objects
                        .keys()
                        .map(|key| history.hash_of(key)),
                )),
                decision: decision.clone(),
                versionless: BTreeSet::new(),
            }),
        }
        decision
    }
}

impl Known {
    /// Its reads as `view` answers them, if those differ in nothing but resourceVersions.
    fn reads_in(&self, view: &View) -> Option<Reads> {
        let known = &self.decision.reads;
        let mut objects = Vec::new();
        for (key, object) in &known.objects {
            let now = view.peek(key);
            if now.map(Object::content_hash) != object.as_ref().map(Object::content_hash) {
                return None;
            }
            objects.push((key, now));
        }
        let history = hash_of(Vec::from_iter(
            known.objects.keys().map(|key| view.history.hash_of(key)),
        ));
        if history != self.history
            || known
                .probes
                .iter()
                .any(|(check, result)| view.probe_result(check) != *result)
        {
            return None;
        }

        let mut reads = Reads {
            objects: objects
                .into_iter()
                .map(|(key, now)| (key.clone(), now.cloned()))
                .collect(),
            probes: known.probes.clone(),
            changes: known.changes.clone(),
            ..Reads::default()
        };
        for (query, objects) in &known.lists {
            let now = view.peek_all(query);
            if !now
                .iter()
                .map(Object::content_hash)
                .eq(objects.iter().map(Object::content_hash))
            {
                return None;
            }
            reads.lists.insert(query.clone(), now);
        }
        Some(reads)
    }
}

fn moved_versions(old: &Reads, new: &Reads) -> BTreeSet<Key> {
    let pairs = old.answers().zip(new.answers());
    let moved = pairs.filter(|(old, new)| old.resource_version() != new.resource_version());
    moved.map(|(old, _)| old.key().clone()).collect()
}

/// `known` as the result of `job`, with its guards on the versions in `reads`.
fn with_reads(known: &Decision, job: &Job, reads: Reads) -> Decision {
    let current = |key: &Key| reads.objects.get(key).cloned().flatten();
    let mut result = known.result.clone();
    for step in result.iter_mut().flat_map(|planned| &mut planned.steps) {
        let now = current(&step.action.target);
        if let (Some(version), Some(old), Some(now)) =
            (&mut step.action.guard.resource_version, &step.read, &now)
            && version == old.resource_version()
        {
            *version = now.resource_version().into();
        }
        step.read = now;
    }
    let mut unconfirmed = known.unconfirmed.clone();
    for no_op in &mut unconfirmed {
        if let Some(now) = current(no_op.read.key()) {
            no_op.read = now;
        }
    }

    Decision {
        id: job.id.clone(),
        input: job.input.clone(),
        result,
        is_paused: known.is_paused,
        logs: known.logs.clone(),
        fuel: known.fuel,
        catalog: known.catalog.clone(),
        reads,
        gaps: known.gaps.clone(),
        unconfirmed,
    }
}

fn is_alike(a: &Decision, b: &Decision) -> bool {
    let action = |step: &Step| step.action.clone();
    let has_same_reads = a.reads.objects.keys().eq(b.reads.objects.keys())
        && a.reads.lists.keys().eq(b.reads.lists.keys());
    match (&a.result, &b.result) {
        (Ok(a), Ok(b)) => {
            has_same_reads
                && (&a.reason, a.requeue, &a.violations) == (&b.reason, b.requeue, &b.violations)
                && a.steps.iter().map(action).eq(b.steps.iter().map(action))
        }
        (Err(a), Err(b)) => has_same_reads && a == b,
        _ => false,
    }
}
