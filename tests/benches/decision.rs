//! One decision in the sandbox, beside the same function compiled natively. Both get the same fields.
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

use crate::table::{Samples, Table};
use crate::{Size, native_plan, objects};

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
    let cached = cluster.objects().iter().next().unwrap();
    let native = |module: &Module| {
        micros(&mut || {
            native_plan::decide(module.manifest.show(cached))
                .actions
                .len()
        })
    };
    let sandboxed = |module: &Module| {
        let engine = trimtab_memory::start(&cluster, vec![Arc::new(module.clone())], 0);
        let mut jobs =
            Vec::from_iter((0..calls).map(|_| engine.clone().poll_job(cluster.now).unwrap()));
        micros(&mut || jobs.pop().unwrap().call().unwrap().actions.len())
    };
    let first = format!(
        "One decision, {:.1} KB Deployment, the fields that it names",
        text.len() as f64 / 1e3
    );
    for (name, module) in [(&*first, &module), ("The same, all fields", &whole)] {
        let [mut ours, mut theirs] = <[Samples; 2]>::default();
        for _ in 0..size.rounds * 7 {
            theirs.0.push(native(module));
            ours.0.push(sandboxed(module));
        }
        table.ratio(name, "µs", &ours, ("native", &theirs));
    }
}
