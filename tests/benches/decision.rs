//! One decision in the sandbox, beside the same function compiled natively.
//!
//! Both run `version-annotation` on a rolled-out Deployment of about 6 KB, and return a patch and an
//! Event. The sandbox's time includes a new instance, its limits and the copies in and out.

use std::hint::black_box;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use trimtab_engine::{Limits, Module};
use trimtab_memory::Cluster;
use trimtab_model::Object;
use trimtab_sandbox::Sandbox;
use trimtab_sdk::export::{self, wit};
use trimtab_sdk::patterns::version_annotation::{self, DESIRED};

fn deployment() -> Value {
    let container = |index: usize| {
        let env =
            (0..16).map(|n| json!({"name": format!("SETTING_{n}"), "value": format!("value-{index}-{n}")}));
        json!({"name": format!("c{index}"), "image": "registry.example/driver:4.18.0", "env": Vec::from_iter(env),
            "args": ["--endpoint=unix:///csi/csi.sock", "--v=2"], "ports": [{"containerPort": 8080, "protocol": "TCP"}],
            "resources": {"requests": {"cpu": "10m", "memory": "50Mi"}}})
    };
    json!({"apiVersion": "apps/v1", "kind": "Deployment",
        "metadata": {"name": "controller", "namespace": "csi", "generation": 2, "annotations": {DESIRED: "4.18.0"}},
        "spec": {"replicas": 2, "template": {"spec": {"containers": Vec::from_iter((0..6).map(container))}}},
        "status": {"observedGeneration": 2, "replicas": 2, "updatedReplicas": 2, "availableReplicas": 2,
            "conditions": [{"type": "Progressing", "status": "True", "reason": "NewReplicaSetAvailable"}]}})
}

fn main() {
    // `cargo test` runs this without the flag, only to see that it still works.
    let (rounds, calls) = if std::env::args().any(|arg| arg == "--bench") { (21, 1000) } else { (1, 1) };
    let bytes = trimtab_bundled::get("version-annotation").unwrap();
    let (component, limits) = (Sandbox::new(None).unwrap().load(bytes).unwrap(), Limits::default());
    let manifest = component.describe("{}", limits).unwrap();
    let module = Arc::new(Module::new("bench", Arc::new(component), manifest, limits));
    let key = Object::key_of("", &deployment()).unwrap();
    let cluster = Cluster::new(Default::default(), vec![(key.clone(), deployment())], Default::default());
    let engine = trimtab_memory::start(&cluster, vec![module], 0);
    let object = cluster.objects().get(&key).unwrap().json();

    let time = |call: &mut dyn FnMut() -> usize| {
        let start = Instant::now();
        (0..calls).for_each(|_| assert_eq!(black_box(call()), 2, "a patch and an Event"));
        start.elapsed() / calls
    };
    let native = || {
        let request = || wit::Request {
            module: "bench".into(),
            object: object.into(),
            cluster: None,
            standing: wit::Standing::Active,
            config: "{}".into(),
            now_ms: 0,
            failures: Vec::new(),
            clusters: Vec::new(),
            options: None,
        };
        time(&mut || export::reconcile(request(), version_annotation::reconcile).unwrap().actions.len())
    };
    let sandboxed = || {
        let mut jobs = Vec::from_iter((0..calls).map(|_| engine.clone().poll_job(cluster.now).unwrap()));
        time(&mut || jobs.pop().unwrap().call().unwrap().actions.len())
    };
    let (mut natives, mut sandboxes): (Vec<_>, Vec<_>) = (0..rounds).map(|_| (native(), sandboxed())).unzip();

    println!(
        "One decision on a Deployment of {} bytes: median of {rounds} rounds (least to most)",
        object.len()
    );
    let report = |name: &str, times: &mut [Duration]| {
        times.sort();
        let median = times[times.len() / 2];
        println!("  {name:<8} {median:>8.1?} ({:.1?} to {:.1?})", times[0], times[times.len() - 1]);
        median
    };
    let (native, sandbox) = (report("native", &mut natives), report("sandbox", &mut sandboxes));
    println!("  ratio    {:>8.2}", sandbox.div_duration_f64(native));
}
