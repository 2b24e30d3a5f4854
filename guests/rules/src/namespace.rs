//! The matched object's Namespace, for `namespaceObject` and `namespaceSelector`.

use trimtab_cel as cel;
use trimtab_conventions::selector::Selector;
use trimtab_sdk::prelude::*;

use crate::config::Config;
use crate::scope::Scope;
use crate::sites::Expression;

pub const VARIABLE: &str = "namespaceObject";
/// The server gives each Namespace this label.
const NAME_LABEL: &str = "kubernetes.io/metadata.name";

pub fn kind() -> Kind {
    Kind::new("v1", "Namespace")
}

pub fn is_read(config: &Config, expressions: &[Expression<'_>]) -> bool {
    let mut matches = config.matches().iter();
    matches.any(|own| own.namespace_selector.is_some() && own.kind() != kind())
        || expressions
            .iter()
            .any(|own| own.program.refers_to(VARIABLE))
}

pub fn declare(manifest: Manifest, config: &Config, expressions: &[Expression<'_>]) -> Manifest {
    manifest.uses(is_read(config, expressions).then(|| Access::to(kind())))
}

/// All that can be told of a Namespace from its name.
fn by_name(name: &str) -> Value {
    let metadata = json!({"name": name, "labels": {NAME_LABEL: name}});
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})
}

impl Scope<'_> {
    /// The Namespace called `name`, if the input has it.
    fn namespace(&mut self, name: &str) -> Option<Value> {
        if self.namespace.is_none() {
            let target = kind().named(None, name);
            let found = self.cx.get(&target);
            let assert = Action::assert(target);
            self.guards.push(match &found {
                Some(object) => assert.if_unchanged(object),
                None => assert,
            });
            self.namespace = Some(found.map(|object| Value::clone(&object)));
        }
        self.namespace.clone().flatten()
    }

    /// Null for a cluster-scoped object.
    pub fn namespace_object(&mut self) -> cel::Value {
        let matched = self.matched;
        let Some(name) = matched.namespace() else {
            return cel::Value::Null;
        };
        let is_first_read = self.namespace.is_none();
        let found = self.namespace(name);
        if found.is_none() && is_first_read {
            let warning =
                format!("the Namespace {name} is missing, so {VARIABLE} has only its name");
            self.cx.warn(&warning);
        }
        cel::Value::from(&found.unwrap_or_else(|| by_name(name)))
    }

    /// As in a webhook's configuration: a Namespace is selected by its own labels, and any other
    /// cluster-scoped object always.
    pub fn is_in_selected_namespace(&mut self, selector: &Selector) -> Result<bool> {
        let matched = self.matched;
        if matched.kind() == kind() {
            return Ok(selector.matches(&**matched));
        }
        let Some(name) = matched.namespace() else {
            return Ok(true);
        };
        if selector.requirements().all(|(key, ..)| key == NAME_LABEL) {
            return Ok(selector.matches(&by_name(name)));
        }
        // To take it for unselected would pass a pull request unjudged, and prune children.
        match self.namespace(name) {
            Some(namespace) => Ok(selector.matches(&namespace)),
            None => Err(Error::new(format!(
                "namespaceSelector needs the labels of the Namespace {name}, which is missing; add it to the input"
            ))),
        }
    }
}
