//! The commands that need no cluster.

use std::time::{Duration, Instant};

use serde_json::Value;
use trimtab_testkit::{Scratch, Trimtab, example, released_example};

use crate::table::{Samples, Table, figure};
use crate::{Size, objects};

/// The seconds and the most MiB that a command takes. It must print `proof`.
pub fn measure(command: Trimtab, proof: &str) -> [f64; 2] {
    let (start, mut process, mut peak) = (Instant::now(), command.spawn(), 0);
    while process.ended().is_none() {
        peak = peak.max(process.memory("VmHWM"));
        std::thread::sleep(Duration::from_millis(1));
    }
    let seconds = start.elapsed().as_secs_f64();
    assert!(
        process.ended() == Some(0) && process.log().contains(proof),
        "no `{proof}`"
    );
    [seconds, peak as f64 / 1024.0]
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
            Some(12.0),
        );
    }
}

pub fn plan(size: Size, table: &mut Table) {
    for (format, write, between) in [
        ("JSON", Value::to_string as fn(&Value) -> String, "\n"),
        ("YAML", trimtab_files::yaml::to_string, "---\n"),
    ] {
        scale(
            &format!("`plan` on {format} objects"),
            100_000,
            size,
            table,
            |count, scratch| {
                let text = Vec::from_iter(
                    (0..count).map(|index| write(&objects::deployment("a", index, 1, 2))),
                )
                .join(between);
                (
                    [
                        "plan",
                        "-m",
                        "version-annotation",
                        "-f",
                        &scratch.file("state", text),
                    ]
                    .map(String::from)
                    .into(),
                    format!(" {count} to change"),
                )
            },
        );
    }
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
        Some(50.0),
    );
    table.alone("The same, cold", "ms", &cold, None);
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
        Some(500.0),
    );
}
