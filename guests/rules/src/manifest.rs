//! Derives from a config the least that the module must touch.

use std::collections::BTreeSet;

use trimtab_conventions::object::is_builtin_group;
use trimtab_conventions::status::READY;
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
    if config.condition_types().contains(&READY) {
        manifest = manifest.reports_ready();
    }
    let (defined, others): (Vec<Kind>, Vec<Kind>) = custom_kinds(config)
        .into_iter()
        .partition(|kind| may_define(config, kind));
    let optional = others.into_iter().filter(|kind| !is_needed(config, kind));
    Ok(manifest.defines(defined).optional(optional))
}

/// The kinds that it generates or reads, and that a server may lack.
fn custom_kinds(config: &Config) -> BTreeSet<Kind> {
    let mut kinds = BTreeSet::from_iter(config.child_kinds());
    kinds.extend(config.reads.values().map(Read::kind));
    let marked = config.generators().filter(|rule| rule.optional);
    let mut marked = Vec::from_iter(marked.filter_map(Rule::generated_kind));
    marked.extend(
        config
            .reads
            .values()
            .filter(|own| own.optional)
            .map(Read::kind),
    );
    kinds.retain(|kind| !is_builtin_group(kind.group()) || marked.contains(kind));
    kinds
}

/// Whether a rule generates a CustomResourceDefinition that can be that of `kind`.
fn may_define(config: &Config, kind: &Kind) -> bool {
    let can_be = |template: &Value, text: &str| {
        template
            .as_str()
            .is_some_and(|own| own == text || !is_literal(own))
    };
    config.generators().any(|rule| {
        let is_definition = |own: Kind| own.is("apiextensions.k8s.io", "CustomResourceDefinition");
        let spec = rule.generate.as_ref().and_then(|own| own.get("spec"));
        let spec = spec.unwrap_or(&Value::Null);
        let has_names =
            can_be(&spec["group"], kind.group()) && can_be(&spec["names"]["kind"], &kind.kind);
        rule.generated_kind().is_some_and(is_definition) && (spec.is_string() || has_names)
    })
}

/// Whether the policy can decide nothing without `kind`. A rule with a `when` or a `forEach` may never hold.
fn is_needed(config: &Config, kind: &Kind) -> bool {
    let always_generates = |rule: &Rule| {
        let may_not_hold = rule.optional || rule.when.is_some() || rule.for_each.is_some();
        !may_not_hold && rule.generated_kind().as_ref() == Some(kind)
    };
    config.generators().any(always_generates)
        || config.matches().iter().any(|own| own.kind() == *kind)
        || config
            .reads
            .values()
            .any(|own| !own.optional && own.kind() == *kind)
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

    if own.templates {
        access = access.pod_templates();
    }

    // What the rules keep must go with the label, so the module has to see an object that has lost it.
    let keeps_something = !config.child_kinds().is_empty()
        || any(is_undone_later)
        || !config.condition_types().is_empty();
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
