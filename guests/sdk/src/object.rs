//! Kinds, references and objects.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use trimtab_conventions::object;

use crate::{Error, Result};

/// Only a map whose keys are not text can fail this, and that is a fault in the module's types.
pub(crate) fn to_json(value: impl Serialize) -> Value {
    serde_json::to_value(value).expect("the value can be written as JSON")
}

/// This writes straight into a buffer, where a `Value`'s `to_string` goes through a formatter.
pub(crate) fn to_text(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("the value can be written as JSON")
}

/// A kind of object.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Kind {
    /// Such as `apps/v1`.
    pub api_version: String,
    /// Such as `Deployment`.
    pub kind: String,
    /// A cluster that the ReconcileModule names. The default is the host's own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cluster: Option<String>,
}

impl Kind {
    /// A kind in the host's own cluster.
    pub fn new(api_version: &str, kind: &str) -> Self {
        Self {
            api_version: api_version.into(),
            kind: kind.into(),
            cluster: None,
        }
    }

    /// The kind that a manifest or template names.
    pub fn of(manifest: &Value) -> Option<Self> {
        Some(Self::new(
            manifest["apiVersion"].as_str()?,
            manifest["kind"].as_str()?,
        ))
    }

    /// The kind of a type that writes its own `apiVersion` and `kind`, as k8s-openapi's do.
    pub fn of_type<T: Default + Serialize>() -> Self {
        Self::of(&to_json(T::default())).expect("the type writes an apiVersion and a kind")
    }

    /// The same kind in `cluster`.
    pub fn in_cluster(self, cluster: Option<&str>) -> Self {
        Self {
            cluster: cluster.map(String::from),
            ..self
        }
    }

    /// The API group, which is empty for the core kinds.
    pub fn group(&self) -> &str {
        object::group_of(&self.api_version)
    }

    /// Whether Kubernetes itself defines it.
    pub(crate) fn is_builtin(&self) -> bool {
        object::is_builtin_group(self.group())
    }

    /// Whether this is the kind `name` of `group`, in any version and cluster.
    pub fn is(&self, group: &str, name: &str) -> bool {
        self.kind == name && self.group() == group
    }

    /// One object of this kind.
    pub fn named(&self, namespace: Option<&str>, name: &str) -> Ref {
        Ref {
            kind: self.clone(),
            namespace: namespace.map(String::from),
            name: name.into(),
        }
    }
}

/// Names one object.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ref {
    /// Its kind and cluster.
    pub kind: Kind,
    /// None for a cluster-scoped object.
    pub namespace: Option<String>,
    /// Its name.
    pub name: String,
}

impl fmt::Display for Ref {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind.kind, self.name)
    }
}

impl From<&Ref> for Ref {
    fn from(target: &Ref) -> Self {
        target.clone()
    }
}

impl From<&Object> for Ref {
    fn from(object: &Object) -> Self {
        object.kind().named(object.namespace(), object.name())
    }
}

/// An object that was read. It dereferences to its JSON, so `object["spec"]["replicas"]` works.
///
/// It is cheap to clone.
#[derive(Clone, Debug, PartialEq)]
pub struct Object {
    value: Arc<Value>,
    cluster: Option<String>,
}

impl Deref for Object {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.value
    }
}

impl Object {
    /// Takes `value` as an object of `cluster`.
    pub fn new(value: Value, cluster: Option<&str>) -> Self {
        Self {
            value: Arc::new(value),
            cluster: cluster.map(String::from),
        }
    }

    /// The object as a type of your own.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        serde_path_to_error::deserialize(&*self.value)
            .map_err(|error| Error::new(format!("{}: {error}", Ref::from(self))))
    }

    fn meta(&self, name: &str) -> &Value {
        &self.value["metadata"][name]
    }

    /// Its kind and cluster.
    pub fn kind(&self) -> Kind {
        Kind::of(&self.value)
            .unwrap_or_else(|| Kind::new("", ""))
            .in_cluster(self.cluster.as_deref())
    }

    /// Its name.
    pub fn name(&self) -> &str {
        self.meta("name").as_str().unwrap_or_default()
    }

    /// Its namespace.
    pub fn namespace(&self) -> Option<&str> {
        self.meta("namespace").as_str()
    }

    /// Its uid.
    pub fn uid(&self) -> &str {
        object::uid(&self.value)
    }

    /// Its resourceVersion.
    pub fn resource_version(&self) -> &str {
        self.meta("resourceVersion").as_str().unwrap_or_default()
    }

    /// Its generation, or 0 if its kind has none.
    pub fn generation(&self) -> i64 {
        object::generation(&self.value)
    }

    /// `status.observedGeneration`.
    pub fn observed_generation(&self) -> Option<i64> {
        object::observed_generation(&self.value)
    }

    /// Whether it has a deletion timestamp.
    pub fn is_deleting(&self) -> bool {
        object::is_deleting(&self.value)
    }

    /// The value of one label.
    pub fn label(&self, name: &str) -> Option<&str> {
        object::label(&self.value, name)
    }

    /// The value of one annotation.
    pub fn annotation(&self, name: &str) -> Option<&str> {
        object::annotation(&self.value, name)
    }

    /// Its finalizers.
    pub fn finalizers(&self) -> impl Iterator<Item = &str> {
        self.meta("finalizers")
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(Value::as_str)
    }

    /// The entry of `status.conditions` with this type.
    pub fn condition(&self, kind: &str) -> Option<&Value> {
        object::condition(&self.value, kind)
    }

    /// Whether the condition with this type is `True`.
    pub fn is(&self, condition: &str) -> bool {
        object::is_condition_true(&self.value, condition)
    }

    /// Its owner references.
    pub fn owners(&self) -> impl Iterator<Item = &Value> {
        object::owner_references(&self.value)
    }

    /// The owner reference of its controller.
    pub fn controller(&self) -> Option<&Value> {
        object::controller(&self.value)
    }

    /// Whether `owner` controls it. A namesake of its controller does not.
    pub fn is_controlled_by(&self, owner: &Object) -> bool {
        self.controller()
            .is_some_and(|controller| controller["uid"] == owner.uid())
    }

    /// The owner reference that makes this object a child's controller.
    ///
    /// It does not set `blockOwnerDeletion`, for which some clusters demand a further permission.
    pub fn controller_reference(&self) -> Value {
        json!({"apiVersion": self["apiVersion"], "kind": self["kind"], "name": self.name(), "uid": self.uid(), "controller": true})
    }
}
