//! The objects that a hook is shown, grouped as Metacontroller groups them.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::{Map, Value};
use trimtab_engine::{Fault, Query, View};
use trimtab_model::{Kind, Object};

use super::children::Observed;
use super::config::Config;
use super::controller::{Hook, Resource, Version, selector};
use super::error::Error;
use super::response::RelatedRule;

/// By `KIND.APIVERSION`, and then by name.
pub(super) struct Groups<'a> {
    parent: &'a Object,
    hook: &'a Hook,
    pub groups: Map<String, Value>,
}

impl<'a> Groups<'a> {
    pub fn new(parent: &'a Object, hook: &'a Hook) -> Self {
        Self {
            parent,
            hook,
            groups: Map::new(),
        }
    }

    /// A kind has its group even with no objects.
    fn add<'o>(&mut self, kind: &Kind, objects: impl IntoIterator<Item = &'o Object>) {
        let name = format!("{}.{}", kind.name, kind.api_version);
        let group = self.groups.entry(name).or_insert(Map::new().into());
        for object in objects {
            let key = object.key();
            let is_beside =
                key.namespace == self.parent.key().namespace && self.hook.version == Version::V1;
            let name = if key.namespace.is_empty() || is_beside {
                key.name.to_string()
            } else {
                format!("{}/{}", key.namespace, key.name)
            };
            group[name] = object.value();
        }
    }

    pub fn add_children(&mut self, config: &Config, observed: &Observed) -> Result<(), Fault> {
        for rule in &config.controller.spec.child_resources {
            let kind = config.kind(&rule.resource)?;
            let children = observed.values().map(|child| &child.object);
            self.add(&kind, children.filter(|child| child.key().kind == kind));
        }
        Ok(())
    }

    /// Adds the objects that the `customize` hook asks for with `rule`.
    pub fn add_related(
        &mut self,
        config: &Config,
        customize: &Hook,
        rule: &RelatedRule,
        view: &mut View,
    ) -> Result<(), Fault> {
        config.relates(&rule.resource)?;
        let kind = config.kind(&rule.resource)?;
        let home = &*self.parent.key().namespace;
        let mut namespace = rule.namespace.as_deref().unwrap_or_default();

        // Only the second version of the hooks lets a namespaced parent look into other namespaces.
        if !home.is_empty() && customize.version == Version::V1 {
            if rule.namespace_selector.is_some() {
                return Err(Error::NamespaceSelectorInV1.into());
            }
            if !namespace.is_empty() && namespace != home {
                return Err(Error::OtherNamespace(namespace.into()).into());
            }
            namespace = home;
        }

        let mut query = Query::within(kind.clone(), namespace);
        query.selector = selector(rule.label_selector.as_ref())?;
        let mut objects = view.list(query)?;
        if let Some(names) = rule.names.as_ref().filter(|names| !names.is_empty()) {
            objects.retain(|object| names.iter().any(|name| **name == *object.key().name));
        }
        if let Some(labels) = &rule.namespace_selector {
            let namespaces = selected_namespaces(config, &kind, labels, view)?;
            objects.retain(|object| namespaces.contains(&object.key().namespace));
        }
        self.add(&kind, &objects);
        Ok(())
    }
}

/// The namespaces in which a `namespaceSelector` with these `labels` looks for objects of `kind`.
fn selected_namespaces(
    config: &Config,
    kind: &Kind,
    labels: &Value,
    view: &mut View,
) -> Result<BTreeSet<Arc<str>>, Fault> {
    let anywhere = view.resolve_namespace(&kind.key("default", ""));
    if anywhere.is_ok_and(|key| key.namespace.is_empty()) {
        return Err(Error::ClusterScoped(kind.clone()).into());
    }
    if !config.reads_namespaces() {
        config.relates(&Resource::namespaces())?;
    }

    let mut query = Query::within(Kind::new("v1", "Namespace"), "");
    query.selector = selector(Some(labels))?;
    let namespaces = view.list(query)?;
    Ok(namespaces
        .iter()
        .map(|own| own.key().name.clone())
        .collect())
}
