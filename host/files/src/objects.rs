//! From documents to the objects that they hold.

use std::borrow::Cow;
use std::path::Path;

use rayon::prelude::*;
use serde_json::Value;
use trimtab_model::{Key, Object, ObjectError, text};

use crate::split::Split;
use crate::{Document, Error, Place, document};

/// A top-level field with which a dump of several clusters says which one an object is in.
pub const CLUSTER_FIELD: &str = "trimtab.dev/cluster";

/// Together they fit a label's value.
const MAX_PREFIX_LENGTH: usize = 58;
const SUFFIX_LENGTH: usize = 5;

/// A checked object as JSON text, which takes far less memory than its value would.
#[derive(Debug)]
pub(crate) struct Packed {
    /// Its key, with the namespace as the file has it.
    pub given: Key,
    pub place: Place,
    /// It holds no namespace.
    pub json: Box<str>,
}

impl Packed {
    /// The objects of a document. They are in `cluster`, unless they name another.
    pub fn all(cluster: &str, document: Document) -> Result<Vec<Self>, Error> {
        let mut objects = Vec::new();
        flatten(document, &mut objects)?;
        objects
            .into_iter()
            .map(|object| Self::new(cluster, object))
            .collect()
    }

    /// As [`Self::all`], with only a few of a List's items parsed at any time.
    pub fn of_split(cluster: &str, split: Split<'_>) -> Result<Vec<Self>, Error> {
        let list = &split.document;
        let (Some(items), Some(_)) = (&split.items, item_kind(&list.value)) else {
            return Self::all(cluster, split.join()?);
        };
        let pack = |(index, text): (usize, &Cow<'_, str>)| {
            Self::all(cluster, item_of(list, index, split.item(index, text)?))
        };
        // The first error in the file is the one to report, whichever thread found it.
        let packed: Vec<_> = items.par_iter().enumerate().map(pack).collect();
        let mut objects = Vec::new();
        for own in packed {
            objects.extend(own?);
        }
        Ok(objects)
    }

    /// As [`Self::all`], apart from a List's items that have no name. It gives their places too.
    pub fn named(cluster: &str, document: Document) -> Result<(Vec<Self>, Vec<Place>), Error> {
        let mut documents = Vec::new();
        flatten(document, &mut documents)?;
        let mut objects = Vec::new();
        let mut nameless = Vec::new();
        for document in documents {
            let name = &document.value["metadata"]["name"];
            let has_prefix = document.value["metadata"]["generateName"].is_string();
            if document.place.item.is_some() && (name.is_null() || name == "") && !has_prefix {
                nameless.push(document.place);
            } else {
                objects.push(Self::new(cluster, document)?);
            }
        }
        Ok((objects, nameless))
    }

    fn new(cluster: &str, Document { mut value, place }: Document) -> Result<Self, Error> {
        let named = value
            .as_object_mut()
            .and_then(|map| map.remove(CLUSTER_FIELD));
        let cluster = named.as_ref().and_then(Value::as_str).unwrap_or(cluster);
        generate_name(&mut value);
        let given = Object::key_of(cluster, &value).map_err(|error| place.error(error))?;
        check_metadata(&value).map_err(|cause| place.error(format!("{given}: {cause}")))?;
        value["metadata"]
            .as_object_mut()
            .and_then(|meta| meta.remove("namespace"));
        Ok(Self {
            given,
            place,
            json: value.to_string().as_str().into(),
        })
    }

    /// Its value, in `namespace` unless that is empty.
    pub fn unpack(&self, namespace: &str) -> Value {
        let mut value: Value = serde_json::from_str(&self.json).expect("it was written as JSON");
        if !namespace.is_empty() {
            value["metadata"]["namespace"] = namespace.into();
        }
        value
    }
}

/// Names an object that has only a `generateName`, as the server would. The suffix follows from its content.
fn generate_name(object: &mut Value) {
    let metadata = &object["metadata"];
    if let Some(prefix) = metadata["generateName"]
        .as_str()
        .filter(|own| !own.is_empty())
        && (metadata["name"].is_null() || metadata["name"] == "")
    {
        let prefix = String::from_iter(prefix.chars().take(MAX_PREFIX_LENGTH));
        let suffix = &text::digest(object.to_string())[..SUFFIX_LENGTH];
        object["metadata"]["name"] = format!("{prefix}{suffix}").into();
    }
}

/// The documents of one file, with each List replaced by its items.
pub fn read_objects(path: &Path) -> Result<Vec<Document>, Error> {
    let mut objects = Vec::new();
    document::read(path)?
        .into_iter()
        .try_for_each(|document| flatten(document, &mut objects))?;
    Ok(objects)
}

/// None unless its kind is a List's. A plain `List` gives the empty text.
fn item_kind(list: &Value) -> Option<&str> {
    list["kind"].as_str()?.strip_suffix("List")
}

/// The items of a typed List need not repeat their kind.
fn item_of(list: &Document, index: usize, mut value: Value) -> Document {
    if let Some(kind) = item_kind(&list.value).filter(|kind| !kind.is_empty())
        && let Some(map) = value.as_object_mut()
    {
        map.entry("kind").or_insert(kind.into());
        map.entry("apiVersion")
            .or_insert(list.value["apiVersion"].clone());
    }
    let place = list.place.item(index);
    Document { value, place }
}

/// Adds `document` to `out`, or its items if it is a List.
fn flatten(mut document: Document, out: &mut Vec<Document>) -> Result<(), Error> {
    let Document { value, place } = &mut document;
    if !value.is_object() {
        return Err(place.error(
            "this is not a Kubernetes object: expected a map with `apiVersion`, `kind` and `metadata`",
        ));
    }
    let may_be_list = value.get("items").is_some() || value["metadata"]["name"].is_null();
    if !may_be_list || item_kind(value).is_none() {
        out.push(document);
        return Ok(());
    }
    let items = match value["items"].take() {
        Value::Array(items) => items,
        Value::Null => Vec::new(),
        _ => return Err(place.error("`items` must be a list")),
    };
    for (index, item) in items.into_iter().enumerate() {
        flatten(item_of(&document, index, item), out)?;
    }
    Ok(())
}

/// Refuses metadata that the server would. An unquoted `4.10` is the usual cause, and reading it as
/// a missing value would give a wrong decision in silence.
fn check_metadata(value: &Value) -> Result<(), String> {
    let meta = &value["metadata"];
    for field in ["labels", "annotations"] {
        if !meta[field].is_null() && !meta[field].is_object() {
            return Err(format!("`metadata.{field}` must be a map"));
        }
        if let Some((name, _)) = meta[field]
            .as_object()
            .into_iter()
            .flatten()
            .find(|(_, v)| !v.is_string() && !v.is_null())
        {
            return Err(ObjectError::NotText(format!("metadata.{field}[{name:?}]")).to_string());
        }
    }
    let fits = |field: &str, test: fn(&Value) -> bool| meta[field].is_null() || test(&meta[field]);
    let rules = [
        ("uid", Value::is_string as fn(&Value) -> bool, "a string"),
        ("generation", Value::is_i64, "an integer"),
        ("finalizers", Value::is_array, "a list"),
        ("ownerReferences", Value::is_array, "a list"),
    ];
    rules
        .iter()
        .find(|(field, test, _)| !fits(field, *test))
        .map_or(Ok(()), |(field, _, kind)| {
            Err(format!("`metadata.{field}` must be {kind}"))
        })
}
