//! The objects that a hook is shown, grouped as Metacontroller groups them.

use serde::Deserialize;
use serde_json::{Map, Value};
use trimtab_conventions::object;
use trimtab_engine::{Fault, Query, View};
use trimtab_model::{Kind, Object};

use super::config::{Config, Hook, Resource};
use super::invalid;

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
    fn add(&mut self, kind: &Kind, objects: Vec<Object>) {
        let name = format!("{}.{}", kind.name, kind.api_version);
        let group = self.groups.entry(name).or_insert(Map::new().into());
        for object in objects {
            let key = object.key();
            let is_beside =
                key.namespace == self.parent.key().namespace && !self.hook.has_uniform_keys();
            let name = if key.namespace.is_empty() || is_beside {
                key.name.to_string()
            } else {
                format!("{}/{}", key.namespace, key.name)
            };
            group[name] = object.value();
        }
    }

    /// Adds the parent's children. Unlike the host's own list, it has those that are being deleted.
    pub fn add_children(&mut self, config: &Config, view: &mut View) -> Result<(), Fault> {
        let own = view.children()?;
        for rule in &config.controller.spec.child_resources {
            let kind = config.kind(rule).map_err(invalid)?;
            let mut query = Query::within(kind.clone(), "");
            query.owner = Some(self.parent.uid().into());

            let mut children = view.list(query)?;
            children.retain(|child| own.contains(child.key()) || self.controls(config, child));
            for key in own.iter().filter(|key| key.kind == kind) {
                if children.iter().all(|child| child.key() != key) {
                    children.extend(view.get(key)?);
                }
            }
            self.add(&kind, children);
        }
        Ok(())
    }

    /// Whether `child` was made for this controller. Other controllers' children of a decorated object are not.
    fn controls(&self, config: &Config, child: &Object) -> bool {
        let value = child.value();
        let is_controlled =
            object::controller(&value).is_some_and(|own| own["uid"] == self.parent.uid());
        is_controlled && config.is_maker_of(&value)
    }

    /// Adds the objects that the customize hook's `response` asks for.
    pub fn add_related(
        &mut self,
        config: &Config,
        response: Value,
        view: &mut View,
    ) -> Result<(), Fault> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Response {
            related_resources: Option<Vec<Resource>>,
        }
        let response: Response = super::read_response("customize", response)?;
        for rule in response.related_resources.unwrap_or_default() {
            config.relates(&rule).map_err(invalid)?;
            let kind = config.kind(&rule).map_err(invalid)?;
            let home = &*self.parent.key().namespace;
            // Only the second version of the hooks lets a namespaced parent look into other namespaces.
            let is_confined = !home.is_empty() && !self.hook.has_uniform_keys();
            if is_confined && !rule.namespace.is_empty() && rule.namespace != home {
                return Err(invalid(format!(
                    "the customize hook asks for the namespace {}, which is not the parent's",
                    rule.namespace
                )));
            }

            let namespace = if is_confined { home } else { &rule.namespace };
            let mut query = Query::within(kind.clone(), namespace);
            query.selector = rule.selector().map_err(invalid)?;
            let mut objects = view.list(query)?;
            if !rule.names.is_empty() {
                objects.retain(|object| rule.names.iter().any(|name| **name == *object.key().name));
            }
            self.add(&kind, objects);
        }
        Ok(())
    }
}
