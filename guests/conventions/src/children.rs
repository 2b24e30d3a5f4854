//! The marks by which an object is known as the child of one owner and one module.
//!
//! A child in its owner's namespace, or of a cluster-scoped owner, has a controller reference, and the
//! garbage collector deletes it. The collector cannot follow a reference anywhere else. Such a *remote*
//! child names its owner in a label and an annotation, and the host deletes it.

use serde_json::{Value, json};

use crate::names;
use crate::object::{annotation, controller, label, owner_references};

/// On every child, with the value `true`.
pub const CHILD_LABEL: &str = "trimtab.dev/child";
/// The module that a child belongs to. A child that 0.1.0 made lacks it.
pub const MODULE_LABEL: &str = "trimtab.dev/module";
/// On a remote child, its owner's uid.
pub const OWNER_UID_LABEL: &str = "trimtab.dev/owner-uid";
/// On a remote child, its owner as `KIND.GROUP/NAMESPACE/NAME`.
pub const OWNER_ANNOTATION: &str = "trimtab.dev/owner";
/// On a remote child that was there before its owner wanted it. It is let go, and never deleted.
pub const ADOPTED_ANNOTATION: &str = "trimtab.dev/adopted";

const MAX_LABEL_LENGTH: usize = 63;
const DIGEST_LENGTH: usize = 16;

/// A module's name as a label's value, or as the last part of an annotation's or a finalizer's name.
pub fn module_label(module: &str) -> String {
    if module.len() <= MAX_LABEL_LENGTH {
        return module.into();
    }
    let stem = &module[..module.floor_char_boundary(MAX_LABEL_LENGTH - DIGEST_LENGTH - 1)];
    format!("{stem}-{}", names::digest(module, DIGEST_LENGTH))
}

/// The finalizer that holds an owner until a module's remote children are deleted. The owner's
/// annotation of the same name lists them.
pub fn finalizer(module: &str) -> String {
    format!("children.trimtab.dev/{}", module_label(module))
}

/// The annotation that stands in for a status which a module cannot or must not write.
pub fn status_annotation(module: &str) -> String {
    format!("{STATUS_ANNOTATION_PREFIX}{}", module_label(module))
}

/// What each [`status_annotation`] starts with.
pub const STATUS_ANNOTATION_PREFIX: &str = "status.trimtab.dev/";

/// Whose an existing object is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Claim {
    /// This owner's, and this module's.
    Own,
    /// Nobody's, so it can be adopted.
    Free,
    /// Someone else's. The text goes after the object's name, as in `is controlled by Job a`.
    Taken(String),
}

/// An owner, and the module that keeps children for it. Of an object, only the kind and metadata are read.
pub struct Parent<'a> {
    module: String,
    owner: &'a Value,
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Whether a child is let go rather than deleted, since the module did not make it.
pub fn is_adopted(child: &Value) -> bool {
    annotation(child, ADOPTED_ANNOTATION).is_some()
}

/// The merge patch that takes every mark off a remote child.
pub fn release_patch() -> Value {
    json!({"metadata": {
        "labels": {CHILD_LABEL: null, MODULE_LABEL: null, OWNER_UID_LABEL: null},
        "annotations": {OWNER_ANNOTATION: null, ADOPTED_ANNOTATION: null},
    }})
}

impl<'a> Parent<'a> {
    /// `module` is the name that the module writes under.
    pub fn new(module: &str, owner: &'a Value) -> Self {
        Self {
            module: module_label(module),
            owner,
        }
    }

    fn uid(&self) -> &str {
        text(&self.owner["metadata"]["uid"])
    }

    fn owner_name(&self) -> String {
        let metadata = &self.owner["metadata"];
        let kind = text(&self.owner["kind"]);
        let kind = match text(&self.owner["apiVersion"]).split_once('/') {
            Some((group, _)) => format!("{kind}.{group}"),
            None => kind.into(),
        };
        format!(
            "{kind}/{}/{}",
            text(&metadata["namespace"]),
            text(&metadata["name"])
        )
    }

    /// Whose `object` is.
    ///
    /// A remote child of an earlier owner of this name is free. That owner was restored from a backup
    /// or deleted by force, so nothing else would ever take the child over or delete it.
    pub fn claim(&self, object: &Value) -> Claim {
        let controller = controller(object);
        if let Some(other) = controller.filter(|controller| controller["uid"] != self.uid()) {
            let is_namesake = other["kind"] == self.owner["kind"]
                && other["name"] == self.owner["metadata"]["name"];
            let age = if is_namesake { "an earlier " } else { "" };
            let (kind, name) = (text(&other["kind"]), text(&other["name"]));
            return Claim::Taken(format!("is controlled by {age}{kind} {name}"));
        }
        let remote_owner = annotation(object, OWNER_ANNOTATION);
        if let Some(other) = remote_owner.filter(|name| *name != self.owner_name()) {
            return Claim::Taken(format!("belongs to {other}"));
        }
        if controller.is_none() && remote_owner.is_none() {
            return Claim::Free;
        }
        if let Some(other) = label(object, MODULE_LABEL).filter(|module| *module != self.module) {
            return Claim::Taken(format!("belongs to the module {other}"));
        }
        let names_owner =
            controller.is_some() || label(object, OWNER_UID_LABEL) == Some(self.uid());
        if names_owner && label(object, CHILD_LABEL).is_some() {
            Claim::Own
        } else {
            Claim::Free
        }
    }

    /// Puts the marks into the body of an apply. `existing` is the object now, which must not be taken.
    pub fn mark(
        &self,
        body: &mut Value,
        is_remote: bool,
        existing: Option<&Value>,
    ) -> Result<(), String> {
        for field in ["labels", "annotations"] {
            let given = &body["metadata"][field];
            if !given.is_object() && !given.is_null() {
                return Err(format!("metadata.{field} of a child must be a map"));
            }
        }
        let references = self.with_controller(body);
        let metadata = &mut body["metadata"];
        metadata["labels"][CHILD_LABEL] = "true".into();
        if is_remote {
            metadata["labels"][MODULE_LABEL] = self.module.as_str().into();
            metadata["labels"][OWNER_UID_LABEL] = self.uid().into();
            metadata["annotations"][OWNER_ANNOTATION] = self.owner_name().into();
            if existing.is_some_and(|object| is_adopted(object) || self.is_stranger(object)) {
                metadata["annotations"][ADOPTED_ANNOTATION] = "true".into();
            }
            return Ok(());
        }
        metadata["ownerReferences"] = references;
        // Labelling the children of 0.1.0 would make an upgrade of the host write to each of them.
        let is_unlabelled = |object: &Value| {
            label(object, MODULE_LABEL).is_none() && self.claim(object) == Claim::Own
        };
        if !existing.is_some_and(is_unlabelled) {
            metadata["labels"][MODULE_LABEL] = self.module.as_str().into();
        }
        Ok(())
    }

    /// The merge patch that marks `existing`, and changes nothing else of it.
    pub fn adoption_patch(&self, is_remote: bool, existing: &Value) -> Value {
        let mut patch = json!({"metadata": {}});
        self.mark(&mut patch, is_remote, Some(existing))
            .expect("an empty body can be marked");
        // A merge patch replaces the list, so it repeats the other owners.
        let others = Vec::from_iter(self.other_owners(existing));
        if !is_remote && controller(existing).is_none() {
            patch["metadata"]["ownerReferences"] = self.with_controller(existing);
        } else if !is_remote {
            patch["metadata"]["ownerReferences"] = existing["metadata"]["ownerReferences"].clone();
        } else if controller(existing).is_some() {
            patch["metadata"]["ownerReferences"] = if others.is_empty() {
                Value::Null
            } else {
                json!(others)
            };
        }
        patch
    }

    /// Whether no module has marked `object` for this owner or a namesake.
    fn is_stranger(&self, object: &Value) -> bool {
        annotation(object, OWNER_ANNOTATION).is_none() && self.claim(object) != Claim::Own
    }

    fn other_owners<'b>(&self, object: &'b Value) -> impl Iterator<Item = &'b Value> {
        owner_references(object).filter(|reference| reference["uid"] != self.uid())
    }

    /// The owner references of `object`, with the owner as its controller.
    ///
    /// It does not set `blockOwnerDeletion`, for which some clusters demand a further permission.
    fn with_controller(&self, object: &Value) -> Value {
        let mut references = Vec::from_iter(self.other_owners(object).cloned());
        references.push(json!({
            "apiVersion": self.owner["apiVersion"],
            "kind": self.owner["kind"],
            "name": self.owner["metadata"]["name"],
            "uid": self.uid(),
            "controller": true,
        }));
        references.into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn owner(name: &str, uid: &str) -> Value {
        json!({"apiVersion": "x.dev/v1", "kind": "Site", "metadata": {"namespace": "ns", "name": name, "uid": uid}})
    }

    fn child_of(module: &str, owner: &Value, is_remote: bool, existing: Option<&Value>) -> Value {
        let mut body = json!({});
        Parent::new(module, owner)
            .mark(&mut body, is_remote, existing)
            .unwrap();
        body
    }

    #[test]
    fn a_child_belongs_to_one_owner_and_one_module() {
        let (a, namesake, b) = (owner("a", "1"), owner("a", "2"), owner("b", "3"));
        let taken = |why: &str| Claim::Taken(why.into());
        for (is_remote, module, owner, claim) in [
            (false, "m", &a, Claim::Own),
            (false, "other", &a, taken("belongs to the module m")),
            (
                false,
                "m",
                &namesake,
                taken("is controlled by an earlier Site a"),
            ),
            (false, "m", &b, taken("is controlled by Site a")),
            (true, "m", &a, Claim::Own),
            (true, "other", &a, taken("belongs to the module m")),
            (true, "m", &namesake, Claim::Free),
            (true, "m", &b, taken("belongs to Site.x.dev/ns/a")),
        ] {
            let child = child_of("m", &a, is_remote, None);
            assert_eq!(Parent::new(module, owner).claim(&child), claim, "{child}");
        }
    }

    #[test]
    fn only_a_remote_child_that_no_module_made_counts_as_adopted() {
        let (first, restored) = (owner("a", "1"), owner("a", "2"));
        let made = child_of("m", &first, true, None);
        let found = child_of("m", &first, true, Some(&json!({})));
        assert!(!is_adopted(&made) && is_adopted(&found));
        assert!(!is_adopted(&child_of("m", &restored, true, Some(&made))));
        assert!(is_adopted(&child_of("m", &restored, true, Some(&found))));
    }

    #[test]
    fn long_module_names_stay_distinct_and_fit_a_label() {
        let [a, b] = ["a", "b"].map(|end| module_label(&format!("{}{end}", "x".repeat(100))));
        assert_eq!((a.len(), b.len()), (63, 63));
        assert_ne!(a, b);
    }
}
