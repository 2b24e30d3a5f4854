//! The module that every case runs: it may do anything to a few kinds, and returns the case's plan.

use std::time::Duration;

use trimtab_sdk::prelude::*;

pub const FINALIZER: &str = "test.dev/hold";
/// The name that the fake runs a module under.
pub const NAME: &str = "test";
pub const RESYNC: Duration = Duration::from_secs(60);

fn named(api_version: &str, kind: &str, name: &str) -> Ref {
    Kind::new(api_version, kind).named(Some("default"), name)
}

/// The one object that is reconciled.
pub fn owner() -> Ref {
    named("test.dev/v1", "Widget", "w")
}

/// Of the kind that children have.
pub fn gadget(name: &str) -> Ref {
    named("test.dev/v1", "Gadget", name)
}

/// The module sees only those with the label `app=mine`.
pub fn gizmo(name: &str) -> Ref {
    named("test.dev/v1", "Gizmo", name)
}

/// The module may only read these.
pub fn notice(name: &str) -> Ref {
    named("test.dev/v1", "Notice", name)
}

/// The module's manifest does not name these.
pub fn stranger(name: &str) -> Ref {
    named("test.dev/v1", "Stranger", name)
}

pub fn config_map(name: &str) -> Ref {
    named("v1", "ConfigMap", name)
}

pub fn secret(name: &str) -> Ref {
    named("v1", "Secret", name)
}

/// `fields`, with the kind and name of `target`.
pub fn manifest_of(target: &Ref, mut fields: Value) -> Value {
    fields["apiVersion"] = json!(target.kind.api_version);
    fields["kind"] = json!(target.kind.kind);
    fields["metadata"]["name"] = json!(target.name);
    fields["metadata"]["namespace"] = json!(target.namespace);
    fields
}

pub fn describe(_: &NoConfig) -> Result<Manifest> {
    let writable = |target: Ref| {
        Access::to(target.kind)
            .create()
            .apply()
            .patch()
            .delete()
            .status()
    };
    Ok(Manifest::new()
        .reconciles(writable(owner()))
        .uses([
            writable(gadget("")),
            writable(gizmo("")).matching("app=mine"),
            writable(config_map("")),
            writable(secret("")),
            Access::to(notice("").kind),
        ])
        .children([gadget("").kind])
        .children_in_other_namespaces()
        .finalizer(FINALIZER)
        .resync(RESYNC))
}
