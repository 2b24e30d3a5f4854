//! The engine's rules, with logic in plain Rust and each step under the test's control.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};
use trimtab_engine::{
    Access, Action, Engine, FailureCause, Fault, Input, Limits, Logic, Manifest, Module, Operation,
    Permission, Plan, Query, Report, Scope, Settings, View, WatchEvent,
};
use trimtab_model::schema::Catalog;
use trimtab_model::{Key, Kind, Object, Propagation, Request, Verb, write};

use crate::{Cluster, Happening, Simulation, Workloads, start};

const NOW: Timestamp = Timestamp::UNIX_EPOCH;

struct Native<F>(F);

impl<F: Fn(&Input, &mut View) -> Vec<Action> + Send + Sync> Logic for Native<F> {
    fn reconcile(&self, input: &Input, mut view: View) -> (Result<Plan, Fault>, View) {
        (
            Ok(Plan {
                actions: self.0(input, &mut view),
                ..Plan::default()
            }),
            view,
        )
    }
}

fn widget(name: &str) -> Key {
    Kind::new("test.dev/v1", "Widget").key("default", name)
}

fn map(name: &str) -> Key {
    Kind::new("v1", "ConfigMap").key("default", name)
}

/// A module that reconciles Widgets and may do anything to them and to ConfigMaps.
fn module(
    logic: impl Fn(&Input, &mut View) -> Vec<Action> + Send + Sync + 'static,
) -> Vec<Arc<Module>> {
    use Permission::{Apply, Create, Delete, Patch, Status};
    let access = |key: Key| {
        vec![Access {
            scope: Scope::all(key.kind),
            writes: [Create, Apply, Patch, Delete, Status].into(),
        }]
    };
    let manifest = Manifest {
        reconciles: access(widget("")),
        access: access(map("")),
        ..Manifest::default()
    };
    vec![Arc::new(Module::new(
        "m",
        Arc::new(Native(logic)),
        manifest,
        Limits::default(),
    ))]
}

fn cluster(keys: &[Key]) -> Cluster {
    Cluster::new(
        Catalog::default(),
        keys.iter().map(|key| (key.clone(), write::identity(key))),
        NOW,
    )
}

fn apply(key: Key, body: Value) -> Action {
    Action::new(
        key,
        Operation::Write {
            verb: Verb::Apply { body, force: false },
            status: false,
        },
    )
}

fn set_status(key: Key, status: Value) -> Action {
    Action::new(
        key,
        Operation::Write {
            verb: Verb::MergePatch(json!({"status": status})),
            status: true,
        },
    )
}

/// A write that the schema refuses.
fn refused(name: &str) -> Action {
    apply(map(name), json!({"data": {"a": 1}}))
}

fn by_user(key: Key, verb: Verb) -> Request {
    Request::new("user", key, verb)
}

fn create(key: Key, mut body: Value) -> Request {
    let identity = write::identity(&key);
    for field in ["apiVersion", "kind"] {
        body[field] = identity[field].clone();
    }
    for (field, value) in identity["metadata"].as_object().unwrap() {
        body["metadata"][field] = value.clone();
    }
    by_user(key, Verb::Create(body))
}

fn value(cluster: &Cluster, key: Key) -> Value {
    cluster
        .objects()
        .get(&key)
        .map(Object::value)
        .unwrap_or_default()
}

/// One decision and its plan. No watch event arrives, so the engine's caches go stale.
fn turn(engine: &mut Engine, cluster: &mut Cluster) -> Report {
    let job = engine.poll_job(NOW).expect("a decision is due");
    engine.handle_decision(job.run(), NOW);
    while let Some((id, request)) = engine.poll_request() {
        engine.handle_reply(id, cluster.handle(&request), NOW);
    }
    engine.poll_report().expect("the plan has ended")
}

/// Runs until quiet, and gives each decision with its time.
fn settle(simulation: &mut Simulation, horizon: Duration) -> Vec<(Timestamp, Report)> {
    let mut reports = Vec::new();
    simulation.run(NOW + horizon, 100, |now, happenings| {
        let decided = |happening| {
            if let Happening::Decided(report) = happening {
                Some((now, report))
            } else {
                None
            }
        };
        reports.extend(happenings.into_iter().filter_map(decided));
    });
    reports
}

#[test]
fn a_plan_stops_at_its_first_failure_and_independent_actions_all_get_their_try() {
    let written = |independent: bool| {
        let mut cluster = cluster(&[widget("w")]);
        let plan = move |_: &Input, _: &mut View| {
            let pair = [refused("a"), apply(map("b"), json!({}))].map(|action| Action {
                independent,
                ..action
            });
            Vec::from_iter(
                pair.into_iter()
                    .chain([set_status(widget("w"), json!({"done": true}))]),
            )
        };
        turn(&mut start(&cluster, module(plan), 0), &mut cluster);
        (
            value(&cluster, map("b")).is_object(),
            value(&cluster, widget("w"))["status"].is_object(),
        )
    };
    assert_eq!(
        [written(false), written(true)],
        [(false, false), (true, false)]
    );
}

#[test]
fn a_stale_write_neither_resurrects_nor_lands_on_a_namesake() {
    let delete = by_user(map("a"), Verb::Delete(Propagation::Background));
    let namesake = create(map("a"), json!({}));
    for (read, meanwhile) in [
        (vec![widget("w"), map("a")], vec![delete.clone()]),
        (vec![widget("w"), map("a")], vec![delete, namesake.clone()]),
        (vec![widget("w")], vec![namesake]),
    ] {
        let mut cluster = cluster(&read);
        let mut engine = start(
            &cluster,
            module(|_, _| vec![apply(map("a"), json!({"data": {"k": "v"}}))]),
            0,
        );
        meanwhile
            .iter()
            .for_each(|request| drop(cluster.handle(request).unwrap()));
        let before = value(&cluster, map("a"));
        assert!(turn(&mut engine, &mut cluster).is_stale());
        assert_eq!(value(&cluster, map("a")), before);
        // It decides again at once, from what the server said.
        assert_eq!(turn(&mut engine, &mut cluster).problem(), None);
    }
}

#[test]
fn a_status_write_follows_the_plans_own_write_and_no_other() {
    let done = |edited: bool| {
        let mut cluster = cluster(&[widget("w")]);
        let plan = |_: &Input, _: &mut View| {
            vec![
                apply(widget("w"), json!({"spec": {"a": 1}})),
                set_status(widget("w"), json!({"done": true})),
            ]
        };
        let mut engine = start(&cluster, module(plan), 0);
        if edited {
            cluster
                .handle(&by_user(
                    widget("w"),
                    Verb::MergePatch(json!({"spec": {"b": 2}})),
                ))
                .unwrap();
        }
        turn(&mut engine, &mut cluster);
        value(&cluster, widget("w"))["status"]["done"] == true
    };
    assert_eq!([done(false), done(true)], [true, false]);
}

#[test]
fn a_module_reads_its_own_writes_before_any_watch_tells_of_them() {
    let mut cluster = cluster(&[widget("w")]);
    let plan = |_: &Input, view: &mut View| match view.get(&map("a")).unwrap() {
        None => vec![apply(map("a"), json!({}))],
        Some(_) => vec![],
    };
    let mut engine = start(&cluster, module(plan), 0);
    assert_eq!(
        [(); 2].map(|()| turn(&mut engine, &mut cluster).outcomes.len()),
        [1, 0]
    );
    assert!(engine.is_idle());
}

#[test]
fn nothing_is_decided_before_every_cache_is_filled() {
    let cluster = cluster(&[widget("w")]);
    let mut engine = Engine::new(
        module(|_, _| vec![]),
        Catalog::default(),
        Settings {
            decisions: 1,
            plans: 1,
            seed: 0,
            entropy: [0; 32],
            brake: false,
            fair: false,
        },
    );
    let place = |key: Key| {
        engine
            .watches()
            .find(|(_, watch)| watch.kind == key.kind)
            .unwrap()
            .0
    };
    let (widgets, maps) = (place(widget("")), place(map("")));
    engine.handle_event(
        widgets,
        WatchEvent::Listed(cluster.objects().iter().cloned().collect(), Some(2)),
    );
    assert!(engine.poll_job(NOW).is_none() && !engine.is_idle());
    engine.handle_event(maps, WatchEvent::Listed(Vec::new(), Some(2)));
    assert!(engine.poll_job(NOW).is_some());
}

#[test]
fn what_a_decision_read_wakes_it_and_events_coalesce() {
    let plan = |_: &Input, view: &mut View| {
        view.get(&map("missed")).unwrap();
        view.list(Query {
            selector: "on".parse().unwrap(),
            ..Query::within(map("").kind, "")
        })
        .unwrap();
        vec![]
    };
    let mut simulation = Simulation::new(
        cluster(&[widget("w")]),
        module(plan),
        Workloads::default(),
        0,
    );
    let mut decisions = |made: &[(&str, Value)]| {
        for (name, labels) in made {
            simulation
                .request(&create(map(name), json!({"metadata": {"labels": labels}})))
                .unwrap();
        }
        settle(&mut simulation, Duration::ZERO).len()
    };
    assert_eq!(decisions(&[]), 1);
    assert_eq!(decisions(&[("other", json!({}))]), 0);
    assert_eq!(decisions(&[("missed", json!({}))]), 1);
    assert_eq!(
        decisions(&[("a", json!({"on": "1"})), ("b", json!({"on": "1"}))]),
        1
    );
}

#[test]
fn a_failing_object_backs_off_alone_and_is_told_why() {
    let plan = |input: &Input, _: &mut View| {
        Vec::from_iter((&*input.object.key().name == "bad").then(|| refused("a")))
    };
    let mut simulation = Simulation::new(
        cluster(&[widget("bad"), widget("good")]),
        module(plan),
        Workloads::default(),
        0,
    );
    let (bad, good): (Vec<_>, Vec<_>) = settle(&mut simulation, Duration::from_secs(3600))
        .into_iter()
        .partition(|(_, report)| report.problem().is_some());
    assert_eq!((good.len(), good[0].0), (1, NOW));
    assert_eq!(
        bad[1].1.decision.input.failures[0].cause,
        FailureCause::Refused
    );
    let waits = Vec::from_iter(
        bad.windows(2)
            .map(|pair| pair[1].0.duration_since(pair[0].0).as_millis()),
    );
    for (index, wait) in waits.iter().enumerate() {
        let full = (100 << index).min(300_000);
        assert!((full * 3 / 4..=full).contains(wait), "{waits:?}");
    }
    assert_ne!(waits[13], waits[14], "there is jitter");
}

#[test]
fn an_unforced_conflict_is_reported_and_takes_nothing() {
    let mut cluster = cluster(&[widget("w")]);
    cluster
        .handle(&create(map("a"), json!({"data": {"k": "theirs"}})))
        .unwrap();
    let mut engine = start(
        &cluster,
        module(|_, _| vec![apply(map("a"), json!({"data": {"k": "ours"}}))]),
        0,
    );
    let report = turn(&mut engine, &mut cluster);
    assert_eq!(
        report.failures().next().unwrap().cause,
        FailureCause::Conflict
    );
    assert!(report.retry_in.is_some());
    assert_eq!(value(&cluster, map("a"))["data"]["k"], "theirs");
}

#[test]
fn dependents_go_with_their_owner_unless_orphaned() {
    for (propagation, kept) in [
        (Propagation::Background, false),
        (Propagation::Foreground, false),
        (Propagation::Orphan, true),
    ] {
        let mut simulation =
            Simulation::new(cluster(&[widget("w")]), Vec::new(), Workloads::default(), 0);
        let owned = |uid: &Value| json!({"metadata": {"ownerReferences": [{"uid": uid}]}});
        let uid = value(simulation.cluster(), widget("w"))["metadata"]["uid"].clone();
        simulation
            .request(&create(map("child"), owned(&uid)))
            .unwrap();
        simulation
            .request(&create(
                map("stranger"),
                owned(&json!("never in the input")),
            ))
            .unwrap();
        simulation
            .request(&by_user(widget("w"), Verb::Delete(propagation)))
            .unwrap();
        settle(&mut simulation, Duration::ZERO);
        let exists = [widget("w"), map("child"), map("stranger")]
            .map(|key| value(simulation.cluster(), key).is_object());
        assert_eq!(exists, [false, kept, true], "{propagation:?}");
    }
}

#[test]
fn a_reference_cannot_lead_into_another_namespace() {
    let mut simulation =
        Simulation::new(cluster(&[widget("w")]), Vec::new(), Workloads::default(), 0);
    let uid = value(simulation.cluster(), widget("w"))["metadata"]["uid"].clone();
    let owner = json!({"apiVersion": "test.dev/v1", "kind": "Widget", "name": "w", "uid": uid});
    let elsewhere = Kind::new("v1", "ConfigMap").key("other", "child");
    let cluster_scoped = Kind::new("rbac.authorization.k8s.io/v1", "ClusterRole").key("", "child");
    let dependents = [map("child"), elsewhere, cluster_scoped];
    for key in &dependents {
        let body = json!({"metadata": {"ownerReferences": [owner]}});
        simulation.request(&create(key.clone(), body)).unwrap();
    }
    let exist = |simulation: &mut Simulation| {
        settle(simulation, Duration::ZERO);
        let objects = simulation.cluster().objects();
        dependents.each_ref().map(|key| objects.get(key).is_some())
    };
    assert_eq!(exist(&mut simulation), [true, false, true]);

    let delete = by_user(widget("w"), Verb::Delete(Propagation::Foreground));
    simulation.request(&delete).unwrap();
    assert_eq!(exist(&mut simulation), [false, false, true]);
    assert!(value(simulation.cluster(), widget("w")).is_null());
}

#[test]
fn a_default_keeps_no_struct_alive_in_an_object_that_a_request_created() {
    let key = Kind::new("apps/v1", "DaemonSet").key("default", "a");
    let mut cluster = Cluster::new(Catalog::default(), Vec::new(), NOW);
    let mut apply = |strategy: Value| {
        let labels = json!({"app": "a"});
        let pod = json!({"containers": [{"name": "c", "image": "i"}]});
        let mut body = write::identity(&key);
        body["spec"] = json!({"selector": {"matchLabels": labels}, "updateStrategy": strategy,
            "template": {"metadata": {"labels": labels}, "spec": pod}});
        let request = Request::new("m", key.clone(), Verb::Apply { body, force: false });
        cluster.handle(&request).unwrap().unwrap().value()["spec"]["updateStrategy"].take()
    };
    let rolling = apply(json!({"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": 2}}));
    assert_eq!(rolling["rollingUpdate"]["maxSurge"], 0);
    let on_delete = json!({"type": "OnDelete"});
    assert_eq!(apply(on_delete.clone()), on_delete);
}
