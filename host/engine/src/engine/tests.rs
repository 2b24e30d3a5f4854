//! The brake and the share, through a whole engine on a virtual clock.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::json;
use trimtab_model::schema::Catalog;
use trimtab_model::{Key, Kind, Object, Request, Verb, write};

use super::Engine;
use crate::cache::WatchEvent;
use crate::decision::{Fault, Input, Limits, Logic, Module, View};
use crate::manifest::{Access, Manifest, Permission, Scope};
use crate::plan::{Action, Operation, Plan};
use crate::report::Report;
use crate::settings::Settings;
use crate::snapshot::Snapshot;

const SETTINGS: Settings = Settings {
    decisions: 1,
    plans: 1,
    seed: 0,
    entropy: [0; 32],
    brake: true,
    fair: true,
};

/// Gives the value that a module keeps in `data.value`.
type WantedValue = fn(&Object) -> String;

/// Never settles: each write changes the resourceVersion.
const OWN_VERSION: WantedValue = |object| object.resource_version().into();
const CONSTANT: WantedValue = |_| "mine".into();
const COPY_OF_INPUT: WantedValue = |object| object.value()["data"]["input"].to_string();

struct KeepValue(WantedValue);

impl Logic for KeepValue {
    fn reconcile(&self, input: &Input, view: View) -> (Result<Plan, Fault>, View) {
        let verb = Verb::Apply {
            body: json!({"data": {"value": self.0(&input.object)}}),
            force: true,
        };
        let operation = Operation::Write {
            verb,
            status: false,
        };
        let action = Action {
            is_final: input.object.value()["data"]["final"] == "true",
            ..Action::new(input.object.key().clone(), operation)
        };
        let plan = Plan {
            actions: vec![action],
            ..Plan::default()
        };
        (Ok(plan), view)
    }
}

fn config_map(namespace: &str) -> Key {
    Kind::new("v1", "ConfigMap").key(namespace, "config")
}

/// An engine with one module, and a server with a ConfigMap in the namespace `a`.
struct Cluster {
    engine: Engine,
    objects: Snapshot,
    revision: u64,
    now: Timestamp,
}

impl Cluster {
    fn new(wanted: WantedValue, settings: Settings) -> Self {
        let access = Access {
            scope: Scope::all(config_map("").kind),
            writes: BTreeSet::from([Permission::Apply]),
        };
        let manifest = Manifest {
            reconciles: vec![access],
            ..Manifest::default()
        };
        let module = Module::new(
            "keeper",
            Arc::new(KeepValue(wanted)),
            manifest,
            Limits::default(),
        );
        let mut engine = Engine::new(vec![Arc::new(module)], Catalog::default(), settings);
        engine.handle_event(0, WatchEvent::Listed(Vec::new(), Some(0)));

        let mut cluster = Self {
            engine,
            objects: Snapshot::default(),
            revision: 0,
            now: "2025-01-01T00:00:00Z".parse().unwrap(),
        };
        cluster.edit("a", "input", "0");
        cluster
    }

    fn serve(&mut self, request: &Request) -> Object {
        let info = self.engine.catalog().get(&request.target.kind);
        let current = self.objects.get(&request.target).map(Object::whole);
        let mut body = write::perform(&info, current.as_ref(), request)
            .unwrap()
            .object;
        self.revision += 1;
        body["metadata"]["uid"] = request.target.namespace.to_string().into();
        body["metadata"]["resourceVersion"] = self.revision.to_string().into();

        let object = Object::new("", body).unwrap();
        if !request.dry_run {
            self.objects.set(&request.target, Some(object.clone()));
        }
        object
    }

    /// Sets a key as the manager `rival`.
    fn edit(&mut self, namespace: &str, name: &str, value: &str) {
        let key = config_map(namespace);
        let mut body = write::identity(&key);
        body["data"] = json!({name: value});
        let object = self.serve(&Request::new(
            "rival",
            key,
            Verb::Apply { body, force: true },
        ));
        self.engine.handle_event(0, WatchEvent::Changed(object));
    }

    /// Makes the decision that is due, and carries out its plan.
    fn decide(&mut self) -> Option<Report> {
        let job = self.engine.poll_job(self.now)?;
        self.engine.handle_decision(job.run(), self.now);
        while let Some((id, request)) = self.engine.poll_request() {
            let object = self.serve(&request);
            self.engine.handle_reply(id, Ok(Some(object)), self.now);
        }
        self.engine.poll_report()
    }

    /// Decides until nothing is due, and gives the reports. A module that would never stop gets 50.
    fn decide_all(&mut self) -> Vec<Report> {
        std::iter::from_fn(|| self.decide()).take(50).collect()
    }

    /// Moves the clock to the next timer, and says how far that was.
    fn wait(&mut self) -> Duration {
        let deadline = self.engine.next_deadline().expect("a timer is set");
        let waited = deadline.duration_since(self.now);
        self.now = deadline;
        waited.unsigned_abs()
    }

    fn slowed(&self) -> Vec<(Key, String)> {
        self.engine.stats("keeper", self.now).unwrap().slowed
    }

    fn share(&mut self, namespaces: &'static [&'static str]) {
        let share = move |_: &str, key: &Key| namespaces.contains(&&*key.namespace);
        self.engine.set_share(Some(Arc::new(share)));
    }

    fn decided_namespaces(&mut self) -> BTreeSet<String> {
        let mut namespaces = BTreeSet::new();
        for report in self.decide_all() {
            namespaces.insert(report.decision.input.object.key().namespace.to_string());
        }
        namespaces
    }
}

#[test]
fn the_tenth_rewrite_in_a_row_is_slowed() {
    let mut cluster = Cluster::new(OWN_VERSION, SETTINGS);
    let reports = cluster.decide_all();

    // The first write is no rewrite.
    assert_eq!(reports.len(), 11);
    assert!(reports[..10].iter().all(|report| report.slowed.is_none()));
    let message = format!("it keeps rewriting data.value of {}", config_map("a"));
    assert_eq!(reports[10].slowed, Some(message));
    assert!(cluster.engine.is_idle());
    assert!(!cluster.engine.is_settled());
}

#[test]
fn the_pause_doubles_from_half_a_second_to_a_minute() {
    let mut cluster = Cluster::new(OWN_VERSION, SETTINGS);
    cluster.decide_all();

    let mut pauses = Vec::new();
    for _ in 0..9 {
        pauses.push(cluster.wait().as_millis());
        assert_eq!(cluster.decide_all().len(), 1);
    }
    assert_eq!(
        pauses,
        [
            500, 1_000, 2_000, 4_000, 8_000, 16_000, 32_000, 60_000, 60_000
        ]
    );
}

#[test]
fn a_change_does_not_end_a_pause() {
    let mut cluster = Cluster::new(OWN_VERSION, SETTINGS);
    cluster.decide_all();

    cluster.edit("a", "input", "1");
    cluster.now += Duration::from_millis(499);
    assert!(cluster.decide().is_none());
    cluster.now += Duration::from_millis(1);
    assert!(cluster.decide().is_some());
}

#[test]
fn a_fight_names_the_other_manager_until_two_quiet_minutes_have_passed() {
    let mut cluster = Cluster::new(CONSTANT, SETTINGS);
    for _ in 0..11 {
        assert!(cluster.slowed().is_empty());
        cluster.edit("a", "value", "theirs");
        cluster.decide_all();
    }
    let key = config_map("a");
    let message = format!("it keeps rewriting data.value of {key}, which rival also writes");
    assert_eq!(cluster.slowed(), [(key, message)]);

    cluster.now += Duration::from_secs(120);
    assert_eq!(cluster.slowed().len(), 1);
    cluster.now += Duration::from_secs(1);
    assert!(cluster.slowed().is_empty());

    cluster.edit("a", "value", "theirs");
    assert_eq!(cluster.decide().unwrap().slowed, None);
}

#[test]
fn a_module_that_follows_a_changing_input_is_never_slowed() {
    let mut cluster = Cluster::new(COPY_OF_INPUT, SETTINGS);
    for number in 1..30 {
        cluster.edit("a", "input", &number.to_string());
        let reports = cluster.decide_all();
        assert_eq!(reports[0].writes().count(), 1);
        assert_eq!(reports[0].slowed, None);
    }
}

#[test]
fn without_the_brake_nothing_is_slowed() {
    let settings = Settings {
        brake: false,
        ..SETTINGS
    };
    let mut cluster = Cluster::new(OWN_VERSION, settings);
    assert_eq!(cluster.decide_all().len(), 50);
}

#[test]
fn a_new_share_wakes_only_the_objects_that_it_gains() {
    let mut cluster = Cluster::new(CONSTANT, SETTINGS);
    cluster.share(&["a", "b"]);
    cluster.edit("b", "input", "0");
    cluster.edit("c", "input", "0");
    assert_eq!(Vec::from_iter(cluster.decided_namespaces()), ["a", "b"]);

    cluster.share(&["b", "c"]);
    assert_eq!(Vec::from_iter(cluster.decided_namespaces()), ["c"]);

    cluster.edit("a", "value", "theirs");
    assert!(cluster.decide().is_none());
}

#[test]
fn an_object_that_leaves_the_share_is_busy_until_its_plan_has_ended() {
    let mut cluster = Cluster::new(CONSTANT, SETTINGS);
    let in_a = |_: &str, key: &Key| &*key.namespace == "a";
    let job = cluster.engine.poll_job(cluster.now).unwrap();
    cluster.share(&[]);
    assert!(cluster.engine.is_busy_with(&in_a));

    cluster.engine.handle_decision(job.run(), cluster.now);
    assert!(cluster.engine.is_busy_with(&in_a));

    let (id, request) = cluster.engine.poll_request().unwrap();
    let object = cluster.serve(&request);
    cluster
        .engine
        .handle_reply(id, Ok(Some(object)), cluster.now);
    assert!(!cluster.engine.is_busy_with(&in_a));
    assert!(cluster.engine.poll_job(cluster.now).is_none());
}

#[test]
fn a_resumed_module_waits_for_the_plan_that_it_had_in_flight() {
    let mut cluster = Cluster::new(CONSTANT, SETTINGS);
    let modules: Vec<_> = cluster.engine.modules().cloned().collect();
    // This keeps the watch and its cache while the other is suspended.
    let mut shadow = Module::clone(&modules[0]);
    shadow.name = "shadow".into();
    shadow.mode = shadow.mode.shadowed();
    let shadow = Arc::new(shadow);
    let first = cluster.engine.poll_job(cluster.now).unwrap();

    let engine = &mut cluster.engine;
    engine.set_modules(vec![shadow.clone()], Catalog::default());
    engine.set_modules(vec![shadow, modules[0].clone()], Catalog::default());
    let only = engine.poll_job(cluster.now).unwrap();
    assert!(only.input().module.is_shadow());
    assert!(engine.poll_job(cluster.now).is_none());

    engine.handle_decision(first.run(), cluster.now);
    let (id, request) = engine.poll_request().unwrap();
    let object = cluster.serve(&request);
    cluster
        .engine
        .handle_reply(id, Ok(Some(object)), cluster.now);
    let second = cluster.engine.poll_job(cluster.now).unwrap();
    assert_eq!(&*second.input().module.name, "keeper");
}

#[test]
fn an_object_is_untried_until_a_plan_of_the_present_module_has_ended() {
    let mut cluster = Cluster::new(CONSTANT, SETTINGS);
    let untried = |cluster: &Cluster| cluster.engine.stats("keeper", cluster.now).unwrap().untried;
    cluster.decide_all();
    assert_eq!(untried(&cluster), 0);

    cluster.edit("a", "input", "1");
    let of_old_module = cluster.engine.poll_job(cluster.now).unwrap();
    let swapped = Module::clone(cluster.engine.module("keeper").unwrap());
    cluster
        .engine
        .set_modules(vec![Arc::new(swapped)], Catalog::default());
    assert_eq!(untried(&cluster), 1);
    cluster
        .engine
        .handle_decision(of_old_module.run(), cluster.now);
    assert_eq!(untried(&cluster), 1);
    cluster.decide_all();
    assert_eq!(untried(&cluster), 0);
}

#[test]
fn a_final_write_is_followed_by_a_decision_only_if_it_went_otherwise() {
    for (is_final, is_rewritten, decides_again) in [
        ("false", false, true),
        ("true", false, false),
        ("true", true, true),
    ] {
        let mut cluster = Cluster::new(CONSTANT, SETTINGS);
        cluster.edit("a", "final", is_final);
        let job = cluster.engine.poll_job(cluster.now).unwrap();
        cluster.engine.handle_decision(job.run(), cluster.now);
        let (id, mut request) = cluster.engine.poll_request().unwrap();
        if is_rewritten {
            request.verb.body_mut().unwrap()["immutable"] = true.into();
        }
        let reply = Ok(Some(cluster.serve(&request)));
        cluster.engine.handle_reply(id, reply, cluster.now);

        let next = cluster.engine.poll_job(cluster.now);
        assert_eq!(next.is_some(), decides_again, "{is_final} {is_rewritten}");
    }
}
