//! Trimtab beside its peers, on one control plane.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use trimtab_model::{Kind, Object, Request, Verb};
use trimtab_sdk::patterns::version_annotation::DESIRED;
use trimtab_testkit::{Host, Replica, eventually};

use crate::observer::Observer;
use crate::peers::{self, Arena, Peer, await_rest, cpu_seconds, in_turn, mebibytes};
use crate::table::{Samples, Table};
use crate::{Size, objects};

const ALL: [Peer; 4] = [Peer::Trimtab, Peer::Native, Peer::Baseline, Peer::Kopf];

type Results = BTreeMap<Peer, Samples>;

/// Adds rows for Trimtab beside each peer.
fn compare(table: &mut Table, name: &str, unit: &str, results: &Results) {
    for (peer, label) in [
        (Peer::Native, "native"),
        (Peer::Baseline, "baseline"),
        (Peer::Kopf, "kopf"),
    ] {
        if let Some(theirs) = results.get(&peer) {
            table.ratio(name, unit, &results[&Peer::Trimtab], (label, theirs));
        }
    }
    if let Some(rules) = results.get(&Peer::Rules) {
        let name = format!("{name}, through `rules`");
        table.ratio(&name, unit, rules, ("native", &results[&Peer::Native]));
    }
}

/// Each peer in turn starts on `count` objects that all need work, and is timed until the last is done.
fn converge(arena: &Arena, job: &str, count: usize, size: Size, table: &mut Table) {
    let [mut seconds, mut cpu, mut writes] = <[Results; 3]>::default();
    let mut peers = ALL.to_vec();
    peers.extend((job == "owners").then_some(Peer::Rules));
    for (run, peer) in in_turn(&peers, size.rounds).into_iter().enumerate() {
        // Each run has its own annotation on the same Deployments, or its own owners.
        let (key, namespace) = (
            format!("bench/v{run}"),
            if job == "owners" {
                format!("run{run}")
            } else {
                "a".into()
            },
        );
        let kind = if job == "owners" {
            peers::owners()
        } else {
            peers::deployments()
        };
        (job == "owners").then(|| {
            arena.create(
                &namespace,
                (0..count).map(|index| objects::owner(&namespace, index)),
            )
        });
        let is_done = |_, object: &Value| {
            object["metadata"]["annotations"][&key] == "1"
                || object["status"]["observedGeneration"] == 1
        };
        let launch = arena.prepare(peer, job, &namespace, &key);
        let (before, observer, start) = (
            arena.writes(&namespace),
            Observer::start(arena, kind, &namespace),
            Instant::now(),
        );
        let process = launch();
        seconds
            .entry(peer)
            .or_default()
            .0
            .push((observer.until(count, is_done) - start).as_secs_f64());
        await_rest(&process);
        cpu.entry(peer).or_default().0.push(cpu_seconds(&process));
        writes
            .entry(peer)
            .or_default()
            .0
            .push((arena.writes(&namespace) - before) as f64 / count as f64);
        if job == "owners" {
            let children = arena.list(Kind::new("v1", "ConfigMap"), &namespace);
            let is_right = |child: &&Object| {
                child.owners().count() == 1
                    && child.value()["data"]["domain"]
                        == format!("{}.example", &child.key().name[1..])
            };
            assert_eq!(children.iter().filter(is_right).count(), count, "{peer:?}");
            if peer != Peer::Kopf {
                assert_repairs_drift(arena, &namespace);
            }
        }
    }
    compare(table, &format!("Converge {count} {job}"), "s", &seconds);
    compare(table, &format!("CPU for {count} {job}"), "s", &cpu);
    compare(table, "Write requests for each", "", &writes);
}

fn assert_repairs_drift(arena: &Arena, namespace: &str) {
    let kubectl = |args: &[&str]| {
        arena
            .plane
            .kubectl(&[&["-n", namespace], args].concat(), "")
    };
    kubectl(&[
        "patch",
        "configmap/o0",
        "-p",
        r#"{"data": {"domain": "drifted"}}"#,
    ]);
    eventually("the child is repaired", || {
        kubectl(&["get", "configmap/o0", "-o", "jsonpath={.data.domain}"]) == "0.example"
    });
}

pub fn owners(size: Size, table: &mut Table) {
    Arena::start().inspect(|arena| converge(arena, "owners", size.of(5000), size, table));
}

pub fn versions(size: Size, table: &mut Table) {
    let (Some(arena), count) = (Arena::start(), size.of(5000)) else {
        return;
    };
    arena.create(
        "a",
        (0..count).map(|index| objects::deployment("a", index, 2, 4)),
    );
    converge(&arena, "versions", count, size, table);
}

/// Memory and writes at rest.
pub fn memory(size: Size, table: &mut Table) {
    let (Some(arena), count) = (Arena::start(), size.of(10_000)) else {
        return;
    };
    let done = |index| {
        let mut deployment = objects::varied_deployment("a", index);
        deployment["metadata"]["annotations"]["bench/v0"] = "1".into();
        deployment
    };
    arena.create("a", (0..count).map(done));
    let (mut memory, mut writes) = (Results::new(), Samples::default());
    let (last, sent) = (peers::deployments().key("a", "d999999"), || {
        arena.writes("a")
    });
    arena.create("a", [done(999_999)].into_iter());
    for (run, peer) in in_turn(&ALL, size.rounds).into_iter().enumerate() {
        // The last object in the list needs work. When that is done, the peer has read them all.
        let edit =
            Verb::MergePatch(json!({"metadata": {"annotations": {DESIRED: format!("r{run}")}}}));
        arena
            .runtime
            .block_on(
                arena
                    .clusters
                    .send(&Request::new("bench", last.clone(), edit)),
            )
            .unwrap();
        let observer = Observer::start(&arena, peers::deployments(), "a");
        let process = arena.prepare(peer, "versions", "a", "bench/v0")();
        observer.until(1, |_, _| true);
        await_rest(&process);
        memory
            .entry(peer)
            .or_default()
            .0
            .push(mebibytes(&process, "VmRSS"));
    }
    compare(
        table,
        &format!("Memory with {count} Deployments"),
        "MiB",
        &memory,
    );

    // The tests' own module resyncs each second, and the bundled ones only every ten minutes.
    let map = |index| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": format!("m{index}"), "namespace": "a"}, "data": {"act": "behave", "result": "done"}});
    arena.create("a", (0..size.of(100)).map(map));
    let modules = objects::versions_module("bench/v0")
        + &objects::resource("resync", &arena.scratch.module("unruly"), json!({}));
    let (before, host) = (sent(), Replica::start(arena.with_files("a", &modules)));
    let decided = |name: &str| {
        host.metric(&format!(
            "controller_runtime_reconcile_total{{controller=\"{name}\""
        )) as usize
    };
    eventually("it has resynced", || {
        decided("versions") > count && decided("resync") >= 3 * size.of(100)
    });
    writes.0.push((sent() - before) as f64);
    table.alone("Writes after a restart and at resync", "requests", &writes);
}

/// From sending an edit to seeing the peer's write, at 50 edits a second. Twice as many keep two cores
/// busy, and the slowest edits then measure the API server's queue.
pub fn latency(size: Size, table: &mut Table) {
    let (Some(arena), count) = (Arena::start(), size.of(1000)) else {
        return;
    };
    let idle = |index| {
        let mut deployment = objects::deployment("a", index, 1, 0);
        deployment["metadata"]["annotations"] = json!({});
        deployment
    };
    arena.create("a", (0..=count).map(idle));
    let [mut median, mut tail] = <[Results; 2]>::default();
    for (run, peer) in in_turn(&ALL[..3], size.rounds * 3).into_iter().enumerate() {
        let (observer, version) = (
            Observer::start(&arena, peers::deployments(), "a"),
            format!("r{run}"),
        );
        let (process, is_done) = (
            arena.prepare(peer, "versions", "a", "bench/v")(),
            |object: &Value| object["metadata"]["annotations"]["bench/v"] == version,
        );
        let edit = |index: usize| {
            let patch = Verb::MergePatch(json!({"metadata": {"annotations": {DESIRED: version}}}));
            let (clusters, request) = (
                arena.clusters.clone(),
                Request::new(
                    "bench",
                    peers::deployments().key("a", &format!("d{index}")),
                    patch,
                ),
            );
            arena
                .runtime
                .spawn(async move { clusters.send(&request).await.unwrap() });
            Instant::now()
        };
        edit(count);
        observer.until(1, |_, object| is_done(object));
        await_rest(&process);
        let (start, mut millis) = (Instant::now(), Samples::default());
        let pace = |index: &usize| {
            std::thread::sleep(
                (Duration::from_millis(20) * *index as u32).saturating_sub(start.elapsed()),
            )
        };
        let sent = Vec::from_iter((0..count).inspect(pace).map(edit));
        observer.until(count, |at, object| {
            let index: usize = object["metadata"]["name"].as_str().unwrap()[1..]
                .parse()
                .unwrap();
            is_done(object)
                .then(|| millis.0.push((at - sent[index]).as_secs_f64() * 1e3))
                .is_some()
        });
        median.entry(peer).or_default().0.push(millis.median());
        tail.entry(peer).or_default().0.push(millis.percentile(99));
    }
    compare(table, "Edit to write, p50", "ms", &median);
    compare(table, "Edit to write, p99", "ms", &tail);
}

/// Many different components in one host, beside as many native processes. Each has written once.
pub fn modules(size: Size, table: &mut Table) {
    let (Some(arena), count) = (Arena::start(), size.of(50)) else {
        return;
    };
    let proportional = |process: &Host| {
        let rollup = process.proc("smaps_rollup");
        rollup
            .split("\nPss:")
            .nth(1)
            .unwrap()
            .split_whitespace()
            .next()
            .unwrap()
            .parse::<f64>()
            .unwrap()
            / 1024.0
    };
    let module = |index: usize| {
        // A custom section gives it another digest, so that nothing is shared.
        let bytes = [
            trimtab_bundled::get("version-annotation").unwrap(),
            &[0, 3, 1, b'x', index as u8],
        ]
        .concat();
        let source = arena.scratch.file(&format!("{index}.wasm"), bytes);
        objects::resource(
            &format!("m{index}"),
            &source,
            objects::versions_config(&format!("bench/v{index}")),
        )
    };
    let mut namespaces = (0..).map(|run| format!("run{run}"));
    let mut measure = |peer: Peer, count: usize| {
        let namespace = namespaces.next().unwrap();
        arena.create(
            &namespace,
            [objects::deployment(&namespace, 0, 1, 0)].into_iter(),
        );
        let observer = Observer::start(&arena, peers::deployments(), &namespace);
        let processes = match peer {
            Peer::Trimtab => {
                vec![
                    arena
                        .with_files(&namespace, &String::from_iter((0..count).map(module)))
                        .spawn(),
                ]
            }
            _ => Vec::from_iter((0..count).map(|index| {
                let mut native =
                    peers::native(&["versions", &namespace, &format!("bench/v{index}")]);
                Host::spawn(native.env("KUBECONFIG", arena.plane.kubeconfig()))
            })),
        };
        observer.until(1, |_, object| {
            object["metadata"]["annotations"].as_object().unwrap().len() > count
        });
        await_rest(&processes[0]);
        [
            processes
                .iter()
                .map(|own| mebibytes(own, "VmRSS"))
                .sum::<f64>(),
            processes.iter().map(proportional).sum(),
        ]
    };
    // This fills the compile cache.
    measure(Peer::Trimtab, count);
    let rounds = Vec::from_iter((0..size.rounds).map(|_| {
        [
            (Peer::Trimtab, 1),
            (Peer::Trimtab, count),
            (Peer::Native, count),
        ]
        .map(|(peer, count)| measure(peer, count))
    }));
    let added = rounds
        .iter()
        .map(|[one, all, _]| (all[0] - one[0]) / (count - 1) as f64);
    table.alone("Memory for each added module", "MiB", &added.collect());
    for (index, name) in ["resident", "shared pages counted once"]
        .into_iter()
        .enumerate()
    {
        let [ours, theirs] =
            [1, 2].map(|side| Samples::from_iter(rounds.iter().map(|round| round[side][index])));
        table.ratio(
            &format!("{count} modules or processes, {name}"),
            "MiB",
            &ours,
            ("native", &theirs),
        );
    }
}

/// What each policy adds to a host that has one already. Each has written once.
pub fn policies(size: Size, table: &mut Table) {
    let (Some(arena), count) = (Arena::start(), size.of(50)) else {
        return;
    };
    let policy = |index: usize| {
        let annotation = json!({format!("bench/v{index}"): "${object.metadata.name}"});
        let rule = json!({"name": "mark", "mutate": {"metadata": {"annotations": annotation}}, "keep": true});
        let config =
            json!({"match": {"apiVersion": "apps/v1", "kind": "Deployment"}, "rules": [rule]});
        objects::resource(&format!("p{index}"), "builtin:rules", config)
    };
    let mut namespaces = (0..).map(|run| format!("run{run}"));
    let mut resident = |count: usize| {
        let namespace = namespaces.next().unwrap();
        let deployment = objects::deployment(&namespace, 0, 1, 0);
        arena.create(&namespace, [deployment].into_iter());
        let observer = Observer::start(&arena, peers::deployments(), &namespace);
        let policies = String::from_iter((0..count).map(policy));
        let host = arena.with_files(&namespace, &policies).spawn();
        observer.until(1, |_, object| {
            let annotations = &object["metadata"]["annotations"];
            (0..count).all(|index| annotations[format!("bench/v{index}")].is_string())
        });
        await_rest(&host);
        mebibytes(&host, "VmRSS")
    };
    let added = (0..size.rounds).map(|_| (resident(1 + count) - resident(1)) / count as f64);
    table.alone(
        "Memory for each further `rules` policy",
        "MiB",
        &added.collect(),
    );
}
