//! What teams cost the installed host, and what one team's trouble costs another.

use std::time::{Duration, Instant};

use serde_json::{Value, json};
use trimtab_model::{Kind, Request, Verb};
use trimtab_testkit::{Host, Replica, Trimtab, documents};

use crate::Size;
use crate::observer::Observer;
use crate::peers::{Arena, await_rest, cpu_seconds, mebibytes};
use crate::table::{Samples, Table};

const PACE: Duration = Duration::from_millis(50);
const IDLE: Duration = Duration::from_secs(20);

pub fn run(size: Size, table: &mut Table) {
    many(size, table);
    trouble(size, table);
}

fn config_maps() -> Kind {
    Kind::new("v1", "ConfigMap")
}

/// Copies the value of each input to its annotation `round`, which a new round changes.
fn policy(round: usize) -> Value {
    let rule = json!({"name": "copy", "keep": true,
        "mutate": {"metadata": {"annotations": {"round": format!("{round}-${{object.data.value}}")}}}});
    let inputs = json!({"apiVersion": "v1", "kind": "ConfigMap", "selector": "input"});
    json!({"source": "builtin:rules", "config": {"match": inputs, "rules": [rule]}})
}

fn input(namespace: &str, name: &str, data: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "data": data,
        "metadata": {"name": name, "namespace": namespace, "labels": {"input": ""}}})
}

fn of_team(namespace: &str, name: &str, mut spec: Value) -> Value {
    spec["serviceAccountName"] = name.into();
    json!({"apiVersion": "trimtab.dev/v1", "kind": "NamespacedReconcileModule",
        "metadata": {"name": name, "namespace": namespace}, "spec": spec})
}

/// The same policy as the platform would run it for the team.
fn of_platform(namespace: &str, mut spec: Value) -> Value {
    spec["namespaces"] = json!([namespace]);
    json!({"apiVersion": "trimtab.dev/v1", "kind": "ReconcileModule", "metadata": {"name": namespace}, "spec": spec})
}

fn manifests(arena: &Arena, part: &str, modules: &[Value]) -> String {
    let file = arena.scratch.file(
        "modules",
        String::from_iter(modules.iter().map(Value::to_string)),
    );
    Trimtab::new(["manifests", "--only", part, "-m", &file])
        .run()
        .exits(0)
        .stdout
}

fn apply(arena: &Arena, objects: &str) {
    arena
        .plane
        .kubectl(&["apply", "--server-side", "-f", "-"], objects);
}

fn install_host() -> Option<Arena> {
    let arena = Arena::start()?;
    apply(&arena, &Trimtab::new(["manifests"]).run().exits(0).stdout);
    arena.plane.await_own_kinds();
    Some(arena)
}

fn start_host(arena: &Arena) -> Host {
    let command = Replica::command(
        &arena.plane,
        "trimtab",
        &arena.scratch,
        &["--listen=127.0.0.1:0"],
    );
    command.spawn()
}

/// The seconds until each of `count` namespaces is served, the MiB at rest, and the share of a core at rest.
fn measure(arena: &Arena, count: usize, round: usize) -> [f64; 3] {
    let observer = Observer::start(arena, config_maps(), "");
    let command = Replica::command(
        &arena.plane,
        "trimtab",
        &arena.scratch,
        &["--listen=127.0.0.1:0"],
    );
    let start = Instant::now();
    let host = command.spawn();
    let served = observer.until(count, |_, map| {
        map["metadata"]["annotations"]["round"] == format!("{round}-a")
    });
    std::thread::sleep(IDLE / 2);
    let before = cpu_seconds(&host);
    std::thread::sleep(IDLE);
    let idle = (cpu_seconds(&host) - before) / IDLE.as_secs_f64();
    let memory = mebibytes(&host, "VmRSS");
    host.terminate();
    [(served - start).as_secs_f64(), memory, idle * 100.0]
}

fn many(size: Size, table: &mut Table) {
    let count = size.of(200);
    let mut results = Vec::new();
    for is_teams in [true, false] {
        let Some(arena) = install_host() else { return };
        let namespaces = Vec::from_iter((0..count).map(|index| format!("team{index}")));
        for namespace in &namespaces {
            arena.create(
                namespace,
                [input(namespace, "a", json!({"value": "a"}))].into_iter(),
            );
        }
        let run = |count: usize, round: usize| {
            let module = |namespace: &String| match is_teams {
                true => of_team(namespace, "policy", policy(round)),
                false => of_platform(namespace, policy(round)),
            };
            let modules = Vec::from_iter(namespaces[..count].iter().map(module));
            apply(&arena, &manifests(&arena, "modules", &modules));
            measure(&arena, count, round)
        };
        let [_, with_one, _] = run(1, 0);
        let rounds = Vec::from_iter((1..=size.rounds).map(|round| run(count, round)));
        let column = |index: usize| Samples::from_iter(rounds.iter().map(|own| own[index]));
        let each = rounds
            .iter()
            .map(|own| (own[1] - with_one) / (count - 1) as f64);
        results.push([column(0), column(1), each.collect(), column(2)]);
    }

    let rows = [
        (
            format!("From the start until {count} teams are served"),
            "s",
        ),
        (format!("Memory with {count} teams"), "MiB"),
        ("Memory for each further team".into(), "MiB"),
        (format!("Of a core at rest, with {count} teams"), "%"),
    ];
    for (index, (name, unit)) in rows.iter().enumerate() {
        table.ratio(
            name,
            unit,
            &results[0][index],
            ("as ReconcileModules", &results[1][index]),
        );
    }
}

#[derive(Clone, Copy)]
enum Trouble {
    None,
    /// Ten modules under ten accounts do this for each of many objects.
    Acting(&'static str),
    /// Ten modules that nobody has compiled yet.
    Compiling,
    /// Far more modules than the host runs.
    Flooding,
}

fn trouble(size: Size, table: &mut Table) {
    let Some(arena) = install_host() else { return };
    let cases = [
        ("no trouble", Trouble::None),
        (
            "10 modules that spin on 100 objects",
            Trouble::Acting("loop"),
        ),
        (
            "10 modules that run out of memory on 100 objects",
            Trouble::Acting("hog"),
        ),
        ("10 modules to compile", Trouble::Compiling),
        ("1000 modules", Trouble::Flooding),
    ];
    for (index, (name, trouble)) in cases.into_iter().enumerate() {
        let run = |round| beside(&arena, &format!("run{index}-{round}"), trouble, size);
        let rounds = Vec::from_iter((0..size.rounds).map(run));
        for (column, what) in ["slowest edit", "swap"].into_iter().enumerate() {
            let samples = Samples::from_iter(rounds.iter().map(|own| own[column]));
            table.alone(
                &format!("A team's {what}, beside one with {name}"),
                "ms",
                &samples,
            );
        }
    }
}

/// The milliseconds of a healthy team's slowest edit, and of a swap of its policy, while another has `trouble`.
fn beside(arena: &Arena, run: &str, trouble: Trouble, size: Size) -> [f64; 2] {
    let (healthy, other) = (format!("{run}-a"), format!("{run}-b"));
    let count = size.of(100);
    let inputs =
        (0..count).map(|index| input(&healthy, &format!("m{index}"), json!({"value": "a"})));
    arena.create(&healthy, inputs);
    let troubled = prepare_trouble(arena, &other, trouble, size);

    let changes = Observer::start(arena, config_maps(), &healthy);
    apply(
        arena,
        &manifests(arena, "modules", &[of_team(&healthy, "policy", policy(0))]),
    );
    let host = start_host(arena);
    changes.until(count, |_, _| true);
    await_rest(&host);

    let patch = |kind: Kind, name: &str, patch: Value| {
        let request = Request::new("bench", kind.key(&healthy, name), Verb::MergePatch(patch));
        let clusters = arena.clusters.clone();
        arena
            .runtime
            .spawn(async move { clusters.send(&request).await.unwrap() });
        Instant::now()
    };
    let (sent, swapped) = std::thread::scope(|scope| {
        scope.spawn(|| arena.create(&other, troubled.into_iter()));
        let edit = |index: usize| {
            std::thread::sleep(PACE);
            patch(
                config_maps(),
                &format!("m{index}"),
                json!({"data": {"value": index.to_string()}}),
            )
        };
        let sent = Vec::from_iter((0..count).map(edit));
        let modules = Kind::new("trimtab.dev/v1", "NamespacedReconcileModule");
        (sent, patch(modules, "policy", json!({"spec": policy(1)})))
    });

    let mut slowest = Duration::ZERO;
    let mut pending = vec![true; count];
    let mut first_swapped = None;
    changes.until(count, |seen, map| {
        let annotation = map["metadata"]["annotations"]["round"].as_str().unwrap();
        let (round, value) = annotation.split_once('-').unwrap();
        if let Ok(index) = value.parse::<usize>()
            && std::mem::take(&mut pending[index])
        {
            slowest = slowest.max(seen - sent[index]);
        }
        if round == "1" {
            first_swapped.get_or_insert(seen);
        }
        round == "1" && value != "a"
    });
    host.terminate();
    for namespace in [&healthy, &other] {
        let all = format!("/apis/trimtab.dev/v1/namespaces/{namespace}/namespacedreconcilemodules");
        arena.plane.kubectl(&["delete", "--raw", &all], "");
    }
    let kubeconfig = arena.plane.kubeconfig().display().to_string();
    Trimtab::new(["held", "--release", "--kubeconfig", &kubeconfig])
        .run()
        .exits(0);
    [slowest, first_swapped.unwrap() - swapped].map(|time| time.as_secs_f64() * 1e3)
}

/// Creates all that the trouble needs but its modules, and gives those.
fn prepare_trouble(arena: &Arena, namespace: &str, trouble: Trouble, size: Size) -> Vec<Value> {
    arena.create(namespace, std::iter::empty());
    let code = std::fs::read(arena.scratch.module("unruly")).unwrap();
    let compiled = |index: usize| {
        // A custom section gives it a digest that no cache has.
        let mut section = vec![0, 10, 1, b'x'];
        section.extend(fastrand::u64(..).to_le_bytes());
        let is_new = matches!(trouble, Trouble::Compiling);
        let name = format!("m{index}");
        let file = arena.scratch.file(
            &name,
            [&code[..], if is_new { &section } else { &[] }].concat(),
        );
        let store = [
            "-n",
            namespace,
            "create",
            "configmap",
            &name,
            "--from-file",
            &file,
        ];
        arena.plane.kubectl(&store, "");
        of_team(
            namespace,
            &name,
            json!({"source": format!("configmap://{name}/{name}"), "selector": "input"}),
        )
    };
    let modules = match trouble {
        Trouble::None => return Vec::new(),
        Trouble::Flooding => {
            let module = |index| of_team(namespace, &format!("m{index}"), policy(0));
            return Vec::from_iter((0..size.of(1000)).map(module));
        }
        Trouble::Compiling | Trouble::Acting(_) => Vec::from_iter((0..10).map(compiled)),
    };
    if let Trouble::Acting(act) = trouble {
        let inputs = (0..size.of(100))
            .map(|index| input(namespace, &format!("i{index}"), json!({"act": act})));
        arena.create(namespace, inputs);
    }

    // With a cache of its own, `manifests` compiles nothing for the host.
    let file = arena.scratch.file(
        "modules",
        String::from_iter(modules.iter().map(Value::to_string)),
    );
    let command = Trimtab::new(["manifests", "--only=modules", "-m", &file]);
    let printed = command
        .env("TRIMTAB_CACHE_DIR", &arena.scratch.path("cache"))
        .run()
        .exits(0);
    let is_module = |own: &Value| own["kind"] == "NamespacedReconcileModule";
    let (modules, roles): (Vec<_>, Vec<_>) =
        documents(&printed.stdout).into_iter().partition(is_module);
    arena.create(namespace, roles.into_iter());
    modules
}
