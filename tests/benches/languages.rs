//! `secret-copier` in each language, beside the Rust one: size, cold start and one decision.

use std::sync::Arc;
use std::time::Instant;

use serde_json::json;
use trimtab_engine::{Limits, Module};
use trimtab_memory::Cluster;
use trimtab_model::Object;
use trimtab_sandbox::Sandbox;
use trimtab_testkit::{Language, Project, Scratch, Trimtab, documents, example};

use crate::table::{Samples, Table};
use crate::{Size, objects, offline};

pub fn run(size: Size, table: &mut Table) {
    measure(
        "Rust",
        &example("secret-copier/secret-copier.wasm"),
        size,
        table,
    );
    // `tests/languages` builds them all, and one is enough to see that this still works.
    let languages = [
        ("Go", Language::Go),
        ("TypeScript", Language::TypeScript),
        ("Python", Language::Python),
    ];
    let count = if size.divisor == 1 {
        languages.len()
    } else {
        1
    };
    for (name, language) in languages.into_iter().take(count) {
        let start = Instant::now();
        let Some(mut project) = Project::new(language) else {
            continue;
        };
        project.run(
            "TRIMTAB_CACHE_DIR=$PWD/.cache GOCACHE=$PWD/.go make test",
            "1 passed",
        );
        let seconds = Samples(vec![start.elapsed().as_secs_f64()]);
        table.alone(
            &format!("{name}: from `trimtab new` to a passing test"),
            "s",
            &seconds,
        );
        measure(
            name,
            &project.build("examples/secret-copier", "pure"),
            size,
            table,
        );
    }
}

fn measure(name: &str, path: &str, size: Size, table: &mut Table) {
    let bytes = std::fs::read(path).unwrap();
    let mebibytes = Samples(vec![bytes.len() as f64 / f64::from(1 << 20)]);
    table.alone(&format!("{name}: the component"), "MiB", &mebibytes);

    let config = json!({"from": "vault", "to": "example.com/team"});
    let state = example("secret-copier/state.yaml");
    let first_plan = |_| {
        let scratch = Scratch::default();
        let module = scratch.file(
            "module.yaml",
            objects::resource("copier", path, config.clone()),
        );
        let plan = Trimtab::new(["plan", "-f", &state, "-m", &module]);
        offline::measure(
            plan.env("TRIMTAB_CACHE_DIR", &scratch.path("cache")),
            "1 to create",
        )
    };
    let rounds = Vec::from_iter((0..size.rounds).map(first_plan));
    for (index, (what, unit)) in [
        ("the first `plan`, cold cache", "s"),
        ("its peak memory", "MiB"),
    ]
    .into_iter()
    .enumerate()
    {
        let samples = rounds.iter().map(|round| round[index]).collect();
        table.alone(&format!("{name}: {what}"), unit, &samples);
    }

    let limits = Limits::default();
    let component = Arc::new(Sandbox::new(None).unwrap().load(&bytes).unwrap());
    let manifest = component
        .describe("copier", &config.to_string(), limits)
        .unwrap();
    let mut module = Module::new("copier", component, manifest, limits);
    module.config = config.to_string().into();
    let given = documents(&std::fs::read_to_string(state).unwrap());
    let keyed = given
        .into_iter()
        .map(|value| (Object::key_of("", &value).unwrap(), value));
    let cluster = Cluster::new(
        Default::default(),
        Vec::from_iter(keyed),
        Default::default(),
    );
    let engine = trimtab_memory::start(&cluster, vec![Arc::new(module)], 0);

    let calls = size.of(200);
    let micros = |_| {
        let jobs =
            Vec::from_iter((0..calls).map(|_| engine.clone().poll_job(cluster.now).unwrap()));
        let start = Instant::now();
        for job in jobs {
            assert_eq!(job.call().unwrap().actions.len(), 3);
        }
        start.elapsed().as_secs_f64() * 1e6 / calls as f64
    };
    let samples = (0..size.rounds * 7).map(micros).collect();
    table.alone(&format!("{name}: one decision"), "µs", &samples);
}
