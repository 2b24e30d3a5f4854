//! Writes to a kind that each test defines.

mod keywords;
mod rules;
mod stored;
mod updates;

use std::sync::Arc;

use serde_json::{Value, json};

use crate::schema::{Catalog, KindInfo};
use crate::{Key, Kind, Request, Verb, write};

fn key() -> Key {
    Kind::new("test.dev/v1", "Thing").key("ns", "a")
}

/// A custom kind.
struct Things(Arc<KindInfo>);

impl Things {
    /// Its `spec` and its `status` each have this one field, named `a`.
    fn with_field(field: Value) -> Self {
        Self::with_part(json!({"type": "object", "properties": {"a": field}}))
    }

    fn with_part(part: Value) -> Self {
        let schema = json!({"type": "object", "properties": {"spec": part, "status": part}});
        Self::with_version(
            json!({"schema": {"openAPIV3Schema": schema}, "subresources": {"status": {}}}),
        )
    }

    fn with_version(mut version: Value) -> Self {
        version["name"] = "v1".into();
        let mut catalog = Catalog::default();
        let spec = json!({"group": "test.dev", "names": {"kind": "Thing"}, "versions": [version]});
        catalog.add_crd("", &json!({"spec": spec}));
        Self(catalog.get(&key().kind))
    }

    /// The stored object, or the causes of the refusal.
    fn send(
        &self,
        old: Option<&Value>,
        request: &Request,
        placeholders: &[String],
    ) -> Result<Value, String> {
        let result = write::perform(&self.0, old, request).and_then(|written| {
            write::check_with_placeholders(&self.0, request, old, &written.object, placeholders)?;
            Ok(written.object)
        });
        result.map_err(|refusal| {
            refusal
                .message
                .replace("Thing.test.dev \"a\" is invalid: ", "")
        })
    }

    fn create(&self, spec: Value) -> Result<Value, String> {
        let request = Request::new("m", key(), Verb::Create(thing(spec)));
        Ok(self.send(None, &request, &[])?["spec"].take())
    }

    fn apply(&self, old: Option<&Value>, spec: Value) -> Result<Value, String> {
        self.send(
            old,
            &Request::new(
                "m",
                key(),
                Verb::Apply {
                    body: thing(spec),
                    force: true,
                },
            ),
            &[],
        )
    }

    fn update(&self, old_spec: Value, spec: Value) -> Result<(), String> {
        let replace = Verb::JsonPatch(json!([{"op": "replace", "path": "/spec", "value": spec}]));
        self.send(
            Some(&thing(old_spec)),
            &Request::new("m", key(), replace),
            &[],
        )
        .map(drop)
    }

    fn patch_status(&self, old: &Value, status: Value) -> Result<(), String> {
        let request = Request::new("m", key(), Verb::MergePatch(json!({"status": status})));
        self.send(
            Some(old),
            &Request {
                status: true,
                ..request
            },
            &[],
        )
        .map(drop)
    }
}

fn thing(spec: Value) -> Value {
    let mut object = write::identity(&key());
    object["spec"] = spec;
    object
}

fn keyed_list(value: Value) -> Value {
    json!({
        "type": "array",
        "x-kubernetes-list-type": "map",
        "x-kubernetes-list-map-keys": ["name"],
        "items": {"type": "object", "properties": {"name": {"type": "string"}, "value": value}},
    })
}
