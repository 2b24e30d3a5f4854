//! The commands that need no cluster.

use std::time::{Duration, Instant};

use serde_json::json;
use trimtab_files::yaml;
use trimtab_testkit::{Host, Scratch, Trimtab, eventually, example, released_example};

use crate::peers::{self, cpu_seconds, mebibytes};
use crate::table::{Samples, Table, figure};
use crate::{Size, objects};

/// The seconds, the most MiB and the seconds of CPU that a command takes. It must print `proof`.
pub fn measure(command: Trimtab, proof: &str) -> [f64; 3] {
    measure_process(|| command.spawn(), proof)
}

fn measure_process(spawn: impl FnOnce() -> Host, proof: &str) -> [f64; 3] {
    let start = Instant::now();
    let mut process = spawn();
    let mut peak = 0.0;
    // Its CPU can be read until it is reaped.
    while !process.proc("stat").contains(") Z ") {
        peak = mebibytes(&process, "VmHWM").max(peak);
        let pause =
            (start.elapsed() / 200).clamp(Duration::from_millis(1), Duration::from_millis(20));
        std::thread::sleep(pause);
    }
    let seconds = start.elapsed().as_secs_f64();
    let cpu = cpu_seconds(&process);
    eventually("it has ended", || process.ended().is_some());
    let log = process.log();
    assert!(
        process.ended() == Some(0) && log.contains(proof),
        "no `{proof}` in: {log:.2000}"
    );
    [seconds, peak, cpu]
}

/// Measures a command on some objects and on ten times as many, in turn.
fn scale(
    name: &str,
    most: usize,
    size: Size,
    table: &mut Table,
    prepare: impl Fn(usize, &Scratch) -> (Vec<String>, String),
) {
    let counts = [size.of(most / 10), size.of(most / 10) * 10];
    let scratches = counts.map(|_| Scratch::default());
    let commands = [0, 1].map(|index| prepare(counts[index], &scratches[index]));
    // No round should pay for filling the compile cache.
    Trimtab::new(&commands[0].0).run();
    let rounds = Vec::from_iter((0..size.rounds).map(|_| {
        commands
            .each_ref()
            .map(|(args, proof)| measure(Trimtab::new(args), proof))
    }));
    for (index, (what, unit)) in [("time", "s"), ("memory", "MiB")].into_iter().enumerate() {
        let [small, large] =
            [0, 1].map(|side| Samples::from_iter(rounds.iter().map(|round| round[side][index])));
        let rate = if index == 0 {
            format!(" ({} a second)", figure(counts[1] as f64 / large.median()))
        } else {
            String::new()
        };
        table.ratio(
            &format!("{name}, {}: {what}{rate}", counts[1]),
            unit,
            &large,
            (&counts[0].to_string(), &small),
        );
    }
}

pub fn plan(size: Size, table: &mut Table) {
    let count = size.of(100_000);
    let scratch = Scratch::default();
    let deployments = || (0..count).map(|index| objects::deployment("a", index, 1, 2));
    let lines = Vec::from_iter(deployments().map(|own| own.to_string()));
    let stream = scratch.file("stream.json", lines.join("\n"));
    let plan =
        |path: &str| Trimtab::new(["plan", "-o", "json", "-m", "version-annotation", "-f", path]);
    let proof = format!("\"name\": \"d{}\"", count - 1);

    let few = scratch.file("few.json", lines[..size.of(1000)].join("\n"));
    let native = peers::native(&["plan", &few]).output().unwrap();
    assert_eq!(
        plan(&few).run().stdout,
        String::from_utf8(native.stdout).unwrap()
    );

    let mut ours = Vec::new();
    let mut theirs = Vec::new();
    let mut baselines = Vec::new();
    for _ in 0..size.rounds {
        if let Some(mut baseline) = peers::baseline() {
            baseline.args([
                "plan",
                "-o",
                "json",
                "-m",
                "version-annotation",
                "-f",
                &stream,
            ]);
            baselines.push(measure_process(|| Host::spawn(&mut baseline), &proof));
        }
        ours.push(measure(plan(&stream), &proof));
        theirs.push(measure_process(
            || Host::spawn(&mut peers::native(&["plan", &stream])),
            &proof,
        ));
    }
    let column = |rounds: &[[f64; 3]], index: usize| {
        Samples::from_iter(rounds.iter().map(|round| round[index]))
    };
    for (index, what) in [(0, "time"), (2, "CPU")] {
        let name = format!("`plan` on {count} objects: {what}");
        table.ratio(
            &name,
            "s",
            &column(&ours, index),
            ("native", &column(&theirs, index)),
        );
        if !baselines.is_empty() {
            let baseline = ("baseline", &column(&baselines, index));
            table.ratio(&name, "s", &column(&ours, index), baseline);
        }
    }

    let mut memory = |what: &str, path: &str, peaks: Samples| {
        let input = Samples(vec![
            std::fs::metadata(path).unwrap().len() as f64 / f64::from(1 << 20),
        ]);
        let name = format!("`plan`'s peak memory, {what}");
        table.ratio(&name, "MiB", &peaks, ("the input", &input));
    };
    memory("JSON objects", &stream, column(&ours, 1));
    let json_list = format!(
        r#"{{"apiVersion":"v1","items":[{}],"kind":"List"}}"#,
        lines.join(",")
    );
    let items = String::from_iter(deployments().map(|own| yaml::to_string(&json!([own]))));
    let yaml_list = format!("apiVersion: v1\nitems:\n{items}kind: List\n");
    for (what, text) in [("one JSON List", json_list), ("one YAML List", yaml_list)] {
        let path = scratch.file("list", text);
        memory(what, &path, Samples(vec![measure(plan(&path), &proof)[1]]));
    }
}

/// What once took the square of the owners.
pub fn growth(size: Size, table: &mut Table) {
    scale(
        "`simulate` with a list by label for each owner",
        5000,
        size,
        table,
        |count, scratch| {
            let mut state = String::new();
            for index in 0..count {
                let labels = json!({"app": "shop", "owner": format!("o{index}")});
                let metadata =
                    json!({"name": format!("m{index}"), "namespace": "a", "labels": labels});
                state += &json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata})
                    .to_string();
                state += &objects::owner("a", index).to_string();
            }
            let selector = "app=shop,owner=${object.metadata.name}";
            let patch =
                json!({"metadata": {"annotations": {"maps": "${string(size(reads.maps))}"}}});
            let config = json!({
                "match": {"apiVersion": objects::OWNER_VERSION, "kind": "ClusterIngress"},
                "reads": {"maps": {"apiVersion": "v1", "kind": "ConfigMap", "selector": selector}},
                "rules": [{"name": "count", "mutate": patch, "keep": true}],
            });
            let module = scratch.file(
                "module",
                objects::resource("count", "builtin:rules", config),
            );
            let crd = released_example("generation-gate/crd.yaml");
            let args = [
                "simulate",
                "-m",
                &module,
                "-f",
                &crd,
                "-f",
                &scratch.file("state", state),
            ]
            .map(String::from);
            (args.into(), format!("and {count} writes"))
        },
    );

    scale(
        "`test` with two CEL invariants over the owners",
        5000,
        size,
        table,
        |count, scratch| {
            let has_child = "!has(ClusterIngress[name].status) || name in ConfigMap";
            let has_domain =
                "ClusterIngress[after.metadata.name].spec.ingressDomain == after.data.domain";
            let owners =
                String::from_iter((0..count).map(|index| objects::owner("a", index).to_string()));
            let scenario = json!({
                "apiVersion": "trimtab.dev/v1",
                "kind": "Scenario",
                "namespace": "a",
                "modules": [scratch.file("module.yaml", objects::owners_module())],
                "files": [released_example("generation-gate/crd.yaml"), scratch.file("owners.json", owners)],
                "invariants": [
                    {"name": "a status follows the child", "always": format!("ClusterIngress.all(name, {has_child})")},
                    {"name": "a child has its owner's domain", "of": "ConfigMap", "eachChange": has_domain},
                ],
                "steps": [{"expect": {"count": {"ConfigMap": count}}}],
            });
            let path = scratch.file("scenario.json", scenario.to_string());
            (vec!["test".into(), path], "1 passed".into())
        },
    );
}

pub fn simulate(size: Size, table: &mut Table) {
    scale(
        "`simulate` with owners",
        10_000,
        size,
        table,
        |count, scratch| {
            let state = scratch.file(
                "state",
                String::from_iter((0..count).map(|index| objects::owner("a", index).to_string())),
            );
            let (module, crd) = (
                scratch.file("module", objects::owners_module()),
                released_example("generation-gate/crd.yaml"),
            );
            (
                ["simulate", "-m", &module, "-f", &crd, "-f", &state]
                    .map(String::from)
                    .into(),
                format!("and {} writes", 3 * count),
            )
        },
    );
}

pub fn start(size: Size, table: &mut Table) {
    let millis = |cache: &Scratch| {
        let plan = Trimtab::new([
            "plan",
            "-m",
            "version-annotation",
            "-f",
            &example("version-annotation"),
        ]);
        measure(
            plan.env("TRIMTAB_CACHE_DIR", &cache.path("")),
            "is rolled out",
        )[0] * 1e3
    };
    let caches = Vec::from_iter((0..size.rounds).map(|_| Scratch::default()));
    let cold = caches.iter().map(millis).collect();
    table.alone(
        "Start to first decision and exit, warm cache",
        "ms",
        &(0..size.rounds * 7).map(|_| millis(&caches[0])).collect(),
    );
    table.alone("The same, cold", "ms", &cold);
    let largest = trimtab_bundled::MODULES
        .iter()
        .filter(|(name, _)| *name != "rules")
        .map(|(_, bytes)| bytes.len())
        .max()
        .unwrap();
    table.alone(
        "The largest bundled module but `rules`",
        "KiB",
        &Samples(vec![largest as f64 / 1024.0]),
    );
}
