//! A field that admission changes as an object is created, and that an update cannot change back.

use serde_json::Value;

use super::fields::{self, FieldPath};
use crate::schema::KindInfo;

/// What an apply gives a field, and what the server makes of that in a new object.
#[derive(Clone, Debug, PartialEq)]
pub struct Admitted {
    field: FieldPath,
    sent: Value,
    stored: Option<Value>,
}

impl Admitted {
    /// Some if `existing` has at `field` what `new` has, which the server has just made of `body`.
    pub fn find(
        info: &KindInfo,
        field: &FieldPath,
        body: &Value,
        existing: &Value,
        new: &Value,
    ) -> Option<Self> {
        let sent = fields::get(info, body, field)?;
        let stored = fields::get(info, existing, field);
        (stored == fields::get(info, new, field)).then(|| Self {
            field: field.clone(),
            sent: sent.clone(),
            stored: stored.cloned(),
        })
    }

    /// Puts the server's value into `body`, unless that now asks for something else there.
    pub fn put_into(&self, info: &KindInfo, body: &mut Value) -> Option<()> {
        if *fields::get(info, body, &self.field)? != self.sent {
            return None;
        }
        let (last, way) = self.field.split_last()?;
        let mut node = info.schema.root();
        let mut parent = body;
        for element in way {
            let (token, _) = fields::child(node, parent, element)?;
            parent = inner(parent, &token)?;
            node = fields::below(node, element);
        }

        let (token, _) = fields::child(node, parent, last)?;
        match (&self.stored, parent) {
            (Some(stored), parent) => inner(parent, &token)?.clone_from(stored),
            (None, Value::Array(items)) => drop(items.remove(token.parse().ok()?)),
            (None, parent) => super::remove(parent, &token),
        }
        Some(())
    }
}

fn inner<'v>(value: &'v mut Value, token: &str) -> Option<&'v mut Value> {
    match value {
        Value::Array(items) => items.get_mut(token.parse::<usize>().ok()?),
        other => other.get_mut(token),
    }
}
