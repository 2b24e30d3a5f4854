//! Once random policies have ended, every user's object equals its twin, which met only the users' edits.
//!
//! A round is one object with its twin, its children's namesakes and its story. Five rounds share a policy, one
//! for each way to make an object, and all run side by side under one host. `HARM_ROUNDS` says how many there are.
//! The first policy has the seed `HARM_SEED`, and each later one the next.

mod edit;
mod kinds;
mod policy;
mod user;

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::{Value, json};
use tokio::runtime::Runtime;
use trimtab_kube::{Clusters, Target};
use trimtab_model::{Key, Kind, Object};
use trimtab_testkit::{Live, Trimtab, World};

use self::edit::Edit;
use self::kinds::KINDS;
use self::policy::{ELSEWHERE, LABEL, Policy, SWITCH};
use self::user::{TWINS, UsersObject, WAYS};
use crate::random_objects::without_allocated_values;

const MAX_FAILURES_SHOWN: usize = 5;

type Objects = BTreeMap<Key, Value>;

/// One policy and its rounds. All that is random in them follows from the seed.
struct Group {
    seed: u64,
    rng: Rng,
    policy: Policy,
    rounds: Vec<Round>,
}

struct Round {
    object: UsersObject,
    /// Users' objects with the names of its children.
    namesakes: Vec<UsersObject>,
    has_ended: bool,
}

impl Group {
    fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let (api_version, kind) = KINDS[seed as usize % KINDS.len()];
        let name = format!("policy-{seed}");
        let namespace = if kind == "Namespace" { "" } else { &name };
        let key = |index| Kind::new(api_version, kind).key(namespace, &format!("o{seed}-{index}"));
        let keys = Vec::from_iter((0..WAYS.len()).map(key));
        let policy = Policy::new(&mut rng, &name, &keys);

        let mut rounds = Vec::new();
        for (key, way) in keys.into_iter().zip(WAYS) {
            let mut namesakes = Vec::new();
            for child in policy.children(&key) {
                if rng.u8(..3) == 0 {
                    let way = rng.choice(WAYS).unwrap();
                    namesakes.push(UsersObject::new(&mut rng, child, way));
                }
            }
            let mut object = UsersObject::new(&mut rng, key, way);
            object.edit(Edit::Set(LABEL.into(), json!("on")));
            object.edit(Edit::Set(SWITCH.into(), json!("yes")));
            rounds.push(Round {
                object,
                namesakes,
                has_ended: false,
            });
        }
        Self {
            seed,
            rng,
            policy,
            rounds,
        }
    }

    /// The users edit their objects, and end the policy for each with this chance.
    fn edit(&mut self, chance_to_end: f32) {
        let (rng, policy) = (&mut self.rng, &self.policy);
        for round in &mut self.rounds {
            for _ in 0..rng.u8(..3) {
                round
                    .object
                    .edit_at_random(rng, |path| policy.mutates(path));
            }
            if let Some(namesake) = rng.choice(&mut round.namesakes) {
                namesake.edit_at_random(rng, |_| false);
            }
            if !policy.loses_rules && !round.has_ended && rng.f32() < chance_to_end {
                round.has_ended = true;
                round.object.edit(match rng.bool() {
                    true => Edit::Remove(LABEL.into()),
                    false => Edit::Set(SWITCH.into(), json!("no")),
                });
            }
        }
    }

    fn tell(&self, round: &Round, problem: &str) -> String {
        let mut lines = vec![
            format!("HARM_SEED={} HARM_ROUNDS=5: {problem}", self.seed),
            format!(
                "the policy: {}",
                self.policy.module(false)["spec"]["config"]
            ),
        ];
        if self.policy.loses_rules {
            lines.push("the last host has it without these rules".into());
        }
        for object in round.objects() {
            lines.extend(object.story.clone());
        }
        lines.join("\n  ")
    }
}

impl Round {
    fn objects(&self) -> impl Iterator<Item = &UsersObject> {
        self.namesakes.iter().chain([&self.object])
    }

    /// What `policy` should have done and has not. A policy that does nothing would pass the rest of the test.
    fn undone_work(&self, policy: &Policy, objects: &Objects) -> Option<String> {
        // A namesake blocks a child, which may stop the rest of the plan.
        if !self.namesakes.is_empty() {
            return None;
        }
        let key = &self.object.key;
        for (path, value) in &policy.fields {
            if edit::get(&objects[key], path) != Some(value) {
                return Some(format!("the policy has not set {path} of {key}"));
            }
        }
        let mut children = policy.children(key).into_iter();
        let missing = children.find(|child| !objects.contains_key(child))?;
        Some(format!("the policy has not made {missing}"))
    }

    /// What `policy` has left behind.
    fn harm(&self, policy: &Policy, objects: &Objects) -> Option<String> {
        for users in self.objects() {
            let key = &users.key;
            let Some(object) = objects.get(key) else {
                return Some(format!("{key} is deleted"));
            };
            let difference = json_patch::diff(&gist(&objects[&users.twin()]), &gist(object));
            if !difference.is_empty() {
                return Some(format!("{key} differs from its twin by {difference}"));
            }
            if object.to_string().contains("trimtab") {
                return Some(format!("{key} keeps a trace: {}", object["metadata"]));
            }
        }
        let mut children = policy.children(&self.object.key).into_iter();
        let is_users = |key: &Key| self.namesakes.iter().any(|own| own.key == *key);
        let left = children.find(|child| objects.contains_key(child) && !is_users(child))?;
        Some(format!("the child {left} is left"))
    }
}

/// `object` without what differs between any two.
fn gist(object: &Value) -> Value {
    let mut gist = object.clone();
    without_allocated_values(&mut gist);
    let metadata = json!({
        "name": null,
        "namespace": null,
        "uid": null,
        "resourceVersion": null,
        "generation": null,
        "creationTimestamp": null,
        "managedFields": null,
        "labels": {"kubernetes.io/metadata.name": null},
        "annotations": {"deployment.kubernetes.io/revision": null},
    });
    json_patch::merge(&mut gist, &json!({"metadata": metadata, "status": null}));
    let applied = "/metadata/annotations/kubectl.kubernetes.io~1last-applied-configuration";
    if let Some(text) = gist.pointer_mut(applied) {
        *text = "it names the object".into();
    }
    gist
}

struct Trial {
    live: Live,
    runtime: Runtime,
    clusters: Clusters,
    groups: Vec<Group>,
}

impl Trial {
    /// Makes the users' objects.
    fn new(live: Live, groups: Vec<Group>) -> Self {
        let crd = include_str!("crd.yaml");
        live.plane.kubectl(&["create", "-f", "-"], crd);
        let wait = ["wait", "--for=condition=Established", "-f", "-"];
        live.plane.kubectl(&wait, crd);

        let names = groups.iter().map(|group| &*group.policy.name);
        let namespace =
            |name| format!("---\napiVersion: v1\nkind: Namespace\nmetadata: {{name: {name}}}\n");
        let namespaces = String::from_iter(names.chain([TWINS, ELSEWHERE]).map(namespace));
        live.plane
            .kubectl(&["create", "--validate=false", "-f", "-"], &namespaces);

        let runtime = Runtime::new().unwrap();
        let target = Target {
            kubeconfig: Some(live.plane.kubeconfig()),
            context: None,
        };
        let targets = BTreeMap::from([(String::new(), target)]);
        let mut clusters = runtime.block_on(Clusters::connect(&targets)).unwrap();
        let kinds = KINDS.map(|(api_version, kind)| Kind::new(api_version, kind));
        runtime.block_on(clusters.discover(kinds)).unwrap();

        let mut trial = Self {
            live,
            runtime,
            clusters,
            groups,
        };
        trial.send();
        trial
    }

    /// Sends what the users have done since the last call.
    fn send(&mut self) {
        let (mut owners, mut namesakes) = (Vec::new(), Vec::new());
        for round in self.groups.iter_mut().flat_map(|group| &mut group.rounds) {
            owners.push(&mut round.object);
            namesakes.extend(&mut round.namesakes);
        }
        // A namesake may be in a Namespace that is an owner.
        for objects in [owners, namesakes] {
            let sending = user::send_all(self.live.plane, &self.clusters, objects);
            self.runtime.block_on(sending);
        }
    }

    fn edit(&mut self, chance_to_end: f32) {
        for group in &mut self.groups {
            group.edit(chance_to_end);
        }
        self.send();
    }

    /// Adds `event` to each story.
    fn note(&mut self, event: &str) {
        for round in self.groups.iter_mut().flat_map(|group| &mut group.rounds) {
            round.object.story.push(format!("-- {event}"));
        }
    }

    fn host(&self, have_policies_ended: bool) -> Trimtab {
        let document =
            |group: &Group| format!("---\n{}\n", group.policy.module(have_policies_ended));
        let modules = String::from_iter(self.groups.iter().map(document));
        let path = self.live.scratch().file("modules.yaml", modules);
        Trimtab::new(["run", "-m", &path]).env("KUBECONFIG", &self.live.kubeconfig())
    }

    fn objects(&self) -> Objects {
        let kinds = KINDS.map(|(_, kind)| kind).join(",");
        let args = ["get", &kinds, "-A", "-o", "json", "--show-managed-fields"];
        let mut list: Value = self.live.plane.kubectl(&args, "").parse().unwrap();
        let items: Vec<Value> = serde_json::from_value(list["items"].take()).unwrap();
        let entry = |item: Value| (Object::key_of("", &item).unwrap(), item);
        items.into_iter().map(entry).collect()
    }

    /// Fails if `find` has a problem with any round.
    fn check(&self, find: fn(&Round, &Policy, &Objects) -> Option<String>) {
        let objects = self.objects();
        let mut failures = Vec::new();
        for group in &self.groups {
            for round in &group.rounds {
                let problem = find(round, &group.policy, &objects);
                failures.extend(problem.map(|problem| group.tell(round, &problem)));
            }
        }
        // Past the first few, one line of each will do.
        for failure in failures.iter_mut().skip(MAX_FAILURES_SHOWN) {
            failure.truncate(failure.find('\n').unwrap());
        }
        let (count, rounds) = (failures.len(), self.groups.len() * WAYS.len());
        assert!(
            count == 0,
            "{count} of {rounds} rounds fail:\n{}",
            failures.join("\n")
        );
    }
}

#[test]
fn policies_that_have_ended_leave_no_trace() {
    let Some(live) = Live::alone() else { return };
    let setting = |name, default| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let (first, rounds): (u64, u64) = (setting("HARM_SEED", 0), setting("HARM_ROUNDS", 80));
    let seeds = first..first + rounds.div_ceil(WAYS.len() as u64);
    let mut trial = Trial::new(live, seeds.map(Group::new).collect());
    // The limit only ends a host that never settles.
    let limit = format!("--timeout={}s", 150 + rounds / 2);
    let once = ["--once", &limit];

    // It exits with 1 if a namesake blocks a child.
    let output = trial.host(false).args(once).run();
    assert!(matches!(output.code, Some(0 | 1)), "{}", output.stderr);
    trial.note("a host runs until it is quiet");
    trial.check(Round::undone_work);
    trial.edit(0.0);

    let host = trial.host(false).spawn();
    host.await_log("it runs");
    trial.note("a host starts");
    trial.edit(0.0);
    trial.edit(0.5);
    drop(host);
    trial.note("it is killed");
    trial.edit(1.0);

    let output = trial.host(true).args(once).run();
    trial.note("the last host runs until it is quiet");
    trial.check(Round::harm);
    output.exits(0);

    // This shows who owns the fields now.
    for round in trial.groups.iter_mut().flat_map(|group| &mut group.rounds) {
        if round.object.way == user::Way::ServerSideApply {
            round.object.drop_optional_fields();
        }
    }
    trial.send();
    trial.check(Round::harm);
}
