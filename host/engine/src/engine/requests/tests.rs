//! The requests that the engine spares the server.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde_json::json;
use trimtab_model::schema::Catalog;
use trimtab_model::{Kind, Object, Reader, Refusal, RefusalKind, Reply, Request, Verb};

use crate::{
    Access, Action, Engine, Fault, Input, Limits, Logic, Manifest, Module, Operation, Permission,
    Plan, Query, Scope, Settings, View, WatchEvent,
};

const NOW: Timestamp = Timestamp::UNIX_EPOCH;
/// The numbers of the watches.
const OWNERS: usize = 0;
const SECRETS: usize = 1;

/// Reads the Secrets beside a ConfigMap. If there is none, it makes two.
struct WantsSecrets;

impl Logic for WantsSecrets {
    fn reconcile(&self, input: &Input, mut view: View) -> (Result<Plan, Fault>, View) {
        let owner = input.object.key();
        let secrets = view.list(Query::within(kind("Secret"), &owner.namespace));
        let mut plan = Plan::default();
        if secrets.unwrap().is_empty() {
            for suffix in ["a", "b"] {
                let key = kind("Secret").key(&owner.namespace, &format!("{}{suffix}", owner.name));
                let create = Operation::Write {
                    verb: Verb::Create(json!({})),
                    status: false,
                };
                let mut action = Action::new(key, create);
                action.independent = true;
                plan.actions.push(action);
            }
        }
        (Ok(plan), view)
    }
}

fn kind(name: &str) -> Kind {
    Kind::new("v1", name)
}

/// `path` is `NAMESPACE/NAME`.
fn object(kind_name: &str, path: &str, version: u64, is_whole: bool) -> Object {
    let (namespace, name) = path.split_once('/').unwrap();
    let metadata = json!({"namespace": namespace, "name": name, "uid": path, "resourceVersion": version.to_string()});
    let text = json!({"metadata": metadata}).to_string();
    let reader = Reader::new(kind(kind_name));
    reader.read_if(&text, |_| is_whole).unwrap()
}

/// An engine that has `plans` places, ten owners in the namespace `a`, and of `secrets` only their metadata.
fn engine(plans: usize, secrets: &[&str]) -> Engine {
    let access = |name| Access {
        scope: Scope::all(kind(name)),
        writes: BTreeSet::from([Permission::Create]),
    };
    let manifest = Manifest {
        reconciles: vec![access("ConfigMap")],
        access: vec![access("Secret")],
        ..Manifest::default()
    };
    let module = Module::new("m", Arc::new(WantsSecrets), manifest, Limits::default());
    let settings = Settings {
        decisions: plans,
        plans,
        seed: 0,
        entropy: [0; 32],
        brake: true,
        fair: true,
    };

    let mut engine = Engine::new(vec![Arc::new(module)], Catalog::default(), settings);
    let owners = (0..10).map(|index| object("ConfigMap", &format!("a/o{index}"), 1, true));
    let secrets = secrets.iter().map(|path| object("Secret", path, 1, false));
    engine.handle_event(OWNERS, WatchEvent::Listed(owners.collect(), Some(1)));
    engine.handle_event(SECRETS, WatchEvent::Listed(secrets.collect(), Some(1)));
    engine
}

fn decide_all(engine: &mut Engine, now: Timestamp) {
    while let Some(job) = engine.poll_job(now) {
        engine.handle_decision(job.run(), now);
    }
}

/// Works until nothing is due, and gives the targets of the requests.
fn serve(engine: &mut Engine, now: Timestamp, answer: impl Fn(&Request) -> Reply) -> Vec<String> {
    let mut targets = Vec::new();
    decide_all(engine, now);
    while let Some((id, request)) = engine.poll_request() {
        targets.push(path_of(&request));
        engine.handle_reply(id, answer(&request), now);
        decide_all(engine, now);
    }
    targets
}

fn path_of(request: &Request) -> String {
    format!("{}/{}", request.target.namespace, request.target.name)
}

fn whole_secret(request: &Request) -> Reply {
    Ok(Some(object("Secret", &path_of(request), 1, true)))
}

fn terminating(_: &Request) -> Reply {
    Err(Refusal {
        is_namespace_terminating: true,
        ..RefusalKind::Forbidden.because("no")
    })
}

#[test]
fn an_object_is_fetched_once_however_many_decisions_want_it() {
    let mut engine = engine(4, &["a/x", "a/y"]);
    let late = engine.poll_job(NOW).unwrap().run();
    assert_eq!(serve(&mut engine, NOW, whole_secret), ["a/x", "a/y"]);

    engine.handle_decision(late, NOW);
    assert!(serve(&mut engine, NOW, whole_secret).is_empty());
    let reports = Vec::from_iter(std::iter::from_fn(|| engine.poll_report()));
    assert_eq!(reports.len(), 10);
    assert!(reports.iter().all(|report| report.problem().is_none()));
}

#[test]
fn a_fetch_that_hangs_holds_no_place_and_its_failure_reaches_all_who_wait() {
    let mut engine = engine(4, &["a/x"]);
    decide_all(&mut engine, NOW);
    let (id, _) = engine.poll_request().unwrap();
    engine.handle_stall(&id);
    decide_all(&mut engine, NOW);
    assert_eq!(engine.in_flight(), 10);
    assert!(engine.poll_request().is_none());

    engine.handle_reply(id, Err(RefusalKind::Unavailable.because("no")), NOW);
    assert_eq!(engine.failing_objects().count(), 10);
}

#[test]
fn a_fetch_of_an_earlier_version_is_not_waited_for() {
    let mut engine = engine(2, &["a/x"]);
    let first = engine.poll_job(NOW).unwrap().run();
    engine.handle_decision(first, NOW);
    let newer = object("Secret", "a/x", 2, false);
    engine.handle_event(SECRETS, WatchEvent::Changed(newer));
    decide_all(&mut engine, NOW);
    assert_eq!(std::iter::from_fn(|| engine.poll_request()).count(), 2);
}

#[test]
fn one_refusal_stops_the_writes_in_a_terminating_namespace_for_a_while() {
    let mut engine = engine(1, &[]);
    assert_eq!(serve(&mut engine, NOW, terminating), ["a/o0a"]);
    assert_eq!(engine.failing_objects().count(), 1);

    let later = |seconds| NOW + SignedDuration::from_secs(seconds);
    assert!(serve(&mut engine, later(9), terminating).is_empty());
    assert_eq!(serve(&mut engine, later(10), terminating).len(), 1);
}

#[test]
fn a_terminating_namespace_holds_up_no_clean_up_and_no_namesake() {
    let mut engine = engine(1, &[]);
    let owner = object("ConfigMap", "a/o1", 2, true);
    let mut module = Module::clone(engine.module("m").unwrap());
    module.manifest.finalizer = Some("x.dev/y".into());
    engine.set_modules(vec![Arc::new(module)], Catalog::default());
    serve(&mut engine, NOW, terminating);

    let mut deleting = owner.value();
    deleting["metadata"]["deletionTimestamp"] = NOW.to_string().into();
    deleting["metadata"]["finalizers"] = json!(["x.dev/y"]);
    let deleting = Object::new("", deleting).unwrap();
    engine.handle_event(OWNERS, WatchEvent::Changed(deleting));
    let job = engine.poll_job(NOW).unwrap();
    assert_eq!(job.input().object.key(), owner.key());
    engine.handle_decision(job.run(), NOW);

    let new = object("ConfigMap", "a/new", 3, true);
    engine.handle_event(OWNERS, WatchEvent::Changed(new));
    assert_eq!(serve(&mut engine, NOW, terminating), ["a/newa"]);
}
