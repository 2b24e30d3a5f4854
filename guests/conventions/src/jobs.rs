//! The one protocol by which a Job runs once, for the host's child Jobs and for the SDK's patterns.
//!
//! 1. A Job is made without its `ttlSecondsAfterFinished`, since the host may be down when it ends.
//! 2. Its result goes into a record on its owner, under a precondition. A Job in that record is not made again.
//! 3. Only then does it get its time to live.
//! 4. If etcd is restored under a running host, the record that the host last saw still counts.
//!
//! Work that must not even start twice is also made suspended. Its uid is recorded, and only a Job with that
//! uid is released. So one that a stale read has made again never runs.

use serde_json::Value;

use crate::object;

/// The field of a Job's spec that has it deleted.
pub const TTL: &str = "ttlSecondsAfterFinished";

/// How a Job has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    /// Its condition `Complete` is true.
    Succeeded,
    /// Its condition `Failed` is true.
    Failed,
}

/// How `job` has ended, if it has.
pub fn end_of(job: &Value) -> Option<End> {
    if object::is_condition_true(job, "Complete") {
        Some(End::Succeeded)
    } else if object::is_condition_true(job, "Failed") {
        Some(End::Failed)
    } else {
        None
    }
}

/// Takes the time to live out of a Job's manifest, and gives it.
pub fn withhold_ttl(body: &mut Value) -> Option<Value> {
    let ttl = body.get_mut("spec")?.as_object_mut()?.remove(TTL)?;
    (!ttl.is_null()).then_some(ttl)
}

/// The Job under a step's name, as it was read.
#[derive(Clone, Copy)]
pub struct Seen<'a> {
    /// The Job.
    pub job: &'a Value,
    /// Whether it has not been released. One that someone suspends later is not held.
    pub is_held: bool,
    /// Whether the host saw it released, and a restore has since taken that back.
    pub was_released: bool,
}

/// What is next for work that starts at most once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Next {
    /// Make the Job, suspended.
    Create,
    /// Record its uid.
    Record,
    /// Resume it.
    Release,
    /// Nothing, until it changes.
    Wait,
    /// Record this result.
    Ended(End),
    /// It is gone, and its result was not seen. The server must confirm that before it is recorded.
    Vanished,
    /// It has run, and a restore has lost its result.
    LostInRestore,
}

/// What is next for a step whose record has no result, and has `recorded_uid` once its Job is chosen.
pub fn next(recorded_uid: Option<&str>, seen: Option<Seen<'_>>) -> Next {
    let Some(uid) = recorded_uid else {
        return match seen {
            None => Next::Create,
            // It never ran, so another takes its place once it is gone.
            Some(seen) if object::is_deleting(seen.job) => Next::Wait,
            Some(_) => Next::Record,
        };
    };
    // A namesake is not the Job that was recorded.
    let Some(seen) = seen.filter(|seen| object::uid(seen.job) == uid) else {
        return Next::Vanished;
    };

    if let Some(end) = end_of(seen.job) {
        Next::Ended(end)
    } else if !seen.is_held || object::is_deleting(seen.job) {
        Next::Wait
    } else if seen.was_released {
        Next::LostInRestore
    } else {
        Next::Release
    }
}
