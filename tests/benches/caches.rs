//! What the installed host spends on objects and changes that are none of its modules' business.

use std::time::Duration;

use futures::StreamExt;
use serde_json::{Value, json};
use trimtab_model::{Request, Verb};
use trimtab_testkit::{Replica, eventually};

use crate::observer::Observer;
use crate::peers::{self, Arena, Peer, await_rest, cpu_seconds, in_turn, mebibytes};
use crate::table::{Samples, Table};
use crate::{Size, objects};

const DECISIONS: &str = "controller_runtime_reconcile_total";
const SHARDS: usize = 4;
/// A replica forgets a shard four lease durations after it has lost it.
const TIME_TO_FORGET: Duration = Duration::from_secs(65);

/// A Deployment that needs no work.
fn finished(namespace: &str, index: usize) -> Value {
    let mut deployment = objects::deployment(namespace, index, 2, 4);
    deployment["metadata"]["annotations"]["bench/v"] = "1".into();
    deployment
}

/// Updates to a field of the status that `version-annotation` does not read.
pub fn status(size: Size, table: &mut Table) {
    let Some(arena) = Arena::start() else { return };
    let count = size.of(1000);
    arena.create("a", (0..count).map(|index| finished("a", index)));

    let [mut ours, mut theirs, mut decisions] = <[Samples; 3]>::default();
    let peers = in_turn(&[Peer::Trimtab, Peer::Native], size.rounds);
    for (run, peer) in peers.into_iter().enumerate() {
        // A peer has listed them all once it has done a new one.
        arena.create(
            "a",
            [objects::deployment("a", count + run, 2, 4)].into_iter(),
        );
        let observer = Observer::start(&arena, peers::deployments(), "a");
        let process = arena.prepare(peer, "versions", "a", "bench/v")();
        observer.until(1, |_, _| true);
        drop(observer);

        let cpu_for_updates = |process| {
            await_rest(process);
            let before = cpu_seconds(process);
            update_statuses(&arena, count, run);
            await_rest(process);
            cpu_seconds(process) - before
        };
        if peer == Peer::Native {
            theirs.0.push(cpu_for_updates(&process));
            continue;
        }
        let replica = Replica::listening(process);
        await_rest(&replica.host);
        let before = replica.metric(DECISIONS);
        ours.0.push(cpu_for_updates(&replica.host));
        decisions.0.push(replica.metric(DECISIONS) - before);
    }
    let name = format!("{} status updates that are not read", 10 * count);
    table.alone(&name, "decisions", &decisions);
    let name = format!("CPU for {name}");
    table.ratio(&name, "s", &ours, ("native", &theirs));
}

/// Updates each Deployment's status ten times.
fn update_statuses(arena: &Arena, count: usize, run: usize) {
    for pass in 1..=10 {
        let update = async |index: usize| {
            let key = peers::deployments().key("a", &format!("d{index}"));
            let patch = json!({"status": {"collisionCount": 10 * run + pass}});
            let mut request = Request::new("bench", key, Verb::MergePatch(patch));
            request.status = true;
            arena.clusters.send(&request).await.unwrap();
        };
        let updates = futures::stream::iter(0..count).for_each_concurrent(16, update);
        arena.runtime.block_on(updates);
    }
}

/// One owner whose children are a ConfigMap and a Secret, beside large ones that it has nothing to do with.
pub fn unrelated(size: Size, table: &mut Table) {
    let Some(arena) = Arena::start() else { return };
    let count = size.of(2000);
    let kinds = ["ConfigMap", "Secret"];
    let large = |index: usize| {
        // This is base64 too.
        let text = String::from_iter(std::iter::repeat_with(fastrand::alphanumeric).take(100_000));
        let metadata = json!({"name": format!("large{index}"), "namespace": "full"});
        json!({"apiVersion": "v1", "kind": kinds[index % 2], "metadata": metadata, "data": {"a": text}})
    };
    arena.create("full", (0..count).map(large));

    let child = |kind| json!({"template": {"apiVersion": "v1", "kind": kind, "metadata": {"name": "${metadata.name}"}}});
    let owner = json!({"apiVersion": objects::OWNER_VERSION, "kind": "ClusterIngress"});
    let config = json!({"owner": owner, "children": kinds.map(child)});
    let module = objects::resource("owners", "builtin:generation-gate", config);

    let mut owners = 0..;
    let mut peak = |namespace: &str| {
        let mut serve_new_owner = || {
            let name = owners.next().unwrap();
            arena.create(namespace, [objects::owner(namespace, name)].into_iter());
            let get = ["-n", namespace, "get", &format!("secret/o{name}")];
            eventually("it has its children", || {
                arena.plane.try_kubectl(&get, "").is_ok()
            });
        };
        arena.create(namespace, std::iter::empty());
        let home = arena.install(std::slice::from_ref(&module), &["-n", namespace]);
        let host = arena.installed(&home).spawn();
        serve_new_owner();
        // After this it lists everything again.
        arena.plane.control("restart-apiserver");
        serve_new_owner();
        mebibytes(&host, "VmHWM")
    };
    let full = Samples(vec![peak("full")]);
    let empty = Samples(vec![peak("empty")]);
    let name = format!(
        "Peak memory beside {} MB of unrelated ConfigMaps and Secrets, with a relist",
        count / 10
    );
    table.ratio(&name, "MiB", &full, ("beside none", &empty));
}

/// What the cache adds to a host's memory, with one replica and with one for each of four shards.
pub fn shards(size: Size, table: &mut Table) {
    let Some(arena) = Arena::start() else { return };
    let namespaces = size.of(100);
    let each = size.of(200);
    let largest = |shards: usize, objects: usize| {
        let home = arena.install(
            &[objects::versions_module("bench/v")],
            &[&format!("--shards={shards}")],
        );
        let commands = Vec::from_iter((0..shards).map(|_| arena.installed(&home)));
        let hosts = Vec::from_iter(commands.into_iter().map(|command| command.spawn()));
        let replicas = Vec::from_iter(hosts.into_iter().map(Replica::listening));
        eventually(
            "each replica has one shard, and every object is decided",
            || {
                let decided: f64 = replicas.iter().map(|own| own.metric(DECISIONS)).sum();
                decided >= objects as f64
                    && replicas.iter().all(|own| {
                        own.page("/readyz").0 == 200 && own.metric("trimtab_shards") == 1.0
                    })
            },
        );
        if shards > 1 && size.divisor == 1 {
            std::thread::sleep(TIME_TO_FORGET);
        }
        let memory = |replica: &Replica| {
            await_rest(&replica.host);
            mebibytes(&replica.host, "VmRSS")
        };
        replicas.iter().map(memory).fold(0.0, f64::max)
    };

    let empty = largest(1, 0);
    for number in 0..namespaces {
        let namespace = format!("tenant{number}");
        arena.create(
            &namespace,
            (0..each).map(|index| {
                // Its status would take another request.
                let mut deployment = finished(&namespace, index);
                deployment.as_object_mut().unwrap().remove("status");
                deployment
            }),
        );
    }
    let count = namespaces * each;
    let [one, sharded] = [1, SHARDS].map(|shards| Samples(vec![largest(shards, count) - empty]));
    table.alone(
        "Memory of the installed host with one module and no object",
        "MiB",
        &Samples(vec![empty]),
    );
    let name = format!("What {count} Deployments add to the largest of {SHARDS} shards");
    table.ratio(&name, "MiB", &sharded, ("one replica", &one));
}
