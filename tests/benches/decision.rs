//! One decision in the sandbox, beside the same function compiled natively, which parses the whole object.
//!
//! Both run `version-annotation` on a rolled-out Deployment of about 6 KB, and return a patch and an
//! Event. The sandbox's time includes a new instance, its limits and the copies in and out.

use std::hint::black_box;
use std::sync::Arc;
use std::time::Instant;

use trimtab_engine::{Limits, Module};
use trimtab_memory::Cluster;
use trimtab_model::Object;
use trimtab_sandbox::Sandbox;
use trimtab_sdk::export::{self, wit};
use trimtab_sdk::patterns::version_annotation;

use crate::table::{Samples, Table};
use crate::{Size, objects};

pub fn run(size: Size, table: &mut Table) {
    let (calls, deployment, limits) = (
        size.of(1000),
        objects::deployment("csi", 0, 6, 16),
        Limits::default(),
    );
    let component = Arc::new(
        Sandbox::new(None)
            .unwrap()
            .load(trimtab_bundled::get("version-annotation").unwrap())
            .unwrap(),
    );
    let module = Module::new(
        "bench",
        component.clone(),
        component.describe("bench", "{}", limits).unwrap(),
        limits,
    );
    let mut whole = module.clone();
    whole.manifest.fields.clear();
    let (key, text) = (
        Object::key_of("", &deployment).unwrap(),
        deployment.to_string(),
    );
    let cluster = Cluster::new(
        Default::default(),
        vec![(key, deployment)],
        Default::default(),
    );

    let micros = |call: &mut dyn FnMut() -> usize| {
        let start = Instant::now();
        (0..calls).for_each(|_| assert_eq!(black_box(call()), 2, "a patch and an Event"));
        start.elapsed().as_secs_f64() * 1e6 / calls as f64
    };
    let request = || wit::Request {
        module: "bench".into(),
        object: text.clone(),
        cluster: None,
        standing: wit::Standing::Active,
        config: "{}".into(),
        now_ms: 0,
        failures: Vec::new(),
        clusters: Vec::new(),
        options: None,
    };
    let sandboxed = |module: &Module| {
        let engine = trimtab_memory::start(&cluster, vec![Arc::new(module.clone())], 0);
        let mut jobs =
            Vec::from_iter((0..calls).map(|_| engine.clone().poll_job(cluster.now).unwrap()));
        micros(&mut || jobs.pop().unwrap().call().unwrap().actions.len())
    };
    let [mut native, mut named, mut all] = <[Samples; 3]>::default();
    for _ in 0..size.rounds * 7 {
        native.0.push(micros(&mut || {
            export::reconcile(request(), version_annotation::reconcile)
                .unwrap()
                .actions
                .len()
        }));
        named.0.push(sandboxed(&module));
        all.0.push(sandboxed(&whole));
    }
    table.ratio(
        &format!("One decision, {:.1} KB Deployment", text.len() as f64 / 1e3),
        "µs",
        &named,
        ("native", &native),
        Some(2.0),
    );
    table.ratio(
        "The same, if the manifest names no fields",
        "µs",
        &all,
        ("native", &native),
        None,
    );
}
