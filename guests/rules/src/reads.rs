//! The objects that a policy reads beside the matched one.

use trimtab_cel as cel;
use trimtab_conventions::marks::CHILD_LABEL;
use trimtab_conventions::names;
use trimtab_conventions::selector::Selector;
use trimtab_sdk::prelude::*;

use crate::config::Read;
use crate::scope::{Locals, Scope};

/// A label selector as kubectl, a Service or a Deployment has it.
pub fn selector(given: &Value) -> Result<Selector> {
    let is_structured =
        given.get("matchLabels").is_some() || given.get("matchExpressions").is_some();
    match given {
        Value::String(text) => Ok(text.parse()?),
        Value::Object(_) if !is_structured => {
            Ok(Selector::from_structured(&json!({"matchLabels": given}))?)
        }
        _ => Ok(Selector::from_structured(given)?),
    }
}

/// Where an object goes that names no namespace: beside `object`, or in it if it is a Namespace.
pub fn default_namespace(object: &Object) -> Option<&str> {
    if object["apiVersion"] == "v1" && object["kind"] == "Namespace" {
        Some(object.name())
    } else {
        object.namespace()
    }
}

pub fn check_namespace(namespace: &str) -> Result<()> {
    if names::is_dns_label(namespace) {
        return Ok(());
    }
    Err(Error::new(format!(
        "`{namespace}` is not the name of a namespace"
    )))
}

impl<'a> Scope<'a> {
    pub fn read(&mut self, name: &str, read: &'a Read) -> Result<cel::Value> {
        let locals = Locals::default();
        let nothing = match read.name {
            Some(_) => cel::Value::Null,
            None => Vec::new().into(),
        };

        // A reference that the object lacks finds nothing. It must never widen the read to everything.
        let mut wanted = Selector::default();
        if let Some(template) = &read.selector {
            match self.render(template, locals)? {
                None | Some(Value::Null) => return Ok(nothing),
                Some(given) => wanted = selector(&given)?,
            }
        }
        let mut object_name = None;
        if let Some(template) = &read.name {
            match self.render_string(template, locals)? {
                Some(Value::String(text)) if names::is_path_segment(&text) => {
                    object_name = Some(text)
                }
                None | Some(Value::Null | Value::String(_)) => return Ok(nothing),
                Some(_) => return Err(Error::new("its name must be text")),
            }
        }
        let mut namespace = None;
        if let Some(template) = &read.namespace {
            let text = self.render_text(template, locals)?;
            check_namespace(&text)?;
            namespace = Some(text);
        }

        let Some(object_name) = object_name else {
            return Ok(self.list(read.kind(), namespace.as_deref(), &wanted));
        };
        let namespace = namespace.as_deref().or(default_namespace(self.cx.object()));
        let found = self.get(name, read.kind().named(namespace, &object_name));
        Ok(match found {
            Some(object) if wanted.matches(&*object) => cel::Value::from(&*object),
            _ => nothing,
        })
    }

    fn get(&mut self, name: &str, target: Ref) -> Option<Object> {
        let found = self.cx.get(&target);
        let guard = match &found {
            Some(object) => {
                if object.label(CHILD_LABEL).is_none() {
                    self.sources.push(object.into());
                }
                Action::assert(target).if_unchanged(object)
            }
            None => {
                self.missing.push(format!(
                    "reads.{name} is null, since {target} does not exist"
                ));
                Action::assert(target)
            }
        };
        self.guards.push(guard);
        found
    }

    fn list(&self, kind: Kind, namespace: Option<&str>, selector: &Selector) -> cel::Value {
        let mut query = Query::all(kind).matching(&selector.to_string());
        if let Some(namespace) = namespace {
            query = query.in_namespace(namespace);
        }
        let objects = self.cx.list(&query);
        Vec::from_iter(objects.iter().map(|object| cel::Value::from(&**object))).into()
    }
}
