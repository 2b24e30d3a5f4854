//! Runs each Job of a release at most once, whatever deletes it later.
//!
//! It follows the protocol in [`trimtab_conventions::jobs`], with the record in an annotation on the owner.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use trimtab_conventions::jobs::{self, End, Next, Seen, TTL};

use super::history;
use super::release::{Resource, Target};
use crate::patterns::{Problem, revision};
use crate::prelude::*;
use crate::rollout::Rollout;

const VERSION: u32 = 1;
const RECORD: &str = "trimtab.dev/jobs";
/// The type of the condition that holds the record's revision.
const RECORDED: &str = "JobsRecorded";
/// An annotation on a Job that is `true` until this pattern resumes it. A Job that someone else suspends
/// later stays suspended.
const HELD: &str = "trimtab.dev/held";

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
        cx: &Context,
        status: &Status<'_>,
        release: &Target,
    ) -> Result<Option<Self>, Problem> {
        let owner = cx.object();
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
        let mut jobs = Self {
            current,
            earlier,
            revision,
            has_changed: false,
        };
        if let Some(Ok(lost)) = cx.before_restore().as_ref().map(Record::read) {
            jobs.recall(lost);
        }
        Ok(Some(jobs))
    }

    /// Takes from the record that a restore of etcd has `lost` the Jobs that got further there.
    fn recall(&mut self, lost: Record) {
        let mut releases = lost.releases.into_iter();
        let found = releases.find(|entry| entry.release.is_same_release(&self.current.release));
        for (key, job) in found.into_iter().flat_map(|entry| entry.jobs) {
            let is_further = match self.current.jobs.get(&key) {
                Some(known) => known.state == State::Started && *known != job,
                None => true,
            };
            if is_further {
                self.current.jobs.insert(key, job);
                self.has_changed = true;
            }
        }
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

        let mut next = Next::Wait;
        if recorded.state == State::Started {
            next = jobs::next(Some(&recorded.uid), seen(cx, existing.as_ref()));
        }
        match next {
            Next::Ended(End::Succeeded) => recorded.state = State::Succeeded,
            Next::Ended(End::Failed) => recorded.state = State::Failed,
            Next::Vanished | Next::LostInRestore => recorded.state = State::Vanished,
            Next::Create | Next::Record | Next::Release | Next::Wait => {}
        }
        let state = recorded.state;
        let job = existing.filter(|job| job.uid() == recorded.uid);
        if self.current.jobs.get(&key) != Some(&recorded) {
            self.current.jobs.insert(key, recorded);
            self.has_changed = true;
        }

        match job {
            Some(job) if next == Next::Release => {
                let release = apply(target, with_hold(&resource.body, false));
                Need::Write(release.if_unchanged(&job))
            }
            Some(job) if needs_ttl(resource, &job, state) => {
                let mut body = with_hold(&resource.body, false);
                body["spec"][TTL] = resource.body["spec"][TTL].clone();
                Need::Write(apply(target, body).if_unchanged(&job))
            }
            _ if next == Next::Vanished => Need::Assert(Action::assert(target), state.rollout()),
            _ => Need::Nothing(state.rollout()),
        }
    }
}

impl State {
    fn rollout(self) -> Rollout {
        match self {
            Self::Started => Rollout::Waiting("it has not finished".into()),
            Self::Succeeded => Rollout::Complete,
            Self::Failed => Rollout::Stuck("it has failed".into()),
            Self::Vanished => Rollout::Stuck(
                "it was deleted before its result was seen, or a restore lost that; it never runs twice"
                    .into(),
            ),
        }
    }
}

fn seen<'a>(cx: &Context, job: Option<&'a Object>) -> Option<Seen<'a>> {
    job.map(|job| Seen {
        job,
        is_held: is_held(job),
        was_released: cx.is_restored(job),
    })
}

/// The first entry for a Job that the record lacks, or what the Job needs before it can have one.
fn adopt(
    cx: &Context,
    resource: &Resource,
    existing: Option<&Object>,
) -> Result<RecordedJob, Box<Need>> {
    let Resource { target, body } = resource;
    let job = match (jobs::next(None, seen(cx, existing)), existing) {
        (Next::Record, Some(job)) => job,
        (Next::Create, _) => {
            let create = apply(target, with_hold(body, true));
            return Err(Box::new(Need::Write(create)));
        }
        _ => {
            let waiting = Rollout::Waiting("it is being deleted".into());
            return Err(Box::new(Need::Nothing(waiting)));
        }
    };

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

/// A Job that a restore has taken back to before its release must stay suspended, so it gets none.
fn needs_ttl(resource: &Resource, job: &Object, state: State) -> bool {
    matches!(state, State::Succeeded | State::Failed)
        && jobs::end_of(job).is_some()
        && !job.is_deleting()
        && !resource.body["spec"][TTL].is_null()
        && job["spec"][TTL].is_null()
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
    jobs::withhold_ttl(&mut body);
    body
}
