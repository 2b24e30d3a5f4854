//! Derives from a config the least that the module must touch.

use trimtab_conventions::object::is_builtin_group;
use trimtab_sdk::prelude::*;

use crate::config::{Config, Match, Read, Rule};
use crate::mutate::is_undone_later;
use crate::reads;
use crate::scope::within;
use crate::template::is_literal;

/// The built-in kinds that have no namespace. `describe` cannot ask the cluster.
const CLUSTER_SCOPED: [&str; 31] = [
    "APIService",
    "CSIDriver",
    "CSINode",
    "CertificateSigningRequest",
    "ClusterRole",
    "ClusterRoleBinding",
    "ClusterTrustBundle",
    "CustomResourceDefinition",
    "DeviceClass",
    "FlowSchema",
    "IPAddress",
    "IngressClass",
    "MutatingAdmissionPolicy",
    "MutatingAdmissionPolicyBinding",
    "MutatingWebhookConfiguration",
    "Namespace",
    "Node",
    "PersistentVolume",
    "PriorityClass",
    "PriorityLevelConfiguration",
    "ResourceSlice",
    "RuntimeClass",
    "ServiceCIDR",
    "StorageClass",
    "StorageVersion",
    "StorageVersionMigration",
    "ValidatingAdmissionPolicy",
    "ValidatingAdmissionPolicyBinding",
    "ValidatingWebhookConfiguration",
    "VolumeAttachment",
    "VolumeAttributesClass",
];

pub fn of(config: &Config) -> Result<Manifest> {
    let mut manifest = Manifest::new();
    for own in config.matches() {
        manifest = manifest.reconciles(matched(config, own)?);
    }
    for (name, read) in &config.reads {
        manifest = manifest.uses([access_for(read).map_err(within("reads.", name))?]);
    }

    let kinds = config.child_kinds();
    if !kinds.is_empty() {
        manifest = manifest.children(kinds);
    }
    if config.rules.iter().any(is_undone_later) {
        manifest = manifest.mutates();
    }
    if may_leave_namespace(config) {
        manifest = manifest.children_in_other_namespaces();
    }
    if config.rules.iter().any(|rule| rule.require.is_some()) {
        manifest = manifest.reports_violations();
    }
    Ok(manifest)
}

fn matched(config: &Config, own: &Match) -> Result<Access> {
    let any = |has: fn(&Rule) -> bool| config.rules.iter().any(has);
    let mut access = Access::to(own.kind());
    if let Some(namespace) = &own.namespace {
        access = access.in_namespace(namespace);
    }
    if let Some(name) = &own.name {
        access = access.named(name);
    }

    // What the rules keep must go with the label, so the module has to see an object that has lost it.
    let keeps_something = !config.child_kinds().is_empty() || any(is_undone_later);
    if let Some(selector) = &own.selector
        && !keeps_something
    {
        access = access.matching(&reads::selector(selector)?.to_string());
    }

    if any(|rule| rule.mutate.is_some()) || may_have_remote_children(config, &own.kind()) {
        access = access.patch();
    }
    if any(|rule| rule.status.is_some()) {
        access = access.status();
    }
    if any(|rule| rule.delete_at.is_some()) {
        access = access.delete();
    }
    Ok(access)
}

/// A read is narrowed by those of its keys that hold no expression.
fn access_for(read: &Read) -> Result<Access> {
    let mut access = Access::to(read.kind());
    if let Some(namespace) = read.namespace.as_deref().filter(|text| is_literal(text)) {
        access = access.in_namespace(namespace);
    }
    if let Some(name) = read.name.as_deref().filter(|text| is_literal(text)) {
        access = access.named(name);
    }
    if let Some(selector) = &read.selector
        && is_literal(&selector.to_string())
    {
        access = access.matching(&reads::selector(selector)?.to_string());
    }
    Ok(access)
}

fn may_leave_namespace(config: &Config) -> bool {
    let names_another = |rule: &Rule| {
        let metadata = rule
            .generate
            .as_ref()
            .and_then(|template| template.get("metadata"));
        let namespace = metadata.and_then(|metadata| metadata["namespace"].as_str());
        namespace.is_some_and(|text| text.replace(' ', "") != "${object.metadata.namespace}")
    };
    !config.prune_kinds.is_empty() || config.rules.iter().any(names_another)
}

/// Whether the host may have to put its finalizer on an owner of this kind.
fn may_have_remote_children(config: &Config, owner: &Kind) -> bool {
    let is_builtin = |kind: &Kind| is_builtin_group(kind.group());
    let is_listed = |kind: &Kind| CLUSTER_SCOPED.contains(&&*kind.kind);
    if is_builtin(owner) && is_listed(owner) {
        return false;
    }
    let may_be_cluster_scoped = |kind: &Kind| !is_builtin(kind) || is_listed(kind);
    may_leave_namespace(config) || config.child_kinds().iter().any(may_be_cluster_scoped)
}
