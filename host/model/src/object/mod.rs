//! An immutable, cheaply shared Kubernetes object.

mod changes;
mod reader;

use std::borrow::Cow;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, OnceLock};

use serde_json::Value;
use trimtab_conventions::marks::{JOBS, MUTATIONS};
use trimtab_conventions::selector::Labeled;
use trimtab_conventions::writers::{self, Writer};

pub use self::reader::Reader;
use crate::{Key, Kind, Packed, Parts, parts, write};

/// Why a JSON value is not an object.
#[derive(Debug, thiserror::Error, PartialEq)]
pub enum ObjectError {
    /// A field that identifies it is absent.
    #[error("`{0}` is missing")]
    Missing(&'static str),
    /// A field that must be text is not.
    #[error("`{0}` must be a string; put it in quotes")]
    NotText(String),
    /// Its text is not a JSON map.
    #[error("{0}")]
    Unreadable(String),
}

/// An object, held as compact JSON beside the few fields that the host looks at.
#[derive(Clone, Debug, PartialEq)]
pub struct Object(Arc<Inner>);

#[derive(Clone, Debug, PartialEq)]
struct Inner {
    key: Key,
    uid: Box<str>,
    resource_version: Box<str>,
    generation: Option<i64>,
    deleting: bool,
    labels: Box<[(Box<str>, Box<str>)]>,
    owners: Box<[Box<str>]>,
    finalizers: Box<[Box<str>]>,
    /// The names of the annotations that record mutations or finished Jobs.
    records: Box<[Box<str>]>,
    content: Option<Box<Content>>,
}

#[derive(Clone, Debug, PartialEq)]
struct Content {
    json: Packed,
    /// Whether the keys in `json` are sorted. A server's text is kept as it came.
    sorted: bool,
    /// The bytes of the status, if they are known to be the last field's.
    status_length: Option<u32>,
    /// They are half of most objects, repetitive and seldom read, so they are compressed.
    managed_fields: Option<Packed>,
    hash: ContentHash,
}

/// It is worked out on first use, and so does not count in a comparison.
#[derive(Clone, Debug, Default)]
struct ContentHash(OnceLock<u64>);

impl PartialEq for ContentHash {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

fn mentions_a_record(text: &str) -> bool {
    text.contains(MUTATIONS.domain()) || text.contains(JOBS.domain())
}

impl Labeled for Object {
    fn label(&self, key: &str) -> Option<&str> {
        Object::label(self, key)
    }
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
        let managed_fields = value["metadata"]
            .as_object_mut()
            .and_then(|meta| meta.remove("managedFields"));
        let content = Content {
            json: Packed::plain(&value.to_string()),
            sorted: true,
            status_length: None,
            managed_fields: managed_fields.map(|fields| Packed::alone(&fields.to_string())),
            hash: ContentHash::default(),
        };
        Ok(Self::of_metadata(key, &value["metadata"]).with_content(content))
    }

    /// An object with the fields of `meta` that the host looks at, and no content yet.
    fn of_metadata(key: Key, meta: &Value) -> Self {
        let text = |value: &Value| Box::<str>::from(value.as_str().unwrap_or_default());
        let items = |name: &str| meta[name].as_array().into_iter().flatten();
        let labels = meta["labels"].as_object().into_iter().flatten();
        let annotations = meta["annotations"].as_object().into_iter().flatten();
        Self(Arc::new(Inner {
            key,
            uid: text(&meta["uid"]),
            resource_version: text(&meta["resourceVersion"]),
            generation: meta["generation"].as_i64(),
            deleting: !meta["deletionTimestamp"].is_null(),
            labels: labels
                .map(|(name, value)| (name.as_str().into(), text(value)))
                .collect(),
            owners: items("ownerReferences")
                .map(|owner| text(&owner["uid"]))
                .collect(),
            finalizers: items("finalizers").map(text).collect(),
            records: annotations
                .filter(|(name, _)| mentions_a_record(name))
                .map(|(name, _)| name.as_str().into())
                .collect(),
            content: None,
        }))
    }

    fn with_content(mut self, content: Content) -> Self {
        Arc::make_mut(&mut self.0).content = Some(Box::new(content));
        self
    }

    /// Its JSON, without its managedFields.
    fn text(&self) -> Cow<'_, str> {
        match &self.0.content {
            Some(content) => content.json.text(),
            None => write::identity(self.key()).to_string().into(),
        }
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
        let kind = Kind::shared(
            cluster,
            text(&value["apiVersion"], "apiVersion")?,
            text(&value["kind"], "kind")?,
        );
        let namespace = match text(&value["metadata"]["namespace"], "metadata.namespace") {
            Err(ObjectError::Missing(_)) => "",
            other => other?,
        };
        Ok(kind.key(
            namespace,
            text(&value["metadata"]["name"], "metadata.name")?,
        ))
    }

    /// Whether it has only its key, uid, versions, labels, owners, finalizers and the names of its records. The rest is on the server.
    pub fn is_partial(&self) -> bool {
        self.0.content.is_none()
    }

    /// Its kind, namespace and name.
    pub fn key(&self) -> &Key {
        &self.0.key
    }

    /// The same object under the key of another version of its kind. Nothing is converted, so only its
    /// metadata is of use.
    pub fn keyed_as(&self, kind: &Kind) -> Self {
        let mut object = self.clone();
        if object.key().kind != *kind {
            Arc::make_mut(&mut object.0).key.kind = kind.clone();
        }
        object
    }

    /// `metadata.uid`, or nothing if it has none.
    pub fn uid(&self) -> &str {
        &self.0.uid
    }

    /// `metadata.resourceVersion`, or nothing if it has none.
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
        self.0
            .labels
            .iter()
            .find(|(key, _)| &**key == name)
            .map(|(_, value)| &**value)
    }

    /// The value of one annotation. It is parsed only if the object's text has the name's last part.
    pub fn annotation(&self, name: &str) -> Option<String> {
        // JSON may escape a slash.
        if !self.text().contains(name.rsplit('/').next()?) {
            return None;
        }
        let object = self.parts(&Parts::of([]));
        let value = object["metadata"]["annotations"][name].as_str()?;
        Some(value.to_owned())
    }

    /// The uids of its owners.
    pub fn owners(&self) -> impl Iterator<Item = &str> {
        self.0.owners.iter().map(|uid| &**uid)
    }

    /// The names of its annotations that record mutations or finished Jobs. A partial object knows them too.
    pub fn records(&self) -> impl Iterator<Item = &str> {
        self.0.records.iter().map(|name| &**name)
    }

    /// Whether `name` is among its [records](Self::records).
    pub fn has_record(&self, name: &str) -> bool {
        self.records().any(|own| own == name)
    }

    /// `metadata.finalizers`, in their order.
    pub fn finalizers(&self) -> impl Iterator<Item = &str> {
        self.0.finalizers.iter().map(|name| &**name)
    }

    /// The object without its managedFields, and with its keys sorted.
    pub fn json(&self) -> String {
        match &self.0.content {
            Some(content) if content.sorted => content.json.text().into_owned(),
            _ => self.value().to_string(),
        }
    }

    /// The object without its managedFields, parsed.
    pub fn value(&self) -> Value {
        parse(&self.text())
    }

    /// The bytes of its JSON, without its managedFields.
    pub fn size(&self) -> usize {
        self.0.content.as_ref().map_or(0, |own| own.json.length())
    }

    /// About how much memory it takes.
    pub fn held_bytes(&self) -> usize {
        let mut bytes = size_of::<Inner>() + size_of::<Content>();
        for (name, value) in &self.0.labels {
            bytes += name.len() + value.len();
        }
        if let Some(content) = &self.0.content {
            bytes += content.json.held_bytes();
            bytes += content
                .managed_fields
                .as_ref()
                .map_or(0, Packed::held_bytes);
        }
        bytes
    }

    /// Some parts of the object, without its managedFields.
    pub fn parts(&self, parts: &Parts) -> Value {
        parts.take(&self.text()).expect("the text is JSON")
    }

    /// A hash of all but its resourceVersion, which tells how it came about and not what it is.
    pub fn content_hash(&self) -> u64 {
        let Some(content) = &self.0.content else {
            return 0;
        };
        *content.hash.0.get_or_init(|| {
            let mut hasher = DefaultHasher::new();
            for piece in self.text().split(&version_field(self.resource_version())) {
                piece.hash(&mut hasher);
            }
            self.0.key.kind.cluster.hash(&mut hasher);
            if let Some(fields) = &content.managed_fields {
                fields.hash_form(&mut hasher);
            }
            hasher.finish()
        })
    }

    /// A copy with another resourceVersion. The present one must be no other field's `resourceVersion`.
    pub fn with_resource_version(&self, version: &str) -> Self {
        let old = version_field(self.resource_version());
        let mut inner = Inner::clone(&self.0);
        if let Some(content) = &mut inner.content {
            content.json = Packed::plain(&self.text().replace(&old, &version_field(version)));
        }
        inner.resource_version = version.into();
        Self(Arc::new(inner))
    }

    /// The whole object, parsed.
    pub fn whole(&self) -> Value {
        let mut value = self.value();
        if let Some(fields) = self.managed_fields() {
            value["metadata"]["managedFields"] = parse(&fields);
        }
        value
    }

    /// The whole object as JSON. Its keys may be in any order.
    pub fn whole_json(&self) -> String {
        let mut json = self.text().into_owned();
        if let Some(fields) = self.managed_fields() {
            let metadata = parts::split(&json).expect("the text is JSON")["metadata"].get();
            let inside = metadata.as_ptr().addr() - json.as_ptr().addr() + "{".len();
            json.insert_str(inside, &format!("\"managedFields\":{fields},"));
        }
        json
    }

    /// Some top-level parts of the object, with the managedFields that concern them.
    pub fn whole_parts(&self, parts: &Parts) -> Value {
        let mut value = self.parts(parts);
        if let Some(fields) = self.managed_fields() {
            value["metadata"]["managedFields"] = parts
                .take_owners(&fields)
                .unwrap_or_else(|_| parse(&fields));
        }
        value
    }

    /// Whether it has managedFields, and `manager` is not among them.
    pub fn is_managed_without(&self, manager: &str) -> bool {
        let name = format!("\"{manager}\"");
        self.managed_fields()
            .is_some_and(|fields| fields.contains('{') && !fields.contains(&name))
    }

    /// Who owns the field at `path`, as [`writers::of`] tells it.
    pub fn writers(&self, path: &[impl AsRef<str>]) -> Vec<Writer> {
        let fields = self.managed_fields().map(|fields| parse(&fields));
        let mut object = Value::Null;
        object["metadata"]["managedFields"] = fields.unwrap_or_default();
        writers::of(&object, path)
    }

    fn managed_fields(&self) -> Option<Cow<'_, str>> {
        Some(self.0.content.as_ref()?.managed_fields.as_ref()?.text())
    }
}

fn version_field(version: &str) -> String {
    format!("\"resourceVersion\":\"{version}\"")
}

/// Every source of objects limits their depth to less than what serde_json reads.
fn parse(json: &str) -> Value {
    serde_json::from_str(json).expect("the text is JSON")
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
        assert_eq!(
            object.json(),
            r#"{"apiVersion":"v1","kind":"K","metadata":{"name":"a"}}"#
        );
        assert_eq!(object.whole(), value);
        assert_eq!(parse(&object.whole_json()), value);
    }

    #[test]
    fn a_servers_text_gives_the_same_object_as_its_value() {
        let text = r#"{"spec":{"b":"]\"{","a":[1]},"metadata":{"name":"a","labels":{"x":"y"},"managedFields":[{"manager":"m","fieldsV1":{"f:spec":{},"f:status":{}}}]}}"#;
        let reader = Reader::new(Kind::new("v1", "K"));
        let read = reader.read(text).unwrap();
        let built = Object::new("", read.whole()).unwrap();
        assert_eq!(
            (read.json(), read.key(), read.label("x")),
            (built.json(), built.key(), Some("y"))
        );
        assert_eq!(read.value()["spec"], json!({"a": [1], "b": "]\"{"}));
        let status = read.whole_parts(&Parts::of(["status"]));
        assert_eq!(
            (&status["spec"], &status["metadata"]["managedFields"][0]),
            (
                &Value::Null,
                &json!({"manager": "m", "fieldsV1": {"f:status": {}}})
            )
        );

        let nested = |depth| {
            format!(
                r#"{{"metadata":{{"name":"a"}},"a":{}{}}}"#,
                "[".repeat(depth),
                "]".repeat(depth)
            )
        };
        assert!(reader.read(&nested(126)).unwrap().value().is_object());
        assert!(reader.read(&nested(127)).is_err());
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
