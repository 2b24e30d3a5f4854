//! A CompositeController or a DecoratorController, as Metacontroller takes it.
//!
//! Any key that is not listed here is refused. A field whose name starts with `_` is never read.

use std::collections::BTreeMap;

use serde::de::{Error, IgnoredAny};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use trimtab_model::Selector;

/// A key that Metacontroller has, and that the adapter does not honour.
struct Unsupported;

impl<'de> Deserialize<'de> for Unsupported {
    fn deserialize<D: Deserializer<'de>>(_: D) -> Result<Self, D::Error> {
        Err(D::Error::custom(
            "Trimtab does not carry this key over from Metacontroller; remove it",
        ))
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Controller {
    pub kind: ControllerKind,
    pub metadata: Metadata,
    pub spec: Spec,
    _api_version: Option<String>,
    _status: Option<IgnoredAny>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
pub(super) enum ControllerKind {
    CompositeController,
    DecoratorController,
}

#[derive(Deserialize)]
pub(super) struct Metadata {
    pub name: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Spec {
    pub parent_resource: Option<ParentRule>,
    #[serde(default)]
    pub resources: Vec<ParentRule>,
    #[serde(default, alias = "attachments")]
    pub child_resources: Vec<ChildRule>,
    #[serde(default)]
    pub generate_selector: bool,
    pub resync_period_seconds: Option<u32>,
    pub hooks: Hooks,
    _endpoint_configs: Option<Unsupported>,
}

#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Resource {
    pub api_version: String,
    pub resource: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct ParentRule {
    #[serde(flatten)]
    pub resource: Resource,
    pub label_selector: Option<Value>,
    annotation_selector: Option<AnnotationSelector>,
    #[serde(default)]
    pub ignore_status_changes: bool,
    _revision_history: Option<Unsupported>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct AnnotationSelector {
    #[serde(default)]
    match_annotations: BTreeMap<String, String>,
    #[serde(default)]
    match_expressions: Vec<Requirement>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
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

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct ChildRule {
    #[serde(flatten)]
    pub resource: Resource,
    #[serde(default)]
    pub update_strategy: UpdateStrategy,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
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
#[serde(default, deny_unknown_fields)]
pub(super) struct StatusChecks {
    pub conditions: Vec<ConditionCheck>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ConditionCheck {
    #[serde(rename = "type")]
    pub kind: String,
    pub status: Option<String>,
    pub reason: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Hooks {
    pub sync: Hook,
    pub finalize: Option<Hook>,
    pub customize: Option<Hook>,
    _pre_update_child: Option<Unsupported>,
    _post_update_child: Option<Unsupported>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Hook {
    #[serde(default)]
    pub version: Version,
    webhook: Webhook,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Version {
    #[default]
    V1,
    V2,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Webhook {
    url: Option<String>,
    path: Option<String>,
    #[serde(rename = "responseUnMarshallMode")]
    mode: Option<ResponseMode>,
    // These shape only the connection, and a hook is called without one.
    _service: Option<IgnoredAny>,
    _timeout: Option<IgnoredAny>,
    _etag: Option<IgnoredAny>,
    _ca_bundle: Option<IgnoredAny>,
    #[serde(rename = "clientTLS")]
    _client_tls: Option<IgnoredAny>,
    // The hook itself would see these, as a header.
    _authorization: Option<Unsupported>,
    _basic_auth: Option<Unsupported>,
}

#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum ResponseMode {
    Loose,
    Strict,
}

/// With none given, it matches everything.
pub(super) fn selector(given: Option<&Value>) -> Result<Selector, super::Error> {
    match given {
        Some(given) => Ok(Selector::from_structured(given)?),
        None => Ok(Selector::default()),
    }
}

impl Resource {
    pub fn namespaces() -> Self {
        Self {
            api_version: "v1".into(),
            resource: "namespaces".into(),
        }
    }
}

impl ParentRule {
    /// Whether both its selectors match `object`.
    pub fn matches(&self, object: &Value) -> bool {
        let has_labels =
            selector(self.label_selector.as_ref()).is_ok_and(|own| own.matches(object));
        let by_annotations = self.annotation_selector.as_ref();
        has_labels
            && by_annotations.is_none_or(|own| own.matches(&object["metadata"]["annotations"]))
    }
}

impl AnnotationSelector {
    fn matches(&self, annotations: &Value) -> bool {
        let holds = |requirement: &Requirement| {
            let found = &annotations[&requirement.key];
            let is_listed = requirement.values.iter().any(|value| found == value);
            match requirement.operator {
                Operator::In => is_listed,
                Operator::NotIn => !is_listed,
                Operator::Exists => !found.is_null(),
                Operator::DoesNotExist => found.is_null(),
            }
        };
        let mut wanted = self.match_annotations.iter();
        wanted.all(|(key, value)| annotations[key] == *value)
            && self.match_expressions.iter().all(holds)
    }
}

impl Method {
    pub fn is_rolling(self) -> bool {
        matches!(self, Self::RollingInPlace | Self::RollingRecreate)
    }

    pub fn recreates(self) -> bool {
        matches!(self, Self::Recreate | Self::RollingRecreate)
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

    /// Whether its controller says that a response may have keys with no meaning.
    pub fn is_loose(&self) -> bool {
        self.webhook.mode == Some(ResponseMode::Loose)
    }
}
