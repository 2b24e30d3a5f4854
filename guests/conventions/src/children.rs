//! Says whose child an object is, and marks it as the child of one owner and one module.
//!
//! A child in its owner's namespace, or of a cluster-scoped owner, has a controller reference, and the
//! garbage collector deletes it. Any other names its owner in a label and an annotation.

use serde_json::{Value, json};

use crate::marks::{
    self, ADOPTED_ANNOTATION, CHILD_ANNOTATIONS, CHILD_LABEL, CHILD_LABELS, MODULE_LABEL,
    OWNER_ANNOTATION, OWNER_UID_LABEL, RETAIN_ANNOTATION, RETAINED_ANNOTATION, module_label,
};
use crate::object::{annotation, controller, group_and_kind, label, owner_references};

/// Why a namesake that belongs to nobody is left alone. It goes after the object's name.
pub const NOT_MADE_HERE: &str = "exists, and this module did not make it; \
    rename or delete it, or set spec.adopt to let the module write it";

/// Whose an existing object is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Claim {
    /// This owner's, and this module's.
    Own,
    /// It passes to this owner and this module. The text says from whom, as in `an earlier Site a`.
    Inherited(String),
    /// This owner's, and that of the module with this label.
    OtherModule(String),
    /// Nobody's.
    Nobody,
    /// Someone else's. The text goes after the object's name, as in `is controlled by Job a`.
    Taken(String),
}

/// What ends a child.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bond {
    /// The garbage collector deletes it with its owner.
    Collected,
    /// The collector cannot reach it, so the host deletes it.
    Remote,
    /// The module did not make it, so the host only takes its marks off.
    Adopted,
    /// Nothing.
    Retained,
}

impl Bond {
    /// The bond of a child that is written with `body`, whose option `retain` may be in its annotations.
    pub fn of(body: &Value, is_remote: bool, retain: bool, is_adopted: bool) -> Self {
        if is_adopted {
            Self::Adopted
        } else if retain || annotation(body, RETAIN_ANNOTATION) == Some("true") {
            Self::Retained
        } else if is_remote {
            Self::Remote
        } else {
            Self::Collected
        }
    }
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

/// Whether a child stays when it is no longer wanted, and when its owner goes.
pub fn is_retained(child: &Value) -> bool {
    annotation(child, RETAINED_ANNOTATION).is_some()
}

/// The merge patch that takes every mark off a child that has no owner reference.
pub fn release_patch() -> Value {
    let mut patch = json!({"metadata": {}});
    for name in CHILD_LABELS {
        patch["metadata"]["labels"][name] = Value::Null;
    }
    for name in CHILD_ANNOTATIONS {
        patch["metadata"]["annotations"][name] = Value::Null;
    }
    patch
}

fn describe(reference: &Value) -> String {
    format!("{} {}", text(&reference["kind"]), text(&reference["name"]))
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
        let kind = match group_and_kind(self.owner) {
            ("", kind) => kind.into(),
            (group, kind) => format!("{kind}.{group}"),
        };
        format!(
            "{kind}/{}/{}",
            text(&metadata["namespace"]),
            text(&metadata["name"])
        )
    }

    /// Whether `object` is this owner's and this module's child.
    pub fn has(&self, object: &Value) -> bool {
        self.claim(object, false) == Claim::Own
    }

    /// Whose `object` is. If it `is_remote`, no owner reference of it can lead to this owner.
    ///
    /// Two objects of one kind never have one name. So an owner of this name with another uid is gone.
    pub fn claim(&self, object: &Value, is_remote: bool) -> Claim {
        let earlier = || {
            let (_, kind) = group_and_kind(self.owner);
            let name = text(&self.owner["metadata"]["name"]);
            Claim::Inherited(format!("an earlier {kind} {name}"))
        };
        let controller = controller(object);
        if let Some(other) = controller.filter(|controller| controller["uid"] != self.uid()) {
            let is_namesake = group_and_kind(other) == group_and_kind(self.owner)
                && other["name"] == self.owner["metadata"]["name"];
            if is_namesake && !is_remote {
                return earlier();
            }
            return Claim::Taken(format!("is controlled by {}", describe(other)));
        }
        let named_owner = annotation(object, OWNER_ANNOTATION);
        if let Some(other) = named_owner.filter(|name| *name != self.owner_name()) {
            return Claim::Taken(format!("belongs to {other}"));
        }

        let module = label(object, MODULE_LABEL);
        if controller.is_none() && named_owner.is_none() {
            return match self.other_owners(object).next() {
                Some(other) => Claim::Taken(format!("is owned by {}", describe(other))),
                None if module == Some(&self.module) => {
                    Claim::Inherited("an owner that has orphaned it".into())
                }
                None => Claim::Nobody,
            };
        }
        if let Some(other) = module.filter(|module| *module != self.module) {
            return Claim::OtherModule(other.into());
        }
        if controller.is_none() && label(object, OWNER_UID_LABEL) != Some(self.uid()) {
            return earlier();
        }
        if module.is_none() || label(object, CHILD_LABEL).is_none() {
            return Claim::Inherited("the owner's previous controller".into());
        }
        Claim::Own
    }

    /// Puts the marks into the body of an apply, in place of any that it has. `existing` is the object now.
    pub fn mark(
        &self,
        body: &mut Value,
        bond: Bond,
        existing: Option<&Value>,
    ) -> Result<(), String> {
        for field in ["labels", "annotations"] {
            let given = &body["metadata"][field];
            if !given.is_object() && !given.is_null() {
                return Err(format!("metadata.{field} of a child must be a map"));
            }
        }
        marks::strip(body);
        let own = existing.filter(|object| self.has(object));

        let mut references = Vec::from_iter(self.other_owners(body).cloned());
        let metadata = &mut body["metadata"];
        metadata["labels"][CHILD_LABEL] = "true".into();
        metadata["labels"][MODULE_LABEL] = self.module.as_str().into();

        if bond == Bond::Collected {
            references.push(self.reference(own));
        } else {
            metadata["labels"][OWNER_UID_LABEL] = self.uid().into();
            metadata["annotations"][OWNER_ANNOTATION] = self.owner_name().into();
        }
        match bond {
            Bond::Adopted => metadata["annotations"][ADOPTED_ANNOTATION] = "true".into(),
            Bond::Retained => metadata["annotations"][RETAINED_ANNOTATION] = "true".into(),
            Bond::Collected | Bond::Remote => {}
        }
        if !references.is_empty() {
            metadata["ownerReferences"] = references.into();
        } else if let Some(fields) = metadata.as_object_mut() {
            fields.remove("ownerReferences");
        }
        Ok(())
    }

    /// The merge patch that gives `existing` its marks, removes those that no longer hold, and changes nothing else.
    pub fn marks_patch(&self, bond: Bond, existing: &Value) -> Value {
        let mut patch = json!({"metadata": {}});
        self.mark(&mut patch, bond, Some(existing))
            .expect("an empty body can be marked");
        let metadata = &mut patch["metadata"];
        for (field, names) in [("labels", CHILD_LABELS), ("annotations", CHILD_ANNOTATIONS)] {
            for name in names {
                let is_there = existing["metadata"][field][name].is_string();
                if is_there && metadata[field][name].is_null() {
                    metadata[field][name] = Value::Null;
                }
            }
        }

        // A merge patch replaces the list, so it repeats the other owners, in their order.
        let mut own = metadata["ownerReferences"].get(0).cloned();
        let mut references = Vec::new();
        for reference in owner_references(existing) {
            if reference["controller"] == true || reference["uid"] == self.uid() {
                references.extend(own.take());
            } else {
                references.push(reference.clone());
            }
        }
        references.extend(own);
        metadata["ownerReferences"] = if references.is_empty() {
            Value::Null
        } else {
            references.into()
        };
        patch
    }

    fn other_owners<'b>(&self, object: &'b Value) -> impl Iterator<Item = &'b Value> {
        owner_references(object).filter(|reference| reference["uid"] != self.uid())
    }

    /// The controller reference to the owner. `child` is the object now, if it is this owner's already.
    fn reference(&self, child: Option<&Value>) -> Value {
        let mut reference = json!({
            "apiVersion": self.owner["apiVersion"],
            "kind": self.owner["kind"],
            "name": self.owner["metadata"]["name"],
            "uid": self.uid(),
            "controller": true,
        });
        // A child keeps its choice. A hook that replaces each child that differs would otherwise replace them all.
        let old = child.and_then(controller);
        if old.is_none_or(|old| old["blockOwnerDeletion"] == true) {
            reference["blockOwnerDeletion"] = true.into();
        }
        reference
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn owner(name: &str, uid: &str) -> Value {
        json!({"apiVersion": "x.dev/v1", "kind": "Site", "metadata": {"namespace": "ns", "name": name, "uid": uid}})
    }

    fn child_of(owner: &Value, bond: Bond) -> Value {
        let mut body = json!({});
        Parent::new("m", owner).mark(&mut body, bond, None).unwrap();
        body
    }

    #[test]
    fn a_child_belongs_to_one_owner_and_one_module() {
        let (a, namesake, b) = (owner("a", "1"), owner("a", "2"), owner("b", "3"));
        let taken = |why: &str| Claim::Taken(why.into());
        let earlier = Claim::Inherited("an earlier Site a".into());
        for (bond, module, owner, claim) in [
            (Bond::Collected, "m", &a, Claim::Own),
            (Bond::Collected, "n", &a, Claim::OtherModule("m".into())),
            (Bond::Collected, "m", &namesake, earlier.clone()),
            (Bond::Collected, "m", &b, taken("is controlled by Site a")),
            (Bond::Remote, "m", &a, Claim::Own),
            (Bond::Remote, "n", &a, Claim::OtherModule("m".into())),
            (Bond::Retained, "m", &namesake, earlier),
            (Bond::Remote, "m", &b, taken("belongs to Site.x.dev/ns/a")),
        ] {
            let child = child_of(&a, bond);
            let found = Parent::new(module, owner).claim(&child, false);
            assert_eq!(found, claim, "{child}");
        }
    }

    #[test]
    fn an_owner_of_the_same_name_elsewhere_is_another_owner() {
        let child = child_of(&owner("a", "1"), Bond::Collected);
        let taken = Claim::Taken("is controlled by Site a".into());
        let mut other = owner("a", "2");
        assert_eq!(Parent::new("m", &other).claim(&child, true), taken);
        other["apiVersion"] = "y.dev/v1".into();
        assert_eq!(Parent::new("m", &other).claim(&child, false), taken);
    }

    #[test]
    fn an_object_with_no_owner_passes_only_to_the_module_that_marked_it() {
        let a = owner("a", "1");
        let mut orphan = child_of(&a, Bond::Collected);
        orphan["metadata"]["ownerReferences"] = Value::Null;
        let claim = |module, object| Parent::new(module, &a).claim(object, false);
        assert!(matches!(claim("m", &orphan), Claim::Inherited(_)));
        assert_eq!(claim("n", &orphan), Claim::Nobody);
        assert_eq!(claim("m", &Value::Null), Claim::Nobody);
    }

    #[test]
    fn only_a_collected_child_has_a_reference_and_it_holds_up_a_foreground_deletion() {
        let a = owner("a", "1");
        let references = |bond| child_of(&a, bond)["metadata"]["ownerReferences"].take();
        assert_eq!(references(Bond::Collected)[0]["blockOwnerDeletion"], true);
        for bond in [Bond::Remote, Bond::Adopted, Bond::Retained] {
            assert_eq!(references(bond), Value::Null);
        }
    }
}
