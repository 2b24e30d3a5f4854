//! An immutable, cheaply shared Kubernetes object.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use serde_json::Value;

use crate::{Key, Kind};

/// Why a JSON value is not an object.
#[derive(Debug, thiserror::Error, PartialEq)]
pub enum ObjectError {
    /// A field that identifies it is absent.
    #[error("`{0}` is missing")]
    Missing(&'static str),
    /// A field that must be text is not.
    #[error("`{0}` must be a string; put it in quotes")]
    NotText(String),
}

/// An object, held as compact JSON beside the few fields that the host looks at.
#[derive(Clone, Debug, PartialEq)]
pub struct Object(Arc<Inner>);

#[derive(Debug, PartialEq)]
struct Inner {
    key: Key,
    uid: Box<str>,
    resource_version: Box<str>,
    generation: Option<i64>,
    deleting: bool,
    labels: Box<[(Box<str>, Box<str>)]>,
    owners: Box<[Box<str>]>,
    finalizers: Box<[Box<str>]>,
    json: Box<str>,
    managed_fields: Option<Box<str>>,
}

impl Object {
    /// How deep files and modules may nest an object. With the levels that managedFields add, it
    /// stays below the 128 that serde_json reads.
    pub const MAX_DEPTH: usize = 100;

    /// How many lists and maps `value` nests.
    pub fn depth(value: &Value) -> usize {
        match value {
            Value::Object(map) => 1 + map.values().map(Self::depth).max().unwrap_or(0),
            Value::Array(items) => 1 + items.iter().map(Self::depth).max().unwrap_or(0),
            _ => 0,
        }
    }

    /// Takes `value` as an object of `cluster`.
    pub fn new(cluster: &str, mut value: Value) -> Result<Self, ObjectError> {
        let key = Self::key_of(cluster, &value)?;
        let managed_fields = value["metadata"].as_object_mut().and_then(|meta| meta.remove("managedFields"));
        let meta = &value["metadata"];
        let text = |value: &Value| Box::<str>::from(value.as_str().unwrap_or_default());
        let items = |name: &str| meta[name].as_array().into_iter().flatten();
        let labels = meta["labels"].as_object().into_iter().flatten();
        Ok(Self(Arc::new(Inner {
            key,
            uid: text(&meta["uid"]),
            resource_version: text(&meta["resourceVersion"]),
            generation: meta["generation"].as_i64(),
            deleting: !meta["deletionTimestamp"].is_null(),
            labels: labels.map(|(name, value)| (name.as_str().into(), text(value))).collect(),
            owners: items("ownerReferences").map(|owner| text(&owner["uid"])).collect(),
            finalizers: items("finalizers").map(text).collect(),
            json: value.to_string().into(),
            managed_fields: managed_fields.map(|fields| fields.to_string().into()),
        })))
    }

    /// The key that `value` names.
    pub fn key_of(cluster: &str, value: &Value) -> Result<Key, ObjectError> {
        fn text<'a>(value: &'a Value, name: &'static str) -> Result<&'a str, ObjectError> {
            match value {
                Value::String(text) if !text.is_empty() => Ok(text),
                Value::Null | Value::String(_) => Err(ObjectError::Missing(name)),
                _ => Err(ObjectError::NotText(name.into())),
            }
        }
        let kind = Kind::new(text(&value["apiVersion"], "apiVersion")?, text(&value["kind"], "kind")?);
        let namespace = match text(&value["metadata"]["namespace"], "metadata.namespace") {
            Err(ObjectError::Missing(_)) => "",
            other => other?,
        };
        Ok(kind.in_cluster(cluster).key(namespace, text(&value["metadata"]["name"], "metadata.name")?))
    }

    /// Its place.
    pub fn key(&self) -> &Key {
        &self.0.key
    }

    /// Its uid.
    pub fn uid(&self) -> &str {
        &self.0.uid
    }

    /// Its resourceVersion.
    pub fn resource_version(&self) -> &str {
        &self.0.resource_version
    }

    /// Its resourceVersion as a number, by which the API server orders the objects of one kind.
    pub fn revision(&self) -> Option<u64> {
        self.0.resource_version.parse().ok()
    }

    /// Its generation, if its kind has one.
    pub fn generation(&self) -> Option<i64> {
        self.0.generation
    }

    /// Whether it has a deletion timestamp.
    pub fn is_deleting(&self) -> bool {
        self.0.deleting
    }

    /// The value of one label.
    pub fn label(&self, name: &str) -> Option<&str> {
        self.0.labels.iter().find(|(key, _)| &**key == name).map(|(_, value)| &**value)
    }

    /// The uids of its owners.
    pub fn owners(&self) -> impl Iterator<Item = &str> {
        self.0.owners.iter().map(|uid| &**uid)
    }

    /// Its finalizers.
    pub fn finalizers(&self) -> impl Iterator<Item = &str> {
        self.0.finalizers.iter().map(|name| &**name)
    }

    /// What a module receives: the object without its managedFields.
    pub fn json(&self) -> &str {
        &self.0.json
    }

    /// The object without its managedFields, parsed.
    pub fn value(&self) -> Value {
        parse(&self.0.json)
    }

    /// Hashes all but its resourceVersion, which tells how it came about and not what it is.
    pub fn hash_content(&self, hasher: &mut impl Hasher) {
        let version = format!("\"resourceVersion\":\"{}\"", self.0.resource_version);
        self.0.json.split(&version).for_each(|part| part.hash(hasher));
        (&self.0.key.kind.cluster, &self.0.managed_fields).hash(hasher);
    }

    /// The whole object, parsed.
    pub fn whole(&self) -> Value {
        let mut value = self.value();
        if let Some(fields) = &self.0.managed_fields {
            value["metadata"]["managedFields"] = parse(fields);
        }
        value
    }
}

/// Every source of objects limits their depth to less than what serde_json reads.
fn parse(json: &str) -> Value {
    serde_json::from_str(json).expect("the text was written by serde_json")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn managed_fields_are_kept_but_not_shown_to_modules() {
        let value = json!({"kind": "K", "apiVersion": "v1",
            "metadata": {"name": "a", "managedFields": [{"manager": "m"}]}});
        let object = Object::new("", value.clone()).unwrap();
        // Sorted keys are what makes the same input give the same bytes.
        assert_eq!(object.json(), r#"{"apiVersion":"v1","kind":"K","metadata":{"name":"a"}}"#);
        assert_eq!(object.whole(), value);
    }

    #[test]
    fn identity_errors_name_the_field() {
        let error = |value| Object::new("", value).unwrap_err().to_string();
        assert_eq!(error(json!({"kind": "K"})), "`apiVersion` is missing");
        assert_eq!(
            error(json!({"apiVersion": "v1", "kind": "K", "metadata": 3})),
            "`metadata.name` is missing"
        );
        assert_eq!(
            error(json!({"apiVersion": "v1", "kind": "K", "metadata": {"name": 7}})),
            "`metadata.name` must be a string; put it in quotes"
        );
    }
}
