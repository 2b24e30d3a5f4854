//! An object on its way into a cluster.

use std::sync::Arc;

use serde_json::Value;
use trimtab_model::{Object, ObjectError};

use crate::admission::Review;

/// Stand for what the server has yet to give a new object. Modules put these in their guards.
const NO_UID: &str = "00000000-0000-0000-0000-000000000000";
const NO_VERSION: &str = "0";
/// Stands for the five random characters after a `generateName`.
const NO_SUFFIX: &str = "xxxxx";

/// What a create or an update would store, and its request.
pub struct Incoming {
    /// It has a name, a uid and a resourceVersion, also where the server has given it none yet.
    pub object: Object,
    pub(super) review: Arc<Review>,
}

impl Incoming {
    /// `request` is the AdmissionRequest without its objects. `old` is None for a create.
    pub fn new(
        request: Value,
        mut object: Value,
        old: Option<Object>,
    ) -> Result<Self, ObjectError> {
        let is_namespace = object["apiVersion"] == "v1" && object["kind"] == "Namespace";
        let metadata = object.get_mut("metadata").filter(|own| own.is_object());
        let metadata = metadata.ok_or(ObjectError::Missing("metadata"))?;
        let is_unset = |value: &Value| value.as_str().is_none_or(str::is_empty);

        let mut stand_ins = Vec::new();
        if is_unset(&metadata["name"]) {
            let prefix = metadata["generateName"].as_str().unwrap_or_default();
            let name = format!("{prefix}{NO_SUFFIX}");
            metadata["name"] = name.as_str().into();
            stand_ins.push(name);
        }
        if is_unset(&metadata["uid"]) {
            metadata["uid"] = old.as_ref().map_or(NO_UID, Object::uid).into();
            stand_ins.push(NO_UID.into());
        }
        if is_unset(&metadata["resourceVersion"]) {
            metadata["resourceVersion"] = NO_VERSION.into();
        }
        if is_unset(&metadata["namespace"]) && !is_unset(&request["namespace"]) && !is_namespace {
            metadata["namespace"] = request["namespace"].clone();
        }
        Ok(Self {
            object: Object::new("", object)?,
            review: Arc::new(Review {
                request,
                old,
                stand_ins,
            }),
        })
    }

    /// The stored object, unless this is a create.
    pub fn old(&self) -> Option<&Object> {
        self.review.old.as_ref()
    }
}
