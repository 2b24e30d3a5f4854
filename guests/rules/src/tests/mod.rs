mod loading;
mod removing;
mod templates;

use trimtab_sdk::fake::Fake;
use trimtab_sdk::prelude::*;

use crate::{describe, reconcile};

fn yaml(text: &str) -> Value {
    trimtab_sdk::yaml::parse(text).unwrap().remove(0).value
}

/// A config for Sites, with the other keys in `rest`.
fn config(rest: &str) -> Value {
    let mut config = yaml(rest);
    config["match"] = json!({"apiVersion": "x.dev/v1", "kind": "Site"});
    config
}

/// A cluster with one Site, which has this spec.
fn site(rest: &str, spec: Value) -> (Fake, Ref) {
    let mut cluster = Fake::new(describe, reconcile, config(rest));
    let site = cluster.put(json!({"apiVersion": "x.dev/v1", "kind": "Site", "spec": spec,
        "metadata": {"name": "one", "namespace": "ns", "creationTimestamp": "2026-01-01T00:00:00Z"}}));
    (cluster, site)
}

fn config_map(name: &str, data: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "namespace": "ns"}, "data": data})
}

fn failure(cluster: &Fake, target: &Ref) -> String {
    cluster.decide(target).err().expect("it fails").to_string()
}
