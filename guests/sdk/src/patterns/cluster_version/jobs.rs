//! Runs each Job of a release at most once, whatever deletes it later.
//!
//! A Job is applied suspended. Its uid goes into an annotation on the owner under a precondition, and only
//! then is it resumed. So a Job that a stale read has made again never runs. Its
//! `ttlSecondsAfterFinished` is held back until its result is recorded too, for the host may be down when
//! the Job ends.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::history;
use super::release::{Resource, Target};
use crate::patterns::{Problem, revision};
use crate::prelude::*;
use crate::rollout::{self, Rollout};

const VERSION: u32 = 1;
const RECORD: &str = "trimtab.dev/jobs";
/// The type of the condition that holds the record's revision.
const RECORDED: &str = "JobsRecorded";
/// An annotation on a Job that is `true` until this pattern resumes it. A Job that someone else suspends
/// later stays suspended.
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
struct RecordedJob {
    uid: String,
    state: State,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    release: Target,
    /// By `NAMESPACE/NAME`.
    jobs: BTreeMap<String, RecordedJob>,
}

#[derive(Serialize, Deserialize)]
struct Record {
    version: u32,
    revision: u64,
    /// The newest is first.
    releases: Vec<Entry>,
}

impl Record {
    fn read(owner: &Object) -> Result<Self, Problem> {
        let Some(text) = owner.annotation(RECORD) else {
            return Ok(Self {
                version: VERSION,
                revision: 0,
                releases: Vec::new(),
            });
        };
        match serde_json::from_str::<Self>(text) {
            Ok(record) if record.version == VERSION => Ok(record),
            _ => {
                let message =
                    format!("the annotation {RECORD} cannot be read, so nothing is applied");
                Err(Problem::new("UnreadableRecord", message))
            }
        }
    }
}

/// Trusts the record as it is now. A new update has started no Job yet, so it is safe even if an edit
/// rolled the record back.
pub(super) fn accept_record(owner: &Object, status: &mut Status<'_>) {
    if status.condition(RECORDED).is_some()
        && let Ok(record) = Record::read(owner)
    {
        status.set_condition(revision::condition(RECORDED, record.revision, RECORD));
    }
}

/// The Jobs that have been started, for the current release and for earlier ones.
pub(super) struct Jobs {
    current: Entry,
    earlier: Vec<Entry>,
    revision: u64,
    has_changed: bool,
}

/// What one Job needs now.
pub(super) enum Need {
    Write(Action),
    /// The server must confirm that the Job is gone before that is recorded.
    Assert(Action, Rollout),
    Nothing(Rollout),
}

impl Jobs {
    /// None means that the release has been completed before, with all its Jobs.
    pub fn read(
        owner: &Object,
        status: &Status<'_>,
        release: &Target,
    ) -> Result<Option<Self>, Problem> {
        if history::has_completed_release(owner, release) {
            return Ok(None);
        }

        let record = Record::read(owner)?;
        let revision = record.revision;
        if Some(revision) < revision::read(status, RECORDED) {
            let message = format!(
                "an edit has taken the annotation {RECORD} back, so its Jobs might run twice; \
                 restore it, or ask for another release"
            );
            return Err(Problem::new("RecordLost", message));
        }

        let mut earlier = record.releases;
        let index = earlier
            .iter()
            .position(|entry| entry.release.is_same_release(release));
        let current = match index {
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

    /// Records what [`Self::advance`] has learnt, keeping the newest `limit` releases.
    ///
    /// The write must go before the status, which gets its revision. The Jobs' own writes follow both.
    pub fn write(self, owner: &Object, status: &mut Status<'_>, limit: usize) -> Option<Action> {
        let revision = if self.has_changed {
            self.revision + 1
        } else {
            self.revision
        };
        if revision > 0 {
            status.set_condition(revision::condition(RECORDED, revision, RECORD));
        }
        if !self.has_changed {
            return None;
        }

        let mut releases = self.earlier;
        releases.insert(0, self.current);
        releases.truncate(limit);
        let record = json!(Record {
            version: VERSION,
            revision,
            releases
        });
        Some(Action::annotate(owner, RECORD, &record.to_string()).if_unchanged(owner))
    }

    /// Brings one Job's entry in the record up to date.
    pub fn advance(&mut self, cx: &Context, resource: &Resource) -> Need {
        let target = &resource.target;
        let namespace = target.namespace.as_deref().unwrap_or_default();
        let key = format!("{namespace}/{}", target.name);
        let existing = cx.get(target);

        let mut recorded = match self.current.jobs.get(&key) {
            Some(recorded) => recorded.clone(),
            None => match adopt(cx, resource, existing.as_ref()) {
                Ok(recorded) => recorded,
                Err(need) => return *need,
            },
        };
        // A namesake is not the Job that was recorded.
        let job = existing.filter(|job| job.uid() == recorded.uid);

        let was_started = recorded.state == State::Started;
        if was_started {
            recorded.state = state_of(job.as_ref());
        }
        let state = recorded.state;
        if self.current.jobs.get(&key) != Some(&recorded) {
            self.current.jobs.insert(key, recorded);
            self.has_changed = true;
        }

        if let Some(job) = &job
            && let Some(write) = next_write(resource, job, state)
        {
            return Need::Write(write);
        }
        if was_started && state == State::Vanished {
            return Need::Assert(Action::assert(target), state.rollout());
        }
        Need::Nothing(state.rollout())
    }
}

impl State {
    fn rollout(self) -> Rollout {
        match self {
            Self::Started => Rollout::Waiting("it has not finished".into()),
            Self::Succeeded => Rollout::Complete,
            Self::Failed => Rollout::Stuck("it has failed".into()),
            Self::Vanished => Rollout::Stuck(
                "it was deleted before its result was seen, and never runs twice".into(),
            ),
        }
    }
}

fn state_of(job: Option<&Object>) -> State {
    let Some(job) = job else {
        return State::Vanished;
    };
    match rollout::of_job(job) {
        Rollout::Complete => State::Succeeded,
        Rollout::Stuck(_) => State::Failed,
        Rollout::Waiting(_) => State::Started,
    }
}

/// The first entry for a Job that the record lacks, or what the Job needs before it can have one.
fn adopt(
    cx: &Context,
    resource: &Resource,
    existing: Option<&Object>,
) -> Result<RecordedJob, Box<Need>> {
    let Resource { target, body } = resource;
    let Some(job) = existing else {
        let create = apply(target, with_hold(body, true));
        return Err(Box::new(Need::Write(create)));
    };
    if job.is_deleting() {
        let waiting = Rollout::Waiting("it is being deleted".into());
        return Err(Box::new(Need::Nothing(waiting)));
    }

    // The Job may be an earlier release's, and counts only if it is what this release asks for.
    let body = if is_held(job) {
        with_hold(body, true)
    } else {
        body.clone()
    };
    let update = apply(target, body);
    if !cx.changes(&update).is_empty() {
        return Err(Box::new(Need::Write(update)));
    }
    Ok(RecordedJob {
        uid: job.uid().into(),
        state: State::Started,
    })
}

/// The write that resumes a recorded Job, or that gives a finished one its TTL.
fn next_write(resource: &Resource, job: &Object, state: State) -> Option<Action> {
    if job.is_deleting() {
        return None;
    }
    let ttl = &resource.body["spec"][TTL];
    let has_finished = matches!(state, State::Succeeded | State::Failed);
    let needs_ttl = has_finished && !ttl.is_null() && job["spec"][TTL].is_null();
    let needs_resuming = state == State::Started && is_held(job);
    if !needs_ttl && !needs_resuming {
        return None;
    }

    let mut body = with_hold(&resource.body, false);
    if needs_ttl {
        body["spec"][TTL] = ttl.clone();
    }
    Some(apply(&resource.target, body).if_unchanged(job))
}

fn apply(target: &Ref, body: Value) -> Action {
    Action::apply(target, body).force().preflight()
}

fn is_held(job: &Object) -> bool {
    job.annotation(HELD) == Some("true")
}

/// The Job without its TTL, and suspended if `is_held`. A malformed one is left for the server to refuse.
fn with_hold(body: &Value, is_held: bool) -> Value {
    let mut body = body.clone();
    let is_map = |value: &Value| value.is_object() || value.is_null();
    if !is_map(&body["spec"]) || !is_map(&body["metadata"]["annotations"]) {
        return body;
    }

    let suspend = is_held || body["spec"]["suspend"] == true;
    body["spec"]["suspend"] = suspend.into();
    body["metadata"]["annotations"][HELD] = is_held.to_string().into();
    if let Some(spec) = body["spec"].as_object_mut() {
        spec.remove(TTL);
    }
    body
}
