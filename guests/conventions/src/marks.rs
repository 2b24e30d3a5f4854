//! The labels, annotations and finalizers that the host puts on objects for a module.

use serde_json::Value;

use crate::names;

/// On every child, with the value `true`.
pub const CHILD_LABEL: &str = "trimtab.dev/child";
/// The module that a child belongs to.
pub const MODULE_LABEL: &str = "trimtab.dev/module";
/// On a child with no owner reference, its owner's uid.
pub const OWNER_UID_LABEL: &str = "trimtab.dev/owner-uid";
/// On a child with no owner reference, its owner as `KIND.GROUP/NAMESPACE/NAME`.
pub const OWNER_ANNOTATION: &str = "trimtab.dev/owner";
/// On a child that was there before its owner wanted it. It is let go, and never deleted.
pub const ADOPTED_ANNOTATION: &str = "trimtab.dev/adopted";
/// On a child that is neither pruned nor collected.
pub const RETAINED_ANNOTATION: &str = "trimtab.dev/retained";
/// In a child's manifest, with the value `true`, asks for it to be retained. It is not stored.
pub const RETAIN_ANNOTATION: &str = "trimtab.dev/retain";
/// On the child of a child, how many owners it has above it.
pub const DEPTH_ANNOTATION: &str = "trimtab.dev/depth";
/// On a child Job, the digest of the Pod template that it was made from.
pub const TEMPLATE_ANNOTATION: &str = "trimtab.dev/template";
/// On a child Job, the `ttlSecondsAfterFinished` that it gets once its result is recorded.
pub const TTL_ANNOTATION: &str = "trimtab.dev/ttl-after-recorded";
/// On a Secret in which the host has filled in a value, which nobody could make again.
pub const GENERATED_ANNOTATION: &str = "trimtab.dev/generated";

/// The labels that say whose child an object is.
pub const CHILD_LABELS: [&str; 3] = [CHILD_LABEL, MODULE_LABEL, OWNER_UID_LABEL];
/// The annotations that say whose child an object is.
pub const CHILD_ANNOTATIONS: [&str; 3] =
    [OWNER_ANNOTATION, ADOPTED_ANNOTATION, RETAINED_ANNOTATION];

const MAX_LABEL_LENGTH: usize = 63;
const DIGEST_LENGTH: usize = 16;

/// An annotation of which each module has its own, on the objects that it reconciles.
#[derive(Clone, Copy, Debug)]
pub struct Record {
    prefix: &'static str,
}

/// Lists the children that the garbage collector cannot reach. A finalizer of the same name waits for them.
pub const CHILDREN: Record = Record::new("children.trimtab.dev/");
/// Stands in for a status which a module cannot or must not write.
pub const STATUS: Record = Record::new("status.trimtab.dev/");
/// Holds the earlier values of mutated fields.
pub const MUTATIONS: Record = Record::new("mutations.trimtab.dev/");
/// Holds the results of child Jobs.
pub const JOBS: Record = Record::new("jobs.trimtab.dev/");
/// Lists the kinds of `generation-gate`'s children.
pub const CHILD_KINDS: Record = Record::new("child-kinds.trimtab.dev/");
/// Holds the revision of the Pod template at which `version-annotation` saw its version run.
pub const REVISION: Record = Record::new("revision.trimtab.dev/");

impl Record {
    const fn new(prefix: &'static str) -> Self {
        Self { prefix }
    }

    /// What the annotation's name has before its slash.
    pub fn domain(self) -> &'static str {
        self.prefix.trim_end_matches('/')
    }

    /// The annotation's name for `module`.
    pub fn name(self, module: &str) -> String {
        format!("{}{}", self.prefix, module_label(module))
    }

    /// The [label](module_label) of the module that `name` is this record of, if it is one.
    pub fn module_in(self, name: &str) -> Option<&str> {
        name.strip_prefix(self.prefix)
    }

    /// The labels of the modules that have this record on `object`.
    pub fn modules_on(self, object: &Value) -> Vec<&str> {
        let annotations = object["metadata"]["annotations"].as_object();
        let names = annotations.into_iter().flat_map(|map| map.keys());
        names.filter_map(|name| self.module_in(name)).collect()
    }
}

/// A module's name as a label's value, or as the last part of an annotation's or a finalizer's name.
pub fn module_label(module: &str) -> String {
    if module.len() <= MAX_LABEL_LENGTH {
        return module.into();
    }
    let stem = &module[..module.floor_char_boundary(MAX_LABEL_LENGTH - DIGEST_LENGTH - 1)];
    format!("{stem}-{}", names::digest(module, DIGEST_LENGTH))
}

fn is_mark(annotation: &str) -> bool {
    let others = [
        RETAIN_ANNOTATION,
        DEPTH_ANNOTATION,
        TEMPLATE_ANNOTATION,
        TTL_ANNOTATION,
        GENERATED_ANNOTATION,
    ];
    let records = [CHILDREN, STATUS, MUTATIONS, JOBS, CHILD_KINDS, REVISION];
    CHILD_ANNOTATIONS.contains(&annotation)
        || others.contains(&annotation)
        || records
            .iter()
            .any(|own| own.module_in(annotation).is_some())
}

/// Takes every mark out of the metadata in `body`, which may have been copied from another object.
pub fn strip(body: &mut Value) {
    if let Some(Value::Object(labels)) = body.pointer_mut("/metadata/labels") {
        labels.retain(|name, _| !CHILD_LABELS.contains(&name.as_str()));
    }
    if let Some(Value::Object(annotations)) = body.pointer_mut("/metadata/annotations") {
        annotations.retain(|name, _| !is_mark(name));
    }
    if let Some(Value::Array(finalizers)) = body.pointer_mut("/metadata/finalizers") {
        finalizers.retain(|name| {
            CHILDREN
                .module_in(name.as_str().unwrap_or_default())
                .is_none()
        });
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn long_module_names_stay_distinct_and_fit_a_label() {
        let [a, b] = ["a", "b"].map(|end| module_label(&format!("{}{end}", "x".repeat(100))));
        assert_eq!((a.len(), b.len()), (63, 63));
        assert_ne!(a, b);
    }

    #[test]
    fn a_copy_keeps_only_what_its_users_wrote() {
        let mut copy = json!({"metadata": {
            "labels": {"app": "a", CHILD_LABEL: "true", OWNER_UID_LABEL: "1"},
            "annotations": {"trimtab.dev/version": "2", CHILDREN.name("m"): "{}", ADOPTED_ANNOTATION: "true"},
            "finalizers": [CHILDREN.name("m"), "x.dev/y"],
        }});
        strip(&mut copy);
        let expected = json!({"metadata": {
            "labels": {"app": "a"},
            "annotations": {"trimtab.dev/version": "2"},
            "finalizers": ["x.dev/y"],
        }});
        assert_eq!(copy, expected);
    }
}
