//! What a policy costs: fuel for each decision, the component's size, and the first start.

use std::sync::Arc;

use serde_json::{Value, json};
use trimtab_engine::{Limits, Module};
use trimtab_memory::Cluster;
use trimtab_model::Object;
use trimtab_sandbox::Sandbox;
use trimtab_testkit::{Scratch, Trimtab, example};

use crate::table::{Samples, Table};
use crate::{Size, objects, offline};

/// Each is true of the measured Deployment, so none ends early.
const EXPRESSIONS: [&str; 10] = [
    "object.metadata.?labels.tier.orValue('web') == 'web'",
    "has(object.metadata.annotations)",
    "object.spec.replicas >= 2 && object.spec.replicas <= 10",
    "object.metadata.name.matches('^[a-z][a-z0-9-]*$')",
    "!(object.metadata.namespace in ['default', 'kube-system'])",
    "object.spec.template.spec.containers.all(c, c.image.startsWith('registry.example/'))",
    "!object.spec.template.spec.containers.exists(c, c.image.endsWith(':latest'))",
    "object.spec.template.spec.containers.all(c, quantity(c.resources.requests.memory).isLessThan(quantity('1Gi')))",
    "object.status.conditions.exists(c, c.type == 'Progressing' && c.status == 'True')",
    "timestamp(object.metadata.creationTimestamp) + duration('24h') > now",
];

pub fn run(size: Size, table: &mut Table) {
    let bytes = trimtab_bundled::get("rules").unwrap();
    let fuel = Samples(vec![fuel(bytes) as f64 / 1e6]);
    table.alone("`rules`: fuel for ten expressions", "million", &fuel);
    let kibibytes = Samples(vec![bytes.len() as f64 / 1024.0]);
    table.alone("`rules`: the component", "KiB", &kibibytes);

    let folder = example("rules/tenant-defaults");
    let module = format!("{folder}/module.yaml");
    let seconds = |cache: &Scratch| {
        let plan = Trimtab::new(["plan", "-f", &folder, "-m", &module]);
        offline::measure(
            plan.env("TRIMTAB_CACHE_DIR", &cache.path("")),
            "2 to create",
        )[0]
    };
    let caches = Vec::from_iter((0..size.rounds).map(|_| Scratch::default()));
    let cold = caches.iter().map(seconds).collect();
    table.alone("`rules`: the first `plan`, cold cache", "s", &cold);
    let warm = caches.iter().map(|cache| seconds(cache) * 1e3).collect();
    table.alone("The same, warm", "ms", &warm);
}

fn fuel(bytes: &[u8]) -> u64 {
    let rule = |(index, text)| json!({"name": format!("r{index}"), "require": text});
    let rules = Value::from_iter(EXPRESSIONS.iter().enumerate().map(rule));
    let config = json!({"match": {"apiVersion": "apps/v1", "kind": "Deployment"}, "rules": rules});

    let limits = Limits::default();
    let component = Arc::new(Sandbox::new(None).unwrap().load(bytes).unwrap());
    let manifest = component
        .describe("bench", &config.to_string(), limits)
        .unwrap();
    let mut module = Module::new("bench", component, manifest, limits);
    module.config = config.to_string().into();

    let deployment = objects::deployment("shop", 0, 2, 4);
    let objects = vec![(Object::key_of("", &deployment).unwrap(), deployment)];
    let cluster = Cluster::new(Default::default(), objects, Default::default());
    let mut engine = trimtab_memory::start(&cluster, vec![Arc::new(module)], 0);
    let decision = engine.poll_job(cluster.now).unwrap().run();
    assert!(decision.result.unwrap().violations.is_empty());
    decision.fuel
}
