//! What the API server does to an object's content when it takes a write.

mod admitted;
mod builtin;
mod check;
mod custom;
mod defaults;
mod effect;
mod field_set;
pub(crate) mod fields;
mod immutable;
mod merge;
mod mutation;
mod normalize;
mod owners;
mod service;
mod shared;
mod takeover;
#[cfg(test)]
mod tests;
mod types;
mod unseen;

pub use admitted::Admitted;
pub use check::{check, check_loaded, check_with_placeholders, is_judged_by_metadata};
pub use effect::{Effect, Stored, after_admission};
pub use fields::{FieldPath, field_path};
pub use mutation::{Conflict, Mutation};
pub use normalize::{encode_string_data, normalized};
pub use owners::{MODULE_MANAGER_PREFIX, Owners};
use serde_json::{Value, json};
pub use service::{hide_allocated, value_that_stays};
pub use shared::{is_placeholder, leave_alone};
pub use takeover::{Inheritance, inherited, takeover};

use crate::schema::KindInfo;
use crate::{Key, Refusal, Request};

/// The annotation in which `kubectl apply` records what it was given.
pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// The result of [`perform`].
#[derive(Clone, Debug)]
pub struct Written {
    /// The whole object.
    pub object: Value,
    /// The fields that it took from other managers, with their names.
    pub taken: Vec<(FieldPath, String)>,
}

/// As [`Effect::of`], on a whole object with its managedFields.
pub fn perform(
    info: &KindInfo,
    current: Option<&Value>,
    request: &Request,
) -> Result<Written, Refusal> {
    let current = current.cloned().map(Stored::of);
    let effect = Effect::of(info, current.as_ref(), request)?;
    Ok(Written {
        object: effect.after.into_whole(),
        taken: effect.taken,
    })
}

/// An object with nothing but what names it.
pub fn identity(key: &Key) -> Value {
    let mut value = json!({"apiVersion": key.kind.api_version, "kind": key.kind.name, "metadata": {"name": key.name}});
    if !key.namespace.is_empty() {
        value["metadata"]["namespace"] = json!(key.namespace);
    }
    value
}

fn remove(value: &mut Value, name: &str) {
    if let Some(map) = value.as_object_mut() {
        map.remove(name);
    }
}

fn copy_field(from: &Value, to: &mut Value, name: &str) {
    match from.get(name) {
        Some(value) => to[name] = value.clone(),
        None => remove(to, name),
    }
}

/// `new`, with the parts that this request cannot write taken from `old`.
fn confine(info: &KindInfo, request: &Request, old: &Value, mut new: Value) -> Value {
    if request.status {
        let mut result = old.clone();
        copy_field(&new, &mut result, "status");
        return result;
    }
    if info.status {
        copy_field(old, &mut new, "status");
    }
    for name in fields::SERVER_METADATA {
        copy_field(&old["metadata"], &mut new["metadata"], name);
    }
    new
}
