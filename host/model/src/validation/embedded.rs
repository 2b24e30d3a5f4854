//! Checks the identity and metadata of each `x-kubernetes-embedded-resource`.

use serde_json::Value;

use super::error::{FieldError, Path, Reason};
use super::{Placeholders, walk};
use crate::names;
use crate::schema::Structural;

const QUALIFIED_NAME: &str = "name part must consist of alphanumeric characters, '-', '_' or '.', \
    and must start and end with an alphanumeric character";
const LABEL_VALUE: &str = "a valid label must be an empty string or consist of alphanumeric characters, \
    '-', '_' or '.', and must start and end with an alphanumeric character";
const NAMESPACE: &str = "a lowercase RFC 1123 label must consist of lower case alphanumeric characters \
    or '-', and must start and end with an alphanumeric character";
const KIND: &str = "may have mixed case, but should otherwise match: a DNS-1035 label must consist of \
    lower case alphanumeric characters or '-', start with an alphabetic character, and end with an \
    alphanumeric character";

pub(super) fn check(
    schema: &Structural,
    object: &Value,
    unknown: Placeholders<'_>,
) -> Vec<FieldError> {
    let mut checker = Checker {
        unknown,
        errors: Vec::new(),
    };
    walk(schema, object, Path::Root, &mut |schema, value, path| {
        if schema.embedded_resource && value.is_object() {
            checker.identity(value, path);
            checker.metadata(&value["metadata"], Path::Field(&path, "metadata"));
        }
    });
    checker.errors
}

struct Checker<'a> {
    unknown: Placeholders<'a>,
    errors: Vec<FieldError>,
}

impl Checker<'_> {
    fn identity(&mut self, resource: &Value, path: Path<'_>) {
        for name in ["apiVersion", "kind"] {
            let field = Path::Field(&path, name);
            match resource.get(name) {
                None => self
                    .errors
                    .push(FieldError::new(field, Reason::Required, "")),
                Some(value) if name == "kind" => self.text(value, field, is_kind, KIND),
                Some(value) => self.text(
                    value,
                    field,
                    is_group_version,
                    "must be VERSION or GROUP/VERSION",
                ),
            }
        }
    }

    fn metadata(&mut self, metadata: &Value, path: Path<'_>) {
        if !metadata.is_object() && !metadata.is_null() && !self.unknown.is(metadata) {
            self.errors.push(FieldError::invalid(
                path,
                metadata.clone(),
                "must be an object",
            ));
        }
        for name in ["name", "generateName"] {
            if let Some(value) = metadata.get(name) {
                let detail = "may not be '.' or '..', and may not contain '/' or '%'";
                self.text(
                    value,
                    Path::Field(&path, name),
                    names::is_path_segment,
                    detail,
                );
            }
        }
        if let Some(namespace) = metadata.get("namespace") {
            self.text(
                namespace,
                Path::Field(&path, "namespace"),
                names::is_dns_label,
                NAMESPACE,
            );
        }
        let labels = Path::Field(&path, "labels");
        for (key, value) in metadata["labels"].as_object().into_iter().flatten() {
            self.text(
                &key.as_str().into(),
                labels,
                names::is_qualified,
                QUALIFIED_NAME,
            );
            self.text(value, labels, names::is_label_value, LABEL_VALUE);
        }
        let annotations = Path::Field(&path, "annotations");
        for (key, value) in metadata["annotations"].as_object().into_iter().flatten() {
            self.text(
                &key.to_lowercase().into(),
                annotations,
                names::is_qualified,
                QUALIFIED_NAME,
            );
            self.text(value, annotations, |_| true, "");
        }
        for finalizer in metadata["finalizers"].as_array().into_iter().flatten() {
            self.text(
                finalizer,
                Path::Field(&path, "finalizers"),
                names::is_qualified,
                QUALIFIED_NAME,
            );
        }
        let references = Path::Field(&path, "ownerReferences");
        for reference in metadata["ownerReferences"].as_array().into_iter().flatten() {
            for name in ["apiVersion", "kind", "name", "uid"] {
                if reference[name].is_null() {
                    let field = Path::Field(&references, name);
                    self.errors
                        .push(FieldError::invalid(field, "", "must not be empty"));
                }
            }
        }
    }

    fn text(&mut self, value: &Value, path: Path<'_>, is_valid: fn(&str) -> bool, detail: &str) {
        let detail = match value.as_str() {
            _ if self.unknown.is(value) => return,
            Some(text) if is_valid(text) => return,
            Some("") => "must not be empty",
            Some(_) => detail,
            None => "must be a string",
        };
        self.errors
            .push(FieldError::invalid(path, value.clone(), detail));
    }
}

fn is_kind(text: &str) -> bool {
    names::is_dns_label(&text.to_lowercase()) && text.starts_with(|c: char| c.is_ascii_alphabetic())
}

fn is_group_version(text: &str) -> bool {
    !text.is_empty() && text.matches('/').count() <= 1
}
