//! What one tenant's trouble costs another, on the host's default flags.

use std::time::{Duration, Instant};

use serde_json::{Value, json};
use trimtab_model::{Kind, Request, Verb};
use trimtab_testkit::{Host, Trimtab, Webhook};

use crate::observer::Observer;
use crate::peers::{self, Arena};
use crate::table::{Samples, Table};
use crate::{Size, objects};

/// The healthy tenant's edits come this far apart.
const PACE: Duration = Duration::from_millis(50);

#[derive(Clone, Copy)]
enum Trouble {
    None,
    /// A webhook with this behaviour, for so many owners in the healthy tenant's namespace.
    Beside(&'static str, usize),
    /// The same, in another namespace.
    Elsewhere(&'static str, usize),
    /// Another module spins until its fuel is gone, for so many objects.
    Spinning(usize),
}

pub fn run(size: Size, table: &mut Table) {
    let Some(arena) = Arena::start() else { return };
    let cases = [
        ("no trouble", Trouble::None),
        (
            "50 hung objects in its namespace",
            Trouble::Beside("hang", size.of(50)),
        ),
        (
            "1000 hung objects in another",
            Trouble::Elsewhere("hang", size.of(1000)),
        ),
        (
            "1000 throttled objects in another",
            Trouble::Elsewhere("throttle", size.of(1000)),
        ),
        (
            "a module that spins on 100 objects",
            Trouble::Spinning(size.of(100)),
        ),
    ];

    for (index, (name, trouble)) in cases.into_iter().enumerate() {
        let mut slowest = Samples::default();
        for round in 0..size.rounds {
            let run = format!("run{index}-{round}");
            slowest
                .0
                .push(slowest_edit(&arena, &run, trouble, size.of(200)));
        }
        let name = format!("A healthy object's slowest edit, with {name}");
        table.alone(&name, "ms", &slowest);
    }
}

/// Starts the trouble, edits `count` healthy owners meanwhile, and gives the longest wait for a child.
fn slowest_edit(arena: &Arena, run: &str, trouble: Trouble, count: usize) -> f64 {
    let healthy = format!("{run}-a");
    let other = format!("{run}-b");
    arena.create(&healthy, std::iter::empty());
    arena.create(&other, std::iter::empty());
    let _webhook = match trouble {
        Trouble::Beside(behaviour, _) => Some(Webhook::on(&arena.plane, &healthy, behaviour)),
        Trouble::Elsewhere(behaviour, _) => Some(Webhook::on(&arena.plane, &other, behaviour)),
        Trouble::None | Trouble::Spinning(_) => None,
    };

    let children = Observer::start(arena, Kind::new("v1", "ConfigMap"), &healthy);
    let owners = (0..count).map(|index| healthy_owner(&healthy, index));
    arena.create(&healthy, owners);
    let host = start_host(arena, &healthy, &other);
    children.until(count, |_, _| true);
    peers::await_rest(&host);

    let sent = std::thread::scope(|scope| {
        scope.spawn(|| start_trouble(arena, trouble, &healthy, &other));
        edit_all(arena, &healthy, count)
    });
    let mut slowest = Duration::ZERO;
    children.until(count, |seen, child| {
        let edited = child["data"]["domain"].as_str().unwrap_or_default();
        let Ok(index) = edited.parse::<usize>() else {
            return false;
        };
        slowest = slowest.max(seen - sent[index]);
        true
    });
    slowest.as_secs_f64() * 1e3
}

fn healthy_owner(namespace: &str, index: usize) -> Value {
    let mut owner = objects::owner(namespace, index);
    owner["metadata"]["name"] = format!("healthy{index}").into();
    owner
}

fn start_host(arena: &Arena, healthy: &str, other: &str) -> Host {
    let mut owners: Value = objects::owners_module().parse().unwrap();
    owners["spec"]["namespaces"] = json!([healthy, other]);
    let unruly = objects::resource("unruly", &arena.scratch.module("unruly"), json!({}));
    let mut unruly: Value = unruly.parse().unwrap();
    unruly["spec"]["namespaces"] = json!([other]);
    unruly["spec"]["selector"] = "spins".into();

    let modules = arena.scratch.file("modules", format!("{owners}{unruly}"));
    let kubeconfig = arena.plane.kubeconfig().display().to_string();
    Trimtab::new(["run", "-m", &modules])
        .env("KUBECONFIG", &kubeconfig)
        .spawn()
}

fn start_trouble(arena: &Arena, trouble: Trouble, healthy: &str, other: &str) {
    let create_owners = |namespace, count| {
        let owners = (0..count).map(|index| objects::owner(namespace, index));
        arena.create(namespace, owners);
    };
    let spinning = |index| {
        json!({"apiVersion": "v1", "kind": "ConfigMap", "data": {"act": "loop"},
            "metadata": {"name": format!("m{index}"), "namespace": other, "labels": {"spins": ""}}})
    };
    match trouble {
        Trouble::None => {}
        Trouble::Beside(_, count) => create_owners(healthy, count),
        Trouble::Elsewhere(_, count) => create_owners(other, count),
        Trouble::Spinning(count) => arena.create(other, (0..count).map(spinning)),
    }
}

/// Puts each owner's index into its spec, and gives the time at which each edit was sent.
fn edit_all(arena: &Arena, namespace: &str, count: usize) -> Vec<Instant> {
    let mut sent = Vec::new();
    for index in 0..count {
        std::thread::sleep(PACE);
        let owner = peers::owners().key(namespace, &format!("healthy{index}"));
        let patch = json!({"spec": {"ingressDomain": index.to_string()}});
        let request = Request::new("bench", owner, Verb::MergePatch(patch));
        let clusters = arena.clusters.clone();
        sent.push(Instant::now());
        arena
            .runtime
            .spawn(async move { clusters.send(&request).await.unwrap() });
    }
    sent
}
