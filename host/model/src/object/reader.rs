//! Takes a server's text as objects, and builds nothing of them but their metadata.

use std::sync::{Arc, Mutex, PoisonError};

use serde_json::value::to_raw_value;
use serde_json::{Map, Value};

use super::changes::status_length;
use super::{Content, ContentHash, Object, ObjectError, mentions_a_record};
use crate::{Key, Kind, Packer, parts};

/// serde_json refuses anything deeper.
const READABLE_DEPTH: usize = 127;

/// Reads the objects of one kind, which then share what they have in common.
#[derive(Debug)]
pub struct Reader {
    kind: Kind,
    /// A list is sorted by namespace, so the next object is mostly in the same one.
    last_namespace: Mutex<Arc<str>>,
    json: Packer,
    managed_fields: Packer,
}

fn unreadable(error: serde_json::Error) -> ObjectError {
    ObjectError::Unreadable(error.to_string())
}

impl Reader {
    /// A reader of objects of `kind`.
    pub fn new(kind: Kind) -> Self {
        Self {
            kind,
            last_namespace: Mutex::default(),
            json: Packer::default(),
            managed_fields: Packer::default(),
        }
    }

    /// The object that `json` is.
    pub fn read(&self, json: &str) -> Result<Object, ObjectError> {
        self.read_if(json, |_| true)
    }

    /// As [`Self::read`], but the object stays [partial](Object::is_partial) unless it `is_wanted`.
    pub fn read_if(
        &self,
        json: &str,
        is_wanted: impl FnOnce(&Object) -> bool,
    ) -> Result<Object, ObjectError> {
        let mut top = parts::split(json).map_err(unreadable)?;
        let meta = top.remove("metadata");
        let meta = meta.ok_or(ObjectError::Missing("metadata"))?;
        let mut meta = parts::split(meta.get()).map_err(unreadable)?;
        let managed_fields = meta.remove("managedFields");

        let mut small = Map::new();
        for (name, text) in &meta {
            if name.0 != "annotations" || mentions_a_record(text.get()) {
                small.insert(name.0.to_string(), text.get().parse().map_err(unreadable)?);
            }
        }
        let small = Value::Object(small);
        let partial = Object::of_metadata(self.key(&small)?, &small);
        if !is_wanted(&partial) {
            return Ok(partial);
        }

        if parts::depth(json) > READABLE_DEPTH {
            return Err(ObjectError::Unreadable(format!(
                "it is nested more than {READABLE_DEPTH} deep"
            )));
        }
        // The items of a built-in kind's list do not repeat their kind.
        let version = to_raw_value(&self.kind.api_version).map_err(unreadable)?;
        let kind = to_raw_value(&self.kind.name).map_err(unreadable)?;
        let meta = to_raw_value(&meta).map_err(unreadable)?;
        for (name, text) in [
            ("apiVersion", &version),
            ("kind", &kind),
            ("metadata", &meta),
        ] {
            top.insert(parts::Name(name.into()), text);
        }

        let json = serde_json::to_string(&top).map_err(unreadable)?;
        Ok(partial.with_content(Content {
            json: self.json.pack(&json),
            sorted: false,
            status_length: status_length(&top),
            managed_fields: managed_fields.map(|fields| self.managed_fields.pack(fields.get())),
            hash: ContentHash::default(),
        }))
    }

    fn key(&self, meta: &Value) -> Result<Key, ObjectError> {
        let name = meta["name"].as_str();
        let name = name.ok_or(ObjectError::Missing("metadata.name"))?;
        let namespace = meta["namespace"].as_str().unwrap_or_default();

        let last = self.last_namespace.lock();
        let mut last = last.unwrap_or_else(PoisonError::into_inner);
        if **last != *namespace {
            *last = namespace.into();
        }
        Ok(Key {
            kind: self.kind.clone(),
            namespace: last.clone(),
            name: name.into(),
        })
    }
}
