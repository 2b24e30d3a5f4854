//! The adapter's config: a CompositeController or a DecoratorController, as Metacontroller takes it.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};
use trimtab_conventions::object;
use trimtab_model::schema::Catalog;
use trimtab_model::{Kind, Selector};

use crate::json::manifest::{Access, Children, Manifest, Verb};
use crate::json::parse;
use crate::options::KindRef;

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
pub(super) struct Config {
    pub controller: Controller,
    #[serde(default)]
    kinds: BTreeMap<String, String>,
    #[serde(default)]
    related: Vec<Resource>,
}

#[derive(Deserialize)]
pub(super) struct Controller {
    pub kind: ControllerKind,
    metadata: Metadata,
    pub spec: Spec,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
pub(super) enum ControllerKind {
    CompositeController,
    DecoratorController,
}

#[derive(Deserialize)]
struct Metadata {
    name: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Spec {
    parent_resource: Option<Resource>,
    #[serde(default)]
    resources: Vec<Resource>,
    #[serde(default, alias = "attachments")]
    pub child_resources: Vec<Resource>,
    #[serde(default)]
    generate_selector: bool,
    resync_period_seconds: Option<u32>,
    pub hooks: Hooks,
}

/// A rule for parents, for children or for related objects. Each uses some of the fields.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Resource {
    api_version: String,
    resource: String,
    pub label_selector: Option<Value>,
    annotation_selector: Option<AnnotationSelector>,
    #[serde(default)]
    pub update_strategy: UpdateStrategy,
    #[serde(default)]
    pub namespace: String,
    #[serde(default)]
    pub names: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct AnnotationSelector {
    #[serde(default)]
    match_annotations: BTreeMap<String, String>,
    #[serde(default)]
    match_expressions: Vec<Requirement>,
}

#[derive(Deserialize)]
struct Requirement {
    key: String,
    operator: Operator,
    #[serde(default)]
    values: Vec<String>,
}

#[derive(Deserialize)]
enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct UpdateStrategy {
    pub method: Method,
    pub status_checks: StatusChecks,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
pub(super) enum Method {
    #[default]
    OnDelete,
    Recreate,
    InPlace,
    RollingRecreate,
    RollingInPlace,
}

#[derive(Default, Deserialize)]
pub(super) struct StatusChecks {
    #[serde(default)]
    pub conditions: Vec<BTreeMap<String, String>>,
}

#[derive(Deserialize)]
pub(super) struct Hooks {
    pub sync: Hook,
    pub finalize: Option<Hook>,
    pub customize: Option<Hook>,
}

#[derive(Deserialize)]
pub(super) struct Hook {
    version: Option<String>,
    webhook: Webhook,
}

#[derive(Deserialize)]
struct Webhook {
    url: Option<String>,
    path: Option<String>,
}

impl Config {
    pub fn read(text: &str) -> Result<Self, String> {
        parse(text)
    }

    pub fn parents(&self) -> impl Iterator<Item = &Resource> {
        let spec = &self.controller.spec;
        spec.parent_resource.iter().chain(&spec.resources)
    }

    pub fn kind(&self, rule: &Resource) -> Result<Kind, String> {
        let Resource {
            api_version,
            resource,
            ..
        } = rule;
        match self.kinds.get(resource) {
            Some(name) => Ok(Kind::new(api_version, name)),
            None => Catalog::builtin_kind(api_version, resource).ok_or_else(|| {
                format!("kinds: give the kind of the resource `{resource}` of {api_version}")
            }),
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

    /// Whether an object that a parent controls is this controller's to show to its hooks.
    pub fn is_maker_of(&self, child: &Value) -> bool {
        let decorator = object::annotation(child, DECORATOR_ANNOTATION);
        match self.controller.kind {
            ControllerKind::CompositeController => decorator.is_none(),
            ControllerKind::DecoratorController => {
                decorator == Some(&self.controller.metadata.name)
            }
        }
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
    pub fn relates(&self, rule: &Resource) -> Result<(), String> {
        let is_it =
            |own: &Resource| own.api_version == rule.api_version && own.resource == rule.resource;
        if self.related.iter().any(is_it) {
            return Ok(());
        }
        Err(format!(
            "the customize hook asks for more than the config allows; add {{apiVersion: {}, resource: {}}} to `related`",
            rule.api_version, rule.resource
        ))
    }

    pub fn manifest(&self) -> Result<Manifest, String> {
        let spec = &self.controller.spec;
        let kind_ref = |rule| {
            self.kind(rule).map(|kind| KindRef {
                api_version: kind.api_version.to_string(),
                kind: kind.name.to_string(),
                cluster: None,
            })
        };
        let mut manifest = Manifest {
            resync_seconds: spec.resync_period_seconds,
            finalizer: spec.hooks.finalize.as_ref().map(|_| self.finalizer()),
            ..Manifest::default()
        };
        for rule in self.parents() {
            manifest.reconciles.push(Access {
                selector: Some(rule.selector()?.to_string()),
                ..Access::to(kind_ref(rule)?, &[Verb::Patch, Verb::Status])
            });
        }
        for rule in &self.related {
            manifest.uses.push(Access::to(kind_ref(rule)?, &[]));
        }
        if !spec.child_resources.is_empty() {
            manifest.children = Some(Children {
                kinds: spec
                    .child_resources
                    .iter()
                    .map(kind_ref)
                    .collect::<Result<_, _>>()?,
                ..Children::default()
            });
        }
        Ok(manifest)
    }
}

impl Resource {
    pub fn selector(&self) -> Result<Selector, String> {
        match &self.label_selector {
            Some(given) => Selector::from_structured(given).map_err(|error| error.to_string()),
            None => Ok(Selector::default()),
        }
    }

    pub fn matches_annotations(&self, annotations: &Value) -> bool {
        let Some(selector) = &self.annotation_selector else {
            return true;
        };
        let holds = |Requirement {
                         key,
                         operator,
                         values,
                     }: &Requirement| {
            let is_listed = values.iter().any(|value| annotations[key] == *value);
            match operator {
                Operator::In => is_listed,
                Operator::NotIn => !is_listed,
                Operator::Exists => !annotations[key].is_null(),
                Operator::DoesNotExist => annotations[key].is_null(),
            }
        };
        let mut wanted = selector.match_annotations.iter();
        wanted.all(|(key, value)| annotations[key] == *value)
            && selector.match_expressions.iter().all(holds)
    }
}

impl Hook {
    /// The path that Metacontroller would post to.
    pub fn path(&self) -> String {
        let url = self
            .webhook
            .url
            .as_deref()
            .and_then(|text| url::Url::parse(text).ok());
        match (url, &self.webhook.path) {
            (Some(url), _) => url.path().into(),
            (None, Some(path)) => path.clone(),
            (None, None) => "/".into(),
        }
    }

    /// Whether a namespaced object's key in a request always has its namespace.
    pub fn has_uniform_keys(&self) -> bool {
        self.version.as_deref() == Some("v2")
    }
}
