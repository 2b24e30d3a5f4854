//! Who owns which fields of an object.

use serde_json::{Value, json};

use super::fields::{self, Comparison, FieldPath, FieldSet};
use crate::{Refusal, RefusalKind, Request, Verb};

/// An object's managedFields.
#[derive(Debug, Default)]
pub struct Owners(Vec<Entry>);

#[derive(Debug)]
struct Entry {
    /// The entry without its `fieldsV1`.
    header: Value,
    fields: FieldSet,
}

impl Entry {
    fn manager(&self) -> &str {
        self.header["manager"].as_str().unwrap_or_default()
    }

    /// A manager has one entry for each subresource and way of writing.
    fn is_for(&self, request: &Request) -> bool {
        self.manager() == &*request.manager
            && self.header["operation"] == operation(request)
            && (self.header["subresource"] == "status") == request.status
    }
}

fn operation(request: &Request) -> &'static str {
    if matches!(request.verb, Verb::Apply { .. }) { "Apply" } else { "Update" }
}

/// `fields`, and the structs and maps that hold them.
fn with_parents(fields: &FieldSet) -> impl Iterator<Item = &[String]> {
    fields.iter().flat_map(|path| {
        let held = (1..=path.len()).filter(|end| *end == path.len() || path[end - 1].starts_with("f:"));
        held.map(|end| &path[..end])
    })
}

impl Owners {
    /// Reads them from a whole object. In one that has none, nobody owns anything.
    pub fn of(object: &Value) -> Self {
        let entries =
            object["metadata"]["managedFields"].as_array().into_iter().flatten().filter_map(Value::as_object);
        let read = |entry: &serde_json::Map<String, Value>| {
            let mut fields = FieldSet::new();
            fields::decode(entry.get("fieldsV1").unwrap_or(&Value::Null), &mut Vec::new(), &mut fields);
            let header = entry
                .iter()
                .filter(|(name, _)| *name != "fieldsV1")
                .map(|(name, value)| (name.clone(), value.clone()));
            Entry { header: header.collect(), fields }
        };
        Self(entries.map(read).collect())
    }

    /// Whether `manager` owns `field`, or something inside it.
    pub fn owns(&self, manager: &str, field: &FieldPath) -> bool {
        let mut own = self.0.iter().filter(|entry| entry.manager() == manager);
        own.any(|entry| {
            entry.fields.range(field.clone()..).next().is_some_and(|path| path.starts_with(field))
        })
    }

    /// What an apply of `wanted` removes: what its manager applied before and nobody wants now.
    pub(super) fn abandoned(&self, request: &Request, wanted: &FieldSet) -> FieldSet {
        let Some(previous) = self.0.iter().find(|entry| entry.is_for(request)) else {
            return FieldSet::new();
        };
        if previous.fields.is_subset(wanted) {
            return FieldSet::new();
        }
        let others = self.0.iter().filter(|entry| !entry.is_for(request)).map(|entry| &entry.fields);
        let kept: std::collections::BTreeSet<_> = others.chain([wanted]).flat_map(with_parents).collect();
        let unwanted =
            with_parents(&previous.fields).filter(|path| fields::is_ownable(path) && !kept.contains(path));
        unwanted.map(<[String]>::to_vec).collect()
    }

    /// Moves ownership for a write, and gives the fields that other managers lose.
    pub(super) fn record(
        &mut self,
        request: &Request,
        applied: Option<FieldSet>,
        Comparison { changed, removed }: &Comparison,
    ) -> Result<Vec<(FieldPath, String)>, Refusal> {
        let mut taken = Vec::new();
        for entry in &mut self.0 {
            if !entry.is_for(request) {
                taken.extend(
                    entry.fields.intersection(changed).map(|path| (path.clone(), entry.manager().to_owned())),
                );
            }
            entry.fields.retain(|path| !changed.contains(path) && !removed.contains(path));
        }
        if matches!(request.verb, Verb::Apply { force: false, .. }) && !taken.is_empty() {
            let describe = |(path, manager): &(FieldPath, String)| {
                let path = path.iter().map(|part| {
                    part.strip_prefix("f:").map_or(format!("[{}]", &part[2..]), |name| format!(".{name}"))
                });
                format!("conflict with \"{manager}\": {}", path.collect::<String>())
            };
            let conflicts = taken.iter().map(describe).collect::<Vec<_>>().join("; ");
            return Err(RefusalKind::Ownership.because(format!("Apply failed: {conflicts}")));
        }
        let index = self.0.iter().position(|entry| entry.is_for(request)).unwrap_or_else(|| {
            let mut header = json!({"manager": request.manager, "operation": operation(request),
                "apiVersion": request.target.kind.api_version, "fieldsType": "FieldsV1"});
            if request.status {
                header["subresource"] = "status".into();
            }
            self.0.push(Entry { header, fields: FieldSet::new() });
            self.0.len() - 1
        });
        match applied {
            Some(wanted) => self.0[index].fields = wanted,
            None => self.0[index].fields.extend(changed.iter().cloned()),
        }
        taken.retain(|(_, manager)| *manager != *request.manager);
        Ok(taken)
    }

    pub(super) fn store(self, object: &mut Value) {
        let entries = self.0.into_iter().filter(|entry| !entry.fields.is_empty());
        let write = |Entry { mut header, fields }| {
            header["fieldsV1"] = fields::encode(&fields);
            header
        };
        let entries: Vec<_> = entries.map(write).collect();
        if !entries.is_empty() {
            object["metadata"]["managedFields"] = entries.into();
        }
    }
}
