//! What a module has changed in an object, as the annotation `mutations.trimtab.dev/MODULE` holds it.
//!
//! Clusters hold these records, so the serialized names never change.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use trimtab_conventions::{names, object};

use crate::write::fields::{FieldPath, field_path};
use crate::write::owners::{Manager, Owners};

const VERSION: u32 = 1;
const DIGEST_LENGTH: usize = 8;
/// Previews show the record. With so few digits, a guess at a Secret's value cannot be confirmed.
const SECRET_DIGEST_LENGTH: usize = 4;

/// One module's record.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Record {
    version: u32,
    /// The object that it was written on. A restored one has another uid, and one at admission may have had none.
    #[serde(default)]
    uid: String,
    /// In the order of their paths, so that a holder comes before what is in it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fields: Vec<Field>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub taken: Vec<Taken>,
}

/// A value that the module has set, or a map, list or item that it has added.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Field {
    pub path: FieldPath,
    /// The earlier value, if there was one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub was: Option<Value>,
    /// The digest of the module's value. A map, list or item that it added has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub set: Option<String>,
    /// If that value is a list, the digest of each item.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub items: Vec<String>,
    /// Whether managedFields name whoever brought the value back, and so cannot tell who chose it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub by_value: bool,
    /// The digest of the last `kubectl apply`, if that named this already and someone had changed it since.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub despite: Option<String>,
}

/// A field that is to be handed back to its earlier managers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Taken {
    pub path: FieldPath,
    pub from: Vec<Manager>,
}

pub(super) fn is_secret(object: &Value) -> bool {
    object::group_and_kind(object) == ("", "Secret")
}

/// The digest of a value in `object`. A missing one counts as null.
pub(super) fn digest(object: &Value, value: Option<&Value>) -> String {
    let length = if is_secret(object) {
        SECRET_DIGEST_LENGTH
    } else {
        DIGEST_LENGTH
    };
    names::digest(&value.unwrap_or(&Value::Null).to_string(), length)
}

/// Whether `kubectl rollout undo` takes the field back together with a Deployment's annotations.
fn is_rolled_back(path: &[String]) -> bool {
    path.starts_with(&field_path(&["spec", "template"]))
        || path.starts_with(&field_path(&["metadata", "annotations"]))
}

impl Field {
    pub fn holder(path: &FieldPath) -> Self {
        Self {
            path: path.clone(),
            ..Self::default()
        }
    }

    pub fn leaf(
        object: &Value,
        path: &FieldPath,
        was: Option<Value>,
        value: Option<&Value>,
    ) -> Self {
        let items = value.and_then(Value::as_array).into_iter().flatten();
        Self {
            path: path.clone(),
            was,
            set: Some(digest(object, value)),
            items: items.map(|item| digest(object, Some(item))).collect(),
            ..Self::default()
        }
    }

    /// Whether `value` is what the module has set. The server leaves out some fields that are false or 0.
    pub fn was_set_to(&self, object: &Value, value: Option<&Value>) -> bool {
        let is_set = |value: Option<&Value>| self.set == Some(digest(object, value));
        let is_omitted =
            value.is_none() && (is_set(Some(&json!(false))) || is_set(Some(&json!(0))));
        is_set(value) || is_omitted
    }
}

impl Record {
    pub fn read(object: &Value, annotation: &str) -> Result<Self, String> {
        let Some(text) = object::annotation(object, annotation) else {
            return Ok(Self::default());
        };
        match serde_json::from_str::<Self>(text) {
            Ok(record) if record.version == VERSION && record.has_valid_paths() => Ok(record),
            _ => Err(format!(
                "the annotation {annotation} cannot be read; \
                 remove it to keep the object's fields as they are"
            )),
        }
    }

    /// Anyone who may edit the object can edit the record.
    fn has_valid_paths(&self) -> bool {
        let is_element = |element: &String| {
            let prefixes = ["f:", "k:", "v:"];
            prefixes.iter().any(|prefix| element.starts_with(prefix))
        };
        let is_path = |path: &FieldPath| !path.is_empty() && path.iter().all(is_element);
        self.fields.iter().all(|field| is_path(&field.path))
            && self.taken.iter().all(|taken| is_path(&taken.path))
    }

    pub fn is_empty(&self) -> bool {
        self.fields.is_empty() && self.taken.is_empty()
    }

    pub fn field(&self, path: &FieldPath) -> Option<&Field> {
        self.fields.iter().find(|field| field.path == *path)
    }

    pub fn earlier_managers(&self, path: &FieldPath) -> Vec<Manager> {
        let taken = self.taken.iter().find(|taken| taken.path == *path);
        taken.map(|taken| taken.from.clone()).unwrap_or_default()
    }

    /// Marks the fields that came back together with the record, by a restore or by `kubectl rollout undo`.
    ///
    /// The rest of a record that an undo has brought back is stale, and managedFields then show that.
    pub fn note_origin(&mut self, object: &Value, owners: &Owners, annotation: &str) {
        let is_restored = self.uid != object::uid(object);
        let own_field = field_path(&["metadata", "annotations", annotation]);
        let has_come_back = !owners.users_of(&own_field).is_empty();
        for field in &mut self.fields {
            field.by_value |= is_restored || (has_come_back && is_rolled_back(&field.path));
        }
    }

    /// Takes from an `earlier` record what an undo of a rollout has lost: the fields that it left as they were.
    pub fn recall(&mut self, mut earlier: Self) {
        earlier.fields.retain(|own| !is_rolled_back(&own.path));
        earlier.taken.retain(|own| !is_rolled_back(&own.path));
        self.fields.retain(|own| is_rolled_back(&own.path));
        self.taken.retain(|own| is_rolled_back(&own.path));
        self.add(earlier.fields);
        self.taken.extend(earlier.taken);
    }

    /// Moves the entries whose paths are wanted from `other` to this record.
    pub fn inherit(&mut self, other: &mut Self, is_wanted: impl Fn(&FieldPath) -> bool) {
        let fields = other.fields.extract_if(.., |own| is_wanted(&own.path));
        self.add(fields.collect());
        let taken = other.taken.extract_if(.., |own| is_wanted(&own.path));
        self.taken.extend(taken);
    }

    /// Adds those of `fields` that it lacks.
    pub fn add(&mut self, fields: Vec<Field>) {
        self.fields.extend(fields);
        self.fields.sort_by(|a, b| a.path.cmp(&b.path));
        self.fields.dedup_by(|a, b| a.path == b.path);
    }

    pub fn replace(&mut self, object: &Value, fields: Vec<Field>, taken: Vec<Taken>) {
        // To add the uid is not worth a write to each new object.
        let is_from_admission = self.version == VERSION && self.uid.is_empty();
        if is_from_admission && self.fields == fields && self.taken == taken {
            return;
        }
        *self = Self {
            version: VERSION,
            uid: object::uid(object).into(),
            fields,
            taken,
        };
    }

    /// Stores it in `object`. An empty one leaves no annotation.
    pub fn write(&self, object: &mut Value, annotation: &str) {
        let metadata = &mut object["metadata"];
        if !self.is_empty() {
            metadata["annotations"][annotation] = json!(self).to_string().into();
        } else if let Some(Value::Object(annotations)) = metadata.get_mut("annotations") {
            annotations.remove(annotation);
        }
    }
}
