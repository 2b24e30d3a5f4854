//! Keeps a child Job that has finished from being made again, by the protocol in [`trimtab_conventions::jobs`].
//!
//! The record is the owner's annotation `jobs.trimtab.dev/MODULE`. A Job counts by its name and its Pod template.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use trimtab_conventions::jobs::{self, End, TTL};
use trimtab_conventions::marks::{JOBS, TEMPLATE_ANNOTATION, TTL_ANNOTATION};
use trimtab_conventions::names;
use trimtab_conventions::object::annotation;
use trimtab_model::{Key, Object, Verb};

use super::{Owner, metadata_of};
use crate::decision::child_notes::Finished;
use crate::decision::forecast::Forecast;
use crate::decision::forecasts::Write;
use crate::decision::inventory::Entry;
use crate::decision::view::View;
use crate::plan::{Action, Operation, Role};

const VERSION: u32 = 1;
const DIGEST_LENGTH: usize = 16;
/// The record keeps this many Jobs that are no longer wanted, in case they are wanted again.
const MAX_UNWANTED: usize = 64;

#[derive(Serialize, Deserialize)]
struct Record {
    version: u32,
    /// The newest is first.
    jobs: Vec<Finished>,
}

fn is_job(key: &Key) -> bool {
    key.kind.is("batch", "Job")
}

fn digest(body: &Value) -> String {
    names::digest(&body["spec"]["template"].to_string(), DIGEST_LENGTH)
}

impl Finished {
    /// None while `job` runs. `template` is for a Job that does not name its own.
    fn of(job: &Object, template: Option<String>) -> Option<Self> {
        let value = job.value();
        let condition = match jobs::end_of(&value)? {
            End::Succeeded => "Complete",
            End::Failed => "Failed",
        };
        let mut status = json!({"conditions": [{"type": condition, "status": "True"}]});
        for field in ["succeeded", "failed", "completionTime"] {
            if let Some(kept) = value["status"].get(field) {
                status[field] = kept.clone();
            }
        }
        let named = annotation(&value, TEMPLATE_ANNOTATION).map(String::from);
        Some(Self {
            job: Entry::of(job.key()),
            template: named.or(template)?,
            status,
        })
    }

    fn is_same_run(&self, other: &Self) -> bool {
        self.job == other.job && self.template == other.template
    }
}

fn read(owner: &Value, module: &str) -> Result<Vec<Finished>, String> {
    let name = JOBS.name(module);
    let Some(text) = annotation(owner, &name) else {
        return Ok(Vec::new());
    };
    match serde_json::from_str::<Record>(text) {
        Ok(record) if record.version == VERSION => Ok(record.jobs),
        _ => Err(format!(
            "the annotation {name} cannot be read; remove it, and the Jobs that are gone run again"
        )),
    }
}

/// What this module's record should hold, apart from the Jobs that still exist.
fn remembered(owner: &Owner, view: &View) -> Result<Vec<Finished>, String> {
    let mut found = Vec::new();
    for object in view.witnessed.iter().chain(&view.before_restore) {
        if object.uid() == owner.object.uid() {
            found.extend(read(&metadata_of(object), &owner.module).unwrap_or_default());
        } else if is_job(object.key()) && owner.parent().has(&metadata_of(object)) {
            found.extend(Finished::of(object, None));
        }
    }
    found.extend(read(&owner.metadata, &owner.module)?);
    Ok(found)
}

/// What stands in for the Job of `action`, if it has run and is gone or going.
pub(super) fn finished(
    owner: &Owner,
    action: &Action,
    existing: Option<&Object>,
    view: &View,
) -> Result<Option<Value>, String> {
    let is_there = existing.is_some_and(|job| !job.is_deleting());
    let Some(body) = action
        .body()
        .filter(|_| is_job(&action.target) && !is_there)
    else {
        return Ok(None);
    };
    let mut known = remembered(owner, view)?;
    known.extend(existing.and_then(|job| Finished::of(job, None)));
    // A module may have had another name.
    for module in JOBS.modules_on(&owner.metadata) {
        known.extend(read(&owner.metadata, module).unwrap_or_default());
    }

    let (job, template) = (Entry::of(&action.target), digest(body));
    let is_it = |own: &Finished| own.job == job && own.template == template;
    Ok(known.into_iter().find(is_it).map(|run| {
        let mut stand_in = body.clone();
        stand_in["status"] = run.status;
        stand_in
    }))
}

/// Has a Job name its template, and wait for its time to live. One that was made without these stays so.
pub(super) fn prepare(action: &mut Action, existing: Option<&Value>) {
    let is_unmarked = existing.is_some_and(|job| annotation(job, TEMPLATE_ANNOTATION).is_none());
    if !is_job(&action.target) || is_unmarked {
        return;
    }
    let Some(body) = action.body_mut() else {
        return;
    };
    body["metadata"]["annotations"][TEMPLATE_ANNOTATION] = digest(body).into();
    if let Some(ttl) = jobs::withhold_ttl(body) {
        body["metadata"]["annotations"][TTL_ANNOTATION] = ttl.to_string().into();
    }
}

/// The digest of the Pod template, if `action` applies a Job.
pub(super) fn template_of(action: &Action) -> Option<String> {
    action.body().filter(|_| is_job(&action.target)).map(digest)
}

/// Notes the result of an `existing` Job that names no template. It has `template`, unless `action` would change it.
pub(super) fn note_result(
    action: &Action,
    existing: &Object,
    template: Option<String>,
    view: &mut View,
) {
    if template.is_some()
        && existing.annotation(TEMPLATE_ANNOTATION).is_none()
        && let Some(finished) = Finished::of(existing, template)
        && !changes_spec(action, existing, view)
    {
        view.child_notes.finished_jobs.push(finished);
    }
}

fn changes_spec(action: &Action, existing: &Object, view: &mut View) -> bool {
    let Operation::Write { verb, .. } = &action.operation else {
        return false;
    };
    let request = view.module.request(action, verb.clone());
    let write = Write {
        read: Some(existing),
        verbs: &[verb],
        action,
        request: &request,
        is_question: true,
    };
    match view.foresee(&write).unwrap_or(Forecast::Nothing) {
        Forecast::Nothing | Forecast::Sent => false,
        Forecast::Refused(_) => true,
        Forecast::Changes { changes, .. } => {
            changes.iter().any(|own| own.pointer.starts_with("/spec"))
        }
    }
}

/// What the owner's Jobs need of the host.
#[derive(Default)]
pub(super) struct Work {
    /// The write of the record. It goes first, before a Job is pruned or a status tells of it.
    pub record: Option<Action>,
    /// The writes that give recorded Jobs their time to live.
    pub ttls: Vec<Action>,
}

/// `wanted` are the children that are to stay.
pub(super) fn work(owner: &Owner, wanted: &BTreeSet<Key>, view: &mut View) -> Result<Work, String> {
    if !owner.settings.has_jobs() || owner.object.is_deleting() {
        return Ok(Work::default());
    }
    let mut jobs = owner.children(view)?;
    for key in wanted.iter().filter(|key| is_job(key)) {
        jobs.extend(view.read(key));
    }
    jobs.retain(|job| is_job(job.key()) && owner.parent().has(&metadata_of(job)));
    jobs.sort_by(|a, b| a.key().cmp(b.key()));
    jobs.dedup_by(|a, b| a.key() == b.key());

    let stored = read(&owner.metadata, &owner.module)?;
    let mut work = Work::default();
    let mut found = std::mem::take(&mut view.child_notes.finished_jobs);
    for job in &jobs {
        let Some(finished) = Finished::of(job, None) else {
            continue;
        };
        if stored.iter().any(|own| own.is_same_run(&finished)) && wanted.contains(job.key()) {
            work.ttls.extend(give_ttl(job));
        }
        found.push(finished);
    }
    found.extend(remembered(owner, view)?);

    let mut kept: BTreeSet<Entry> = wanted.iter().map(Entry::of).collect();
    kept.extend(jobs.iter().map(|job| Entry::of(job.key())));
    let list = updated(&stored, found, &kept);
    if list != stored {
        let record = json!(Record {
            version: VERSION,
            jobs: list
        });
        let annotations = json!({JOBS.name(&owner.module): record.to_string()});
        let patch = json!({"metadata": {"annotations": annotations}});
        work.record = Some(Action::guarded_patch(&owner.object, patch));
    }
    Ok(work)
}

/// `stored`, after the runs in `found` that it lacks. Only a new entry pushes an old one out.
fn updated(stored: &[Finished], found: Vec<Finished>, kept: &BTreeSet<Entry>) -> Vec<Finished> {
    let mut list: Vec<Finished> = Vec::new();
    for run in found {
        // A full record takes no Job that would only push out another.
        let has_place = kept.contains(&run.job) || list.len() + stored.len() < MAX_UNWANTED;
        if has_place && !list.iter().chain(stored).any(|own| own.is_same_run(&run)) {
            list.push(run);
        }
    }
    if list.is_empty() {
        return stored.to_vec();
    }

    let mut seen: BTreeSet<Entry> = list.iter().map(|run| run.job.clone()).collect();
    let mut others = 0;
    for run in stored {
        let is_latest_of_a_kept_job = kept.contains(&run.job) && seen.insert(run.job.clone());
        if !is_latest_of_a_kept_job {
            others += 1;
        }
        if is_latest_of_a_kept_job || others <= MAX_UNWANTED {
            list.push(run.clone());
        }
    }
    list
}

fn give_ttl(job: &Object) -> Option<Action> {
    let ttl: Value = job.annotation(TTL_ANNOTATION)?.parse().ok()?;
    if job.is_deleting() || job.value()["spec"][TTL] == ttl {
        return None;
    }
    let operation = Operation::Write {
        verb: Verb::MergePatch(json!({"spec": {TTL: ttl}})),
        status: false,
    };
    Some(Action {
        role: Role::Upkeep,
        independent: true,
        ..Action::new(job.key().clone(), operation)
    })
}
