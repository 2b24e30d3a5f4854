//! Which requests a module is asked about.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::{Value, json};
use trimtab_engine::{Module, WORKLOADS};
use trimtab_model::schema::Catalog;
use trimtab_model::{Key, Kind, Selector};

use crate::webhooks::Phase;

/// The server gives each Namespace this label.
pub const NAME_LABEL: &str = "kubernetes.io/metadata.name";
pub const SYSTEM_NAMESPACE: &str = "kube-system";
/// A request to one of these changes a Pod's spec, and carries the whole Pod.
pub const POD_SUBRESOURCES: [&str; 2] = ["pods/ephemeralcontainers", "pods/resize"];

/// Some objects of one kind that a module reviews.
pub struct Target {
    pub kind: Kind,
    pub is_namespaced: bool,
    /// None is all.
    pub namespaces: Option<BTreeSet<Arc<str>>>,
    /// None is all.
    pub names: Option<BTreeSet<Arc<str>>>,
    pub selector: Selector,
    pub namespace_selector: Selector,
    /// Whether the workloads whose templates are such Pods are reviewed too.
    pub has_templates: bool,
}

/// Leader election must work with no host, and the server shows its admission's own objects to no webhook.
fn is_exempt_kind(kind: &Kind) -> bool {
    kind.is("coordination.k8s.io", "Lease")
        || kind.group() == "admissionregistration.k8s.io"
        || !kind.cluster.is_empty()
}

/// Whether no module reviews the object at `key`.
pub fn is_exempt(key: &Key, host_namespace: &str) -> bool {
    let is_namespace = key.kind.is("", "Namespace");
    let namespace = if is_namespace {
        &key.name
    } else {
        &key.namespace
    };
    is_exempt_kind(&key.kind) || [SYSTEM_NAMESPACE, host_namespace].contains(&&**namespace)
}

/// What `module` reviews in one phase.
pub fn of(module: &Module, catalog: &Catalog, phase: Phase) -> Vec<Target> {
    let manifest = &module.manifest;
    let mut targets = Vec::new();
    for (index, access) in manifest.reconciles.iter().enumerate() {
        let scope = &access.scope;
        let has_work = match phase {
            Phase::Mutate => access.may_change(),
            Phase::Validate => !manifest.shows_template_of(&scope.kind),
        };
        if !has_work || is_exempt_kind(&scope.kind) || access.is_former() {
            continue;
        }

        let narrowing = manifest
            .policy
            .iter()
            .find_map(|own| own.matches.get(index));
        let narrowing = narrowing.cloned().unwrap_or_default();
        let is_namespace = scope.kind.is("", "Namespace");
        let is_namespaced = catalog.get(&scope.kind).namespaced;
        let mut selector = scope.selector.and(&narrowing.selector);
        if is_namespace {
            selector = selector.and(&narrowing.namespace_selector);
        }
        targets.push(Target {
            kind: scope.kind.clone(),
            is_namespaced,
            namespaces: scope.namespaces.clone().filter(|_| is_namespaced),
            names: scope.possible_names(),
            selector,
            namespace_selector: narrowing.namespace_selector,
            has_templates: manifest.pod_templates
                && phase == Phase::Validate
                && scope.kind.is("", "Pod"),
        });
    }
    // The server would take an empty list of namespaces for a mistake.
    targets.retain(|own| own.namespaces.as_ref().is_none_or(|all| !all.is_empty()));
    targets
}

impl Target {
    /// Its own kind, and those of the workloads.
    pub fn kinds(&self) -> Vec<Kind> {
        let mut kinds = vec![self.kind.clone()];
        if self.has_templates {
            kinds.extend(WORKLOADS.map(|(api_version, name, _)| Kind::new(api_version, name)));
        }
        kinds
    }
}

/// The `rules` of a webhook, or the `resourceRules` of a policy.
pub fn rules(targets: &[Target], catalog: &Catalog, phase: Phase) -> Vec<Value> {
    let rule = |kind: &Kind, resources: &[&str], operations: &[&str]| {
        let is_namespaced = catalog.get(kind).namespaced;
        json!({
            "apiGroups": [kind.group()],
            "apiVersions": [kind.api_version.rsplit('/').next()],
            "resources": resources,
            "operations": operations,
            "scope": if is_namespaced { "Namespaced" } else { "Cluster" },
        })
    };
    let mut rules = Vec::new();
    for kind in BTreeSet::from_iter(targets.iter().flat_map(Target::kinds)) {
        let plural = &catalog.get(&kind).plural;
        rules.push(rule(&kind, &[plural], &["CREATE", "UPDATE"]));
        if kind.is("", "Pod") && phase == Phase::Validate {
            rules.push(rule(&kind, &POD_SUBRESOURCES, &["UPDATE"]));
        }
    }
    rules
}

/// The selector that all targets have, if they agree.
pub fn common(targets: &[Target], selector: fn(&Target) -> &Selector) -> Option<&Selector> {
    let first = selector(targets.first()?);
    targets
        .iter()
        .all(|own| selector(own) == first)
        .then_some(first)
}

/// The narrowest `namespaceSelector` that lets all targets through, and none of the `exempt` namespaces.
pub fn namespace_selector(targets: &[Target], exempt: &BTreeSet<&str>) -> Value {
    let mut terms = vec![json!({"key": NAME_LABEL, "operator": "NotIn", "values": exempt})];
    let mut named = Some(BTreeSet::new());
    for target in targets {
        let own = match &target.kind {
            kind if kind.is("", "Namespace") => &target.names,
            _ if target.is_namespaced => &target.namespaces,
            _ => continue,
        };
        named = named.zip(own.as_ref()).map(|(all, own)| &all | own);
    }
    if let Some(named) = named.filter(|own| !own.is_empty()) {
        terms.push(json!({"key": NAME_LABEL, "operator": "In", "values": named}));
    }
    if let Some(selector) = common(targets, |own| &own.namespace_selector) {
        terms.extend(match_expressions(selector));
    }
    json!({"matchExpressions": terms})
}

/// The narrowest `objectSelector`. None can ask for the labels of a template.
pub fn object_selector(targets: &[Target]) -> Value {
    let has_templates = targets.iter().any(|own| own.has_templates);
    match common(targets, |own| &own.selector) {
        Some(selector) if !has_templates && !selector.is_empty() => {
            json!({"matchExpressions": match_expressions(selector)})
        }
        _ => json!({}),
    }
}

fn match_expressions(selector: &Selector) -> Vec<Value> {
    let mut terms = Vec::new();
    for (key, values, is_negated) in selector.requirements() {
        terms.push(match (values.is_empty(), is_negated) {
            (true, false) => json!({"key": key, "operator": "Exists"}),
            (true, true) => json!({"key": key, "operator": "DoesNotExist"}),
            (false, false) => json!({"key": key, "operator": "In", "values": values}),
            (false, true) => json!({"key": key, "operator": "NotIn", "values": values}),
        });
    }
    terms
}
