//! Runs each Job of a release at most once, whatever deletes it later.
//!
//! A Job is applied suspended. Its uid goes into an annotation on the owner under a precondition, and only
//! then is it resumed. So a Job that a stale read has made again never runs. Its
//! `ttlSecondsAfterFinished` is held back until its result is recorded too, for the host may be down when
//! the Job ends.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::history;
use super::release::{Manifest, Refusal, Target};
use crate::patterns::revision;
use crate::prelude::*;
use crate::rollout::{self, Rollout};

const VERSION: u32 = 1;
const RECORD: &str = "trimtab.dev/jobs";
/// The type of the condition that holds the record's revision.
const RECORDED: &str = "JobsRecorded";
/// On a Job: `true` until it is resumed. One that someone else suspends later is left so.
const HELD: &str = "trimtab.dev/held";
const TTL: &str = "ttlSecondsAfterFinished";

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum State {
    Started,
    Succeeded,
    Failed,
    Vanished,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Run {
    uid: String,
    state: State,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    release: Target,
    /// By `NAMESPACE/NAME`.
    jobs: BTreeMap<String, Run>,
}

#[derive(Serialize, Deserialize)]
struct Record {
    version: u32,
    revision: u64,
    /// The newest is first.
    releases: Vec<Entry>,
}

impl Record {
    fn read(owner: &Object) -> Result<Self, Refusal> {
        match owner.annotation(RECORD).map(serde_json::from_str::<Self>) {
            None => Ok(Self {
                version: VERSION,
                revision: 0,
                releases: Vec::new(),
            }),
            Some(Ok(record)) if record.version == VERSION => Ok(record),
            Some(_) => Err((
                "UnreadableRecord",
                format!("the annotation {RECORD} cannot be read, so nothing is applied"),
            )),
        }
    }
}

/// For a new update. It has started no Job yet, so an edit that took the record back need not stop it.
pub(super) fn accept_record(owner: &Object, status: &mut Status<'_>) {
    if let (Some(_), Ok(record)) = (status.condition(RECORDED), Record::read(owner)) {
        status.set_condition(revision::condition(RECORDED, record.revision, RECORD));
    }
}

/// The Jobs that have been started: those of the release in hand, and of the ones before it.
pub(super) struct Jobs {
    current: Entry,
    earlier: Vec<Entry>,
    revision: u64,
    has_changed: bool,
}

/// What one Job needs now.
pub(super) enum Need {
    Write(Action),
    /// The server must confirm that it is gone, before that is recorded.
    Confirmation(Action, Rollout),
    Nothing(Rollout),
}

impl Jobs {
    /// None means that the release has been completed before, with all its Jobs.
    pub fn read(
        owner: &Object,
        status: &Status<'_>,
        release: &Target,
    ) -> Result<Option<Self>, Refusal> {
        if history::has_completed_release(owner, release) {
            return Ok(None);
        }
        let Record {
            revision,
            releases: mut earlier,
            ..
        } = Record::read(owner)?;
        if Some(revision) < revision::read(status, RECORDED) {
            let cause = format!(
                "an edit has taken the annotation {RECORD} back, so its Jobs might run twice"
            );
            return Err((
                "RecordLost",
                format!("{cause}; restore it, or ask for another release"),
            ));
        }
        let current = match earlier
            .iter()
            .position(|entry| entry.release.is_same_release(release))
        {
            Some(index) => earlier.remove(index),
            None => Entry {
                release: release.clone(),
                jobs: BTreeMap::new(),
            },
        };
        Ok(Some(Self {
            current,
            earlier,
            revision,
            has_changed: false,
        }))
    }

    /// The write of what [`Self::advance`] has learnt, for the newest `limit` releases. It goes before the
    /// status, which gets its revision, and that goes before the Jobs' writes.
    pub fn write(self, owner: &Object, status: &mut Status<'_>, limit: usize) -> Option<Action> {
        let revision = self.revision + u64::from(self.has_changed);
        if revision > 0 {
            status.set_condition(revision::condition(RECORDED, revision, RECORD));
        }
        if !self.has_changed {
            return None;
        }
        let releases = [self.current]
            .into_iter()
            .chain(self.earlier)
            .take(limit)
            .collect();
        let record = json!(Record {
            version: VERSION,
            revision,
            releases
        });
        Some(Action::annotate(owner, RECORD, &record.to_string()).if_unchanged(owner))
    }

    pub fn advance(&mut self, cx: &Context, manifest: &Manifest) -> Need {
        let target = &manifest.target;
        let name = format!(
            "{}/{}",
            target.namespace.as_deref().unwrap_or_default(),
            target.name
        );
        let existing = cx.get(target);
        let recorded = self.current.jobs.get(&name).cloned();
        let mut run = match (recorded.clone(), &existing) {
            (Some(run), _) => run,
            (None, None) => return Need::Write(apply(target, held(&manifest.body))),
            (None, Some(job)) if job.is_deleting() => {
                return Need::Nothing(Rollout::Waiting("it is being deleted".into()));
            }
            // It may be an earlier release's, and counts only if it is what this one asks for.
            (None, Some(job)) => {
                let body = if is_held(job) {
                    held(&manifest.body)
                } else {
                    manifest.body.clone()
                };
                let write = apply(target, body);
                if !cx.changes(&write).is_empty() {
                    return Need::Write(write);
                }
                Run {
                    uid: job.uid().into(),
                    state: State::Started,
                }
            }
        };
        let job = existing.filter(|job| job.uid() == run.uid);
        let was_started = run.state == State::Started;
        if was_started {
            run.state = match job.as_ref().map(rollout::of_job) {
                None => State::Vanished,
                Some(Rollout::Complete) => State::Succeeded,
                Some(Rollout::Stuck(_)) => State::Failed,
                Some(Rollout::Waiting(_)) => State::Started,
            };
        }
        let state = run.state;
        self.has_changed |= recorded.as_ref() != Some(&run);
        self.current.jobs.insert(name, run);

        if let Some(write) = job.and_then(|job| next_write(manifest, &job, state)) {
            return Need::Write(write);
        }
        match state {
            State::Started => Need::Nothing(Rollout::Waiting("it has not finished".into())),
            State::Succeeded => Need::Nothing(Rollout::Complete),
            State::Failed => Need::Nothing(Rollout::Stuck("it has failed".into())),
            State::Vanished => {
                let stuck = Rollout::Stuck(
                    "it was deleted before its result was seen, and never runs twice".into(),
                );
                if was_started {
                    Need::Confirmation(Action::assert(target), stuck)
                } else {
                    Need::Nothing(stuck)
                }
            }
        }
    }
}

/// The write that resumes a recorded Job, or that gives an ended one its TTL.
fn next_write(manifest: &Manifest, job: &Object, state: State) -> Option<Action> {
    let ttl = &manifest.body["spec"][TTL];
    let mut body = with_hold(&manifest.body, false);
    match state {
        _ if job.is_deleting() => return None,
        State::Started if is_held(job) => {}
        State::Succeeded | State::Failed if !ttl.is_null() && job["spec"][TTL].is_null() => {
            body["spec"][TTL] = ttl.clone();
        }
        _ => return None,
    }
    Some(apply(&manifest.target, body).if_unchanged(job))
}

fn apply(target: &Ref, body: Value) -> Action {
    Action::apply(target, body).force().preflight()
}

fn is_held(job: &Object) -> bool {
    job.annotation(HELD) == Some("true")
}

fn held(body: &Value) -> Value {
    with_hold(body, true)
}

/// The Job without its TTL. What is not a map stays as it is, for the server to refuse.
fn with_hold(body: &Value, is_held: bool) -> Value {
    let mut body = body.clone();
    let is_map = |value: &Value| value.is_object() || value.is_null();
    if !is_map(&body["spec"]) || !is_map(&body["metadata"]["annotations"]) {
        return body;
    }
    body["metadata"]["annotations"][HELD] = is_held.to_string().into();
    body["spec"]["suspend"] = (is_held || body["spec"]["suspend"] == true).into();
    if let Some(spec) = body["spec"].as_object_mut() {
        spec.remove(TTL);
    }
    body
}
