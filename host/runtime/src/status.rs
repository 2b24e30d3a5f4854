//! Works out a ReconcileModule's status.
//!
//! Each replica keeps its own entry in `replicas`, and derives the other fields from all the
//! entries. So whichever replica writes last writes the same. The status holds no counter or time
//! that moves by itself, so a quiet cluster gets no write.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde_json::json;
use trimtab_api::{
    Condition, OnRemoval, RELEASE_DELETES, ReplicaStatus, Status, StopStatus, VersionStatus,
};
use trimtab_engine::{FIRST_DELETES, FirstDecisions, ModuleStats, Spending};
use trimtab_kube::Outage;
use trimtab_model::{Guard, Key, Object, Request, Verb, text};

use crate::admission::Standing;
use crate::leftovers;
use crate::module_state::{ModuleState, Registering};
use crate::{MANAGER, deletes, first_decisions};

const RUNNING: &str = "Running";
const SUSPENDED: &str = "Suspended";
/// The reasons of `Ready=False` that pass with no one's help, or that are no fault of the module's.
const PASSING: [&str; 7] = [
    "Starting",
    // A new Service takes a while to reach its Pods.
    WEBHOOK_UNREACHABLE,
    "CannotReplace",
    "HoldingObjects",
    "Removing",
    ALL_OBJECTS_FAILING,
    HOST_STOPPED,
];
const ALL_OBJECTS_FAILING: &str = "AllObjectsFailing";
const WEBHOOK_UNREACHABLE: &str = "WebhookUnreachable";
const HOST_STOPPED: &str = "HostStopped";

const MAX_CHANGES: usize = 10;
const MAX_HELD: usize = 100;
const MAX_MESSAGE_BYTES: usize = 1200;

/// How a module's objects and watches stand just now.
#[derive(Default)]
pub struct Progress<'a> {
    pub stats: ModuleStats,
    /// A watch that the module needs, and that the server refuses.
    pub outage: Option<&'a Outage>,
    pub is_filling_caches: bool,
    /// Why it can take no object, if it is a canary that cannot.
    pub obstacle: Option<String>,
    pub versions: Vec<VersionStatus>,
    /// None until it has used its delete budget.
    pub spending: Option<Spending>,
    pub waiting_deletes: BTreeSet<Key>,
    /// None if it does not run, or its first decisions have no limit.
    pub first_decisions: Option<FirstDecisions>,
    /// Whether some of those are queued or in flight.
    pub is_deciding_first: bool,
}

/// A condition without its type and its time.
struct State {
    is_true: bool,
    reason: String,
    message: String,
}

impl State {
    fn new(is_true: bool, reason: &str, message: &str) -> Self {
        Self {
            is_true,
            reason: reason.into(),
            message: message.into(),
        }
    }
}

/// What one replica has to say about a module.
pub fn of_replica(identity: &str, module: &ModuleState, progress: &Progress<'_>) -> ReplicaStatus {
    let stats = &progress.stats;
    let readiness = readiness(module, progress);
    let missing = text::shorten(stats.missing.join("; "), MAX_MESSAGE_BYTES);
    let changes = stats.would_change.iter().take(MAX_CHANGES);
    let waiting = progress.waiting_deletes.iter().take(deletes::MAX_LISTED);
    let running = module.in_engine.as_ref();
    let reports_violations = running.is_some_and(|own| own.manifest.reports_violations);
    ReplicaStatus {
        name: identity.into(),
        observed_generation: module.generation(),
        digest: module
            .in_engine
            .as_ref()
            .map(|module| module.digest.to_string()),
        ready: readiness.is_true,
        reason: readiness.reason,
        message: readiness.message,
        registers: matches!(module.registering, Registering::Here(_)),
        objects: stats.objects,
        failing: stats.failing.len(),
        paused: stats.paused,
        would_change: stats.would_change.len(),
        violations: reports_violations.then(|| stats.violations.values().sum()),
        error: stats.failing.first().map(about_object),
        slowed: stats.slowed.first().map(about_object),
        missing: Some(missing).filter(|missing| !missing.is_empty()),
        left_behind: module
            .running
            .as_ref()
            .and_then(|own| own.left_behind.message()),
        changes: changes.map(about_object).collect(),
        versions: progress.versions.clone(),
        waiting_deletes: waiting.map(Key::to_string).collect(),
        waiting_count: progress.waiting_deletes.len(),
    }
}

fn about_object((key, message): &(Key, String)) -> String {
    text::shorten(format!("{key}: {message}"), MAX_MESSAGE_BYTES)
}

/// Whether the module runs as its spec asks.
fn readiness(module: &ModuleState, progress: &Progress<'_>) -> State {
    let stats = &progress.stats;
    if module.moves_with.is_some() {
        return State::new(false, "Starting", "it is starting under another account");
    }
    if let Some(cause) = &module.removal.obstacle {
        let cause = text::shorten(cause.clone(), MAX_MESSAGE_BYTES);
        let message = format!(
            "the host cannot finish its removal: {cause}; apply its roles again, \
             or let its objects go as they are with `trimtab held --release`"
        );
        return State::new(false, "HoldingObjects", &message);
    }
    match module.on_removal() {
        Some(OnRemoval::Hold | OnRemoval::CleanUp) if module.is_suspended() => {
            let message = "it is suspended, so it cleans up nothing for the objects in status.held; \
                set spec.suspend to false, or spec.onRemoval to release to leave them as they are";
            return State::new(false, "HoldingObjects", message);
        }
        Some(OnRemoval::Hold) => {
            let message = "objects still carry its finalizer or its mutations, and status.held names them; \
                one that is paused waits for the end of its pause; \
                the condition Degraded tells of a mutation that cannot be undone; \
                set spec.onRemoval to cleanUp to have it clean up after a finalizer, \
                or to release to leave the objects as they are";
            return State::new(false, "HoldingObjects", message);
        }
        Some(OnRemoval::CleanUp | OnRemoval::Release) => {
            let message =
                "its finalizer and its mutations are being taken off the objects in status.held";
            return State::new(false, "Removing", message);
        }
        None => {}
    }
    if module.is_suspended() {
        return State::new(true, SUSPENDED, "it is suspended");
    }
    if let Some(failure) = module.failure() {
        let message = match &module.running {
            Some(old) => format!("{}; {} keeps running", failure.message, old.loaded.digest),
            None => failure.message.clone(),
        };
        return State::new(false, failure.reason, &message);
    }
    if let Some(lack) = &module.lack {
        return State::new(false, "MissingRights", &lack.message);
    }
    if let Some(cause) = &module.stopped {
        let message = format!("it has handed its objects back, since {cause}");
        return State::new(false, "CanaryStopped", &message);
    }
    if let Some(obstacle) = &progress.obstacle {
        return State::new(false, "CannotReplace", obstacle);
    }
    if let Some(outage) = progress.outage {
        let message = format!("cannot watch {}: {}", outage.watch, outage.cause);
        return State::new(false, "CannotList", &message);
    }
    let shortened = |cause: &str| text::shorten(cause.into(), MAX_MESSAGE_BYTES);
    let mut note = None;
    match &module.registering {
        Registering::Here(Some(Standing::Unreachable(cause))) => {
            return State::new(false, WEBHOOK_UNREACHABLE, &shortened(cause));
        }
        Registering::Here(Some(Standing::Failed(cause))) => {
            return State::new(false, "AdmissionFailed", &shortened(cause));
        }
        Registering::Here(Some(Standing::Enforced(own))) => note.clone_from(own),
        Registering::Here(None) | Registering::Nowhere => {
            return State::new(false, "Starting", "the server does not enforce it yet");
        }
        Registering::Nothing | Registering::Elsewhere => {}
    }
    match &module.running {
        Some(running) if stats.filled && running.module.is_shadow() => {
            State::new(true, "Shadowing", "it decides, and writes nothing")
        }
        Some(running) if stats.filled => {
            let mut sentences = running.warnings();
            sentences.insert(0, "it is running".into());
            sentences.extend(note);
            let message = text::shorten(sentences.join("; "), MAX_MESSAGE_BYTES);
            State::new(true, RUNNING, &message)
        }
        _ => State::new(false, "Starting", "its caches are being filled"),
    }
}

/// The status that follows `old`, given this replica's entry and those of the other live replicas.
pub fn next(
    old: &Status,
    own: ReplicaStatus,
    peers: Vec<ReplicaStatus>,
    module: &ModuleState,
    progress: &Progress<'_>,
    shards: (BTreeSet<usize>, usize),
    now: Timestamp,
) -> Status {
    let mut replicas = peers;
    replicas.push(own);
    replicas.sort_by(|a, b| a.name.cmp(&b.name));

    let mut old = old.clone();
    if let Some(running) = &module.running {
        // A module that is suspended or stopped has come no further.
        let state = progress.first_decisions.unwrap_or(FirstDecisions::UnderWay);
        let record = old.first_decisions.take();
        let version = running.module.spec_version.as_ref();
        old.first_decisions =
            version.map(|version| first_decisions::next(record.as_ref(), version, state, shards));
        let is_at_rest = version.is_some() && progress.first_decisions.is_none();
        if deletes::are_recorded_for(running, &old) && !is_at_rest {
            old.deletes = progress
                .spending
                .map(|spending| deletes::status(spending, &replicas));
        }
    }
    let mut status = sum_up(&old, replicas, now);
    status.stopped = module.stopped.clone().map(|message| StopStatus {
        generation: module.generation(),
        message,
    });
    if let Some(held) = &module.removal.held {
        status.held = held.iter().take(MAX_HELD).map(Key::to_string).collect();
        status.held_count = Some(held.len());
    }
    if let Some(spec) = &module.moves_with {
        status.running_spec = spec.clone();
    } else if let Some(failure) = module.failure() {
        status.last_error = Some(failure.message.clone());
    } else if let Some(running) = &module.running {
        status.running_spec = running.spec.clone();
        // In shadow mode or in a removal, objects may still carry the finalizers of the old record.
        if !running.module.is_shadow() && module.on_removal().is_none() {
            status.finalizer = running.finalizers().map(|names| names.to_status());
            let former = running.left_behind.mutations.as_ref();
            status.former_mutations = former.map(|record| record.to_status());
            status.child_kinds = leftovers::places_to_status(&running.child_places);
        }
    }
    status
}

/// The status of a module that no host is to run. Every replica writes the same.
pub fn refused(
    old: &Status,
    generation: i64,
    reason: &str,
    message: &str,
    now: Timestamp,
) -> Status {
    let ready = State::new(false, reason, message);
    let degraded = degradation(&[], &Status::default());
    Status {
        observed_generation: generation,
        digest: None,
        conditions: conditions(ready, degraded, generation, old, now),
        objects: 0,
        failing: 0,
        replicas: Vec::new(),
        ..old.clone()
    }
}

/// The write that gives `resource` this status.
pub fn replace(resource: &Object, status: &Status) -> Request {
    let patch = Verb::JsonPatch(json!([{"op": "add", "path": "/status", "value": status}]));
    let mut request = Request::new(MANAGER, resource.key().clone(), patch);
    request.status = true;
    // If another replica writes first, this fails, and the next report starts from that status.
    request.guard = Guard::unchanged(resource);
    request
}

/// The status that follows `old` once only these replicas run.
pub fn with_only(old: &Status, peers: &BTreeSet<String>, now: Timestamp) -> Status {
    let mut replicas = old.replicas.clone();
    replicas.retain(|replica| peers.contains(&replica.name));
    if replicas.len() == old.replicas.len() {
        return old.clone();
    }
    if !replicas.is_empty() {
        return sum_up(old, replicas, now);
    }

    let mut status = Status {
        replicas,
        ..old.clone()
    };
    // That it is suspended, or cannot be loaded, holds with no host too.
    let holds = |own: &Condition| own.reason == SUSPENDED || own.type_ == "Stalled";
    if !old.conditions.iter().any(holds) {
        let ready = State::new(false, HOST_STOPPED, "its last host has stopped");
        let degraded = degradation(&old.replicas, old);
        status.conditions = conditions(ready, degraded, old.observed_generation, old, now);
    }
    status
}

/// `Ready` and `Degraded`. Beside `Ready=False` comes one of the two conditions that kstatus reads.
fn conditions(
    ready: State,
    degraded: State,
    generation: i64,
    old: &Status,
    now: Timestamp,
) -> Vec<Condition> {
    let is_ready = ready.is_true;
    let abnormal = State::new(true, &ready.reason, &ready.message);
    let mut conditions = vec![
        condition("Ready", ready, generation, old, now),
        condition("Degraded", degraded, generation, old, now),
    ];
    if !is_ready {
        let is_passing = PASSING.contains(&abnormal.reason.as_str());
        let kind = if is_passing { "Reconciling" } else { "Stalled" };
        conditions.push(condition(kind, abnormal, generation, old, now));
    }
    conditions
}

/// Derives from the replicas' entries all that can be. The other fields stay as they were.
fn sum_up(old: &Status, replicas: Vec<ReplicaStatus>, now: Timestamp) -> Status {
    // The module is only as far on as the replica that is furthest behind.
    let slowest = replicas
        .iter()
        .min_by_key(|replica| (replica.observed_generation, replica.ready))
        .cloned()
        .unwrap_or_default();
    let generation = slowest.observed_generation;
    let objects: usize = replicas.iter().map(|replica| replica.objects).sum();
    let failing: usize = replicas.iter().map(|replica| replica.failing).sum();
    let degraded = degradation(&replicas, old);
    // One object that fails says more about that object than about the module.
    let fails_all = objects > 1 && failing == objects && degraded.reason == "ObjectsFailing";
    let ready = if fails_all && slowest.reason == RUNNING {
        State::new(false, ALL_OBJECTS_FAILING, &degraded.message)
    } else {
        State::new(slowest.ready, &slowest.reason, &slowest.message)
    };
    let conditions = conditions(ready, degraded, generation, old, now);

    let error = replicas.iter().find_map(|replica| replica.error.clone());
    let changes = replicas.iter().flat_map(|replica| &replica.changes);
    let violations = replicas.iter().filter_map(|replica| replica.violations);
    Status {
        observed_generation: generation,
        digest: slowest.digest,
        conditions,
        objects,
        failing,
        paused: replicas.iter().map(|replica| replica.paused).sum(),
        would_change: replicas.iter().map(|replica| replica.would_change).sum(),
        violations: violations.reduce(|a, b| a + b),
        last_error: error.or_else(|| old.last_error.clone()),
        changes: changes.take(MAX_CHANGES).cloned().collect(),
        versions: sum_up_versions(&replicas),
        replicas,
        ..old.clone()
    }
}

fn sum_up_versions(replicas: &[ReplicaStatus]) -> Vec<VersionStatus> {
    let mut sums: Vec<VersionStatus> = Vec::new();
    for version in replicas.iter().flat_map(|replica| &replica.versions) {
        match sums.iter_mut().find(|sum| sum.module == version.module) {
            Some(sum) => {
                sum.objects += version.objects;
                sum.failing += version.failing;
            }
            None => sums.push(version.clone()),
        }
    }
    sums
}

fn degradation(replicas: &[ReplicaStatus], status: &Status) -> State {
    let deletes = status.deletes.as_ref();
    if let Some(time) = deletes.and_then(|deletes| deletes.exceeded_at.as_ref()) {
        let cause = match status.first_decisions {
            None => "it is past its deleteBudget".into(),
            Some(_) => format!(
                "with no deleteBudget, a new spec may delete {FIRST_DELETES} objects, and no Namespace, \
                 CustomResourceDefinition, PersistentVolumeClaim or Secret with a generated value"
            ),
        };
        let message = format!(
            "{cause}; status.deletes.waiting lists what it would delete; \
             to release those, annotate it with {RELEASE_DELETES}={time}"
        );
        return State::new(true, "DeletesWaiting", &message);
    }
    if let Some(error) = replicas.iter().find_map(|replica| replica.error.as_ref()) {
        return State::new(true, "ObjectsFailing", error);
    }
    if let Some(slowed) = replicas.iter().find_map(|replica| replica.slowed.as_ref()) {
        return State::new(true, "Rewriting", slowed);
    }
    if let Some(missing) = replicas.iter().find_map(|replica| replica.missing.as_ref()) {
        return State::new(true, "ObjectsMissing", missing);
    }
    if let Some(left) = replicas
        .iter()
        .find_map(|replica| replica.left_behind.as_ref())
    {
        return State::new(true, "LeftBehind", left);
    }
    State::new(false, "AsExpected", "no object is failing")
}

/// A condition, which keeps its `lastTransitionTime` from `old` unless its status has changed.
fn condition(
    type_: &str,
    state: State,
    generation: i64,
    old: &Status,
    now: Timestamp,
) -> Condition {
    let status = if state.is_true { "True" } else { "False" };
    let unchanged = old
        .conditions
        .iter()
        .find(|condition| condition.type_ == type_ && condition.status == status);
    let last_transition_time = match unchanged {
        Some(condition) => condition.last_transition_time.clone(),
        None => format!("{now:.0}"),
    };
    Condition {
        type_: type_.into(),
        status: status.into(),
        reason: state.reason,
        message: state.message,
        observed_generation: generation,
        last_transition_time,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn replica(name: &str, generation: i64, objects: usize) -> ReplicaStatus {
        ReplicaStatus {
            name: name.into(),
            observed_generation: generation,
            digest: Some(format!("sha256:{generation}")),
            ready: true,
            reason: "Running".into(),
            objects,
            ..ReplicaStatus::default()
        }
    }

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    #[test]
    fn the_replica_that_is_furthest_behind_speaks_for_the_module() {
        let replicas = vec![replica("a", 3, 5), replica("b", 2, 7)];
        let status = sum_up(&Status::default(), replicas, at(0));
        assert_eq!(status.observed_generation, 2);
        assert_eq!(status.digest.as_deref(), Some("sha256:2"));
        assert_eq!(status.objects, 12);
    }

    #[test]
    fn time_alone_changes_no_status() {
        let first = sum_up(&Status::default(), vec![replica("a", 1, 1)], at(0));
        assert_eq!(sum_up(&first, vec![replica("a", 1, 1)], at(600)), first);
    }

    #[test]
    fn the_last_error_outlives_the_failure() {
        let mut failing = replica("a", 1, 1);
        failing.error = Some("ConfigMap a/b: refused".into());
        let during = sum_up(&Status::default(), vec![failing], at(0));
        assert_eq!(during.conditions[1].reason, "ObjectsFailing");

        let after = sum_up(&during, vec![replica("a", 1, 1)], at(60));
        assert_eq!(after.conditions[1].status, "False");
        assert_eq!(
            after.conditions[1].last_transition_time,
            "1970-01-01T00:01:00Z"
        );
        assert_eq!(after.last_error.as_deref(), Some("ConfigMap a/b: refused"));
    }
}
