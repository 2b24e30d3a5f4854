//! The adapter's config, and what follows from it: the manifest, the finalizer and the children's marks.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};
use trimtab_conventions::marks::CHILD_LABEL;
use trimtab_conventions::object;
use trimtab_model::schema::Catalog;
use trimtab_model::{Kind, Selector};

use super::controller::{Controller, ControllerKind, ParentRule, Resource, Version, selector};
use super::error::Error;
use crate::error::parse;
use crate::manifest::{Access, Children, Manifest, Verb};
use crate::reference::KindRef;

const DECORATOR_ANNOTATION: &str = "metacontroller.k8s.io/decorator-controller";
const UID_LABEL: &str = "controller-uid";

pub(super) fn schema() -> Value {
    json!({
        "type": "object",
        "required": ["controller"],
        "additionalProperties": false,
        "properties": {
            "controller": {
                "description": "The CompositeController or DecoratorController, whole.",
                "type": "object",
            },
            "kinds": {
                "description": "The kind of each custom resource that is named, as in `catsets: CatSet`.",
                "type": "object",
                "additionalProperties": {"type": "string"},
            },
            "related": {
                "description": "Each `{apiVersion, resource}` that the customize hook may ask for.",
                "type": "array",
                "items": {"type": "object"},
            },
        },
    })
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Config {
    pub controller: Controller,
    #[serde(default)]
    kinds: BTreeMap<String, String>,
    #[serde(default)]
    related: Vec<Resource>,
    /// `controller` as the user wrote it, which each request carries.
    #[serde(skip)]
    pub as_written: Value,
}

impl Config {
    pub fn read(text: &str) -> Result<Self, Error> {
        let mut config: Self = parse(text)?;
        config.as_written = parse::<Value>(text)?["controller"].clone();
        let Controller { kind, spec, .. } = &config.controller;
        if *kind == ControllerKind::DecoratorController && spec.generate_selector {
            return Err(Error::DecoratorWithSelector);
        }
        Ok(config)
    }

    pub fn parents(&self) -> impl Iterator<Item = &ParentRule> {
        let spec = &self.controller.spec;
        spec.parent_resource.iter().chain(&spec.resources)
    }

    pub fn kind(&self, rule: &Resource) -> Result<Kind, Error> {
        let Resource {
            api_version,
            resource,
        } = rule;
        match self.kinds.get(resource) {
            Some(name) => Ok(Kind::new(api_version, name)),
            None => {
                Catalog::builtin_kind(api_version, resource).ok_or_else(|| Error::UnknownResource {
                    api_version: api_version.clone(),
                    resource: resource.clone(),
                })
            }
        }
    }

    /// Metacontroller's own, so that a parent which it has held is let go.
    pub fn finalizer(&self) -> String {
        let kind = match self.controller.kind {
            ControllerKind::CompositeController => "compositecontroller",
            ControllerKind::DecoratorController => "decoratorcontroller",
        };
        format!("metacontroller.io/{kind}-{}", self.controller.metadata.name)
    }

    /// Whether this controller has made an object that `parent` controls, here or in Metacontroller.
    pub fn is_maker_of(&self, child: &Value, parent: &Value) -> bool {
        let decorator = object::annotation(child, DECORATOR_ANNOTATION);
        match self.controller.kind {
            ControllerKind::CompositeController => {
                let is_marked = object::label(child, CHILD_LABEL).is_some();
                decorator.is_none() && (is_marked || self.selects_child(child, parent))
            }
            ControllerKind::DecoratorController => {
                decorator == Some(&self.controller.metadata.name)
            }
        }
    }

    fn selects_child(&self, child: &Value, parent: &Value) -> bool {
        if self.controller.spec.generate_selector {
            return object::label(child, UID_LABEL) == Some(object::uid(parent));
        }
        Selector::from_structured(&parent["spec"]["selector"])
            .is_ok_and(|selector| !selector.is_empty() && selector.matches(child))
    }

    /// Marks a wanted child as Metacontroller would.
    pub fn mark(&self, child: &mut Value, parent_uid: &str) {
        let name = &self.controller.metadata.name;
        let marks = if self.controller.kind == ControllerKind::DecoratorController {
            json!({"metadata": {"annotations": {DECORATOR_ANNOTATION: name}}})
        } else if self.controller.spec.generate_selector
            && object::label(child, UID_LABEL).is_none()
        {
            json!({"metadata": {"labels": {UID_LABEL: parent_uid}}})
        } else {
            return;
        };
        json_patch::merge(child, &marks);
    }

    /// Whether the config lets the customize hook ask for `rule`.
    pub fn relates(&self, rule: &Resource) -> Result<(), Error> {
        if self.related.contains(rule) {
            return Ok(());
        }
        Err(Error::NotRelated {
            api_version: rule.api_version.clone(),
            resource: rule.resource.clone(),
        })
    }

    /// Whether the module may read Namespaces, as a `namespaceSelector` needs.
    ///
    /// A hook of version 1 can have one only for a cluster-scoped parent, so it must ask for the right.
    pub fn reads_namespaces(&self) -> bool {
        let customize = self.controller.spec.hooks.customize.as_ref();
        let is_v2 = customize.is_some_and(|hook| hook.version == Version::V2);
        self.related.contains(&Resource::namespaces()) || (is_v2 && !self.related.is_empty())
    }

    pub fn manifest(&self) -> Result<Manifest, Error> {
        let spec = &self.controller.spec;
        let kind_ref = |rule: &Resource| self.kind(rule).map(|kind| KindRef::of(&kind));
        let mut manifest = Manifest {
            resync_seconds: spec.resync_period_seconds,
            finalizer: spec.hooks.finalize.as_ref().map(|_| self.finalizer()),
            ..Manifest::default()
        };
        for rule in self.parents() {
            manifest.reconciles.push(Access {
                selector: Some(selector(rule.label_selector.as_ref())?.to_string()),
                ..Access::to(kind_ref(&rule.resource)?, &[Verb::Patch, Verb::Status])
            });
        }
        for rule in &self.related {
            manifest.uses.push(Access::to(kind_ref(rule)?, &[]));
        }
        let namespaces = Resource::namespaces();
        if self.reads_namespaces() && !self.related.contains(&namespaces) {
            manifest.uses.push(Access::to(kind_ref(&namespaces)?, &[]));
        }
        if !spec.child_resources.is_empty() {
            manifest.children = Some(Children {
                kinds: spec
                    .child_resources
                    .iter()
                    .map(|rule| kind_ref(&rule.resource))
                    .collect::<Result<_, _>>()?,
                ..Children::default()
            });
        }
        Ok(manifest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A config with `value` at `pointer` into its controller's spec.
    fn read(kind: &str, pointer: &str, value: Value) -> Result<Config, Error> {
        let mut spec = json!({
            "parentResource": {"apiVersion": "v1", "resource": "services"},
            "childResources": [{"apiVersion": "v1", "resource": "pods"}],
            "hooks": {"sync": {"webhook": {"url": "http://hook/sync"}}},
        });
        let pointer = jsonptr::Pointer::parse(pointer).unwrap();
        pointer.assign(&mut spec, value).unwrap();
        let controller = json!({"kind": kind, "metadata": {"name": "c"}, "spec": spec});
        Config::read(&json!({"controller": controller}).to_string())
    }

    #[test]
    fn a_key_that_is_not_honoured_is_refused_by_name() {
        for pointer in [
            "/endpointConfigs",
            "/resyncPeriod",
            "/parentResource/revisionHistory",
            "/parentResource/names",
            "/parentResource/updateStrategy",
            "/parentResource/annotationSelector/matchLabels",
            "/childResources/0/labelSelector",
            "/childResources/0/namespace",
            "/childResources/0/updateStrategy/type",
            "/childResources/0/updateStrategy/statusChecks/condition",
            "/childResources/0/updateStrategy/statusChecks/conditions/0/message",
            "/hooks/preUpdateChild",
            "/hooks/postUpdateChild",
            "/hooks/sync/url",
            "/hooks/sync/version",
            "/hooks/sync/webhook/authorization",
            "/hooks/sync/webhook/basicAuth",
            "/hooks/sync/webhook/responseUnMarshallMode",
        ] {
            let refusal = read("CompositeController", pointer, "x".into()).err();
            let (_, key) = pointer.rsplit_once('/').unwrap();
            assert!(
                refusal.is_some_and(|own| own.to_string().contains(key)),
                "{pointer}"
            );
        }
        let refusal = read("DecoratorController", "/generateSelector", true.into()).err();
        assert!(refusal.unwrap().to_string().contains("generateSelector"));
    }

    #[test]
    fn the_way_to_the_hooks_server_may_stay() {
        let webhook = json!({
            "service": {"name": "hook", "namespace": "default"},
            "path": "/things",
            "timeout": "5s",
            "etag": {"enabled": true},
            "caBundle": {"inline": ""},
            "clientTLS": {"secretRef": {"name": "tls", "namespace": "default"}},
        });
        let config = read("CompositeController", "/hooks/sync/webhook", webhook).unwrap();
        assert_eq!(config.controller.spec.hooks.sync.path(), "/things");
    }

    #[test]
    fn an_object_from_before_the_move_is_a_child_only_if_the_selector_matches() {
        let parent = json!({"metadata": {"uid": "1"}, "spec": {"selector": {"matchLabels": {"app": "web"}}}});
        for (generates_selector, labels, is_child) in [
            (true, json!({"controller-uid": "1"}), true),
            (true, json!({"app": "web"}), false),
            (false, json!({"app": "web"}), true),
            (false, json!({"app": "backup"}), false),
        ] {
            let config = read(
                "CompositeController",
                "/generateSelector",
                generates_selector.into(),
            );
            let object = json!({"metadata": {"labels": labels}});
            assert_eq!(
                config.unwrap().is_maker_of(&object, &parent),
                is_child,
                "{object}"
            );
        }
    }
}
