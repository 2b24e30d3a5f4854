//! What the first decisions under a new spec may delete without a person, where the spec has no budget.
//!
//! A mistake in a spec shows at once and for every object, and some of what it deletes cannot be made again.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;
use trimtab_conventions::marks::{CHILD_LABEL, GENERATED_ANNOTATION};
use trimtab_model::write::{MODULE_MANAGER_PREFIX, Owners, field_path};
use trimtab_model::{Key, Object, Parts};

use crate::decision::{Decision, Forecast};

/// How many objects they may delete together.
pub const FIRST_DELETES: usize = 10;

/// The kinds that take data or other objects with them.
const PRECIOUS_KINDS: [(&str, &str); 3] = [
    ("", "Namespace"),
    ("", "PersistentVolumeClaim"),
    ("apiextensions.k8s.io", "CustomResourceDefinition"),
];

/// Tells one spec of a module from its others.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SpecVersion {
    /// It changes with all that bears on what the module does.
    pub digest: Arc<str>,
    /// An older Secret may have a generated value, and lack the mark.
    pub marked_since: Option<Timestamp>,
}

impl SpecVersion {
    /// Whether no first decision may delete `object`.
    pub(crate) fn protects(&self, object: &Object) -> bool {
        let kind = &object.key().kind;
        if kind.is("", "Secret") {
            return object.annotation(GENERATED_ANNOTATION).is_some()
                || self.may_lack_the_mark(object);
        }
        PRECIOUS_KINDS
            .iter()
            .any(|(group, name)| kind.is(group, name))
    }

    /// Hosts before 0.3.0 set no mark, so any value that a module wrote then may be a generated one.
    fn may_lack_the_mark(&self, secret: &Object) -> bool {
        let value = secret.whole_parts(&Parts::of(["data"]));
        let created = value["metadata"]["creationTimestamp"].as_str();
        let created = created.and_then(|text| text.parse::<Timestamp>().ok());
        let is_older = created
            .zip(self.marked_since)
            .is_some_and(|(created, since)| created < since);
        if !is_older || !value["data"].is_object() {
            return false;
        }

        let (owners, data) = (Owners::of(&value), field_path(&["data"]));
        let is_module = |manager: &str| manager.starts_with(MODULE_MANAGER_PREFIX);
        secret.label(CHILD_LABEL).is_some() || owners.managers_of(&data).any(is_module)
    }
}

/// How an object's first decision under a spec went.
#[derive(Clone)]
pub(crate) struct FirstDecision {
    pub digest: Arc<str>,
    /// Whether it failed, found the object paused, or has deletes that wait. The next then counts as the first.
    pub is_pending: bool,
    /// The children that it kept and no decision since has asked for, as while a rule waits for another.
    ///
    /// The decision that deletes one of them counts as the first.
    pub undecided_children: BTreeSet<Key>,
}

impl FirstDecision {
    /// Makes an object's next decision under `spec` count as its first.
    pub fn pending(spec: &SpecVersion) -> Self {
        Self {
            digest: spec.digest.clone(),
            is_pending: true,
            undecided_children: BTreeSet::new(),
        }
    }

    /// Whether `decision` does what this one has put off.
    pub fn is_continued_by(&self, decision: &Decision) -> bool {
        let mut deletes = decision.steps().iter().filter(|step| step.deletes());
        self.is_pending || deletes.any(|step| self.undecided_children.contains(&step.action.target))
    }

    /// Takes in the object's latest decision.
    pub fn note(&mut self, decision: &Decision, has_waiting_deletes: bool) {
        let planned = decision.result.as_ref().ok();
        let Some(planned) = planned.filter(|own| !decision.is_paused && !own.only_mends_marks())
        else {
            return;
        };
        if self.is_pending {
            self.undecided_children = planned.unnamed_children.clone();
        } else {
            self.undecided_children = &self.undecided_children & &planned.unnamed_children;
        }
        self.is_pending = has_waiting_deletes;
    }
}

/// In a preview, warns of each delete that would wait if the spec were new to a host.
pub(crate) fn warn_of_waiting_deletes(decision: &mut Decision) {
    let module = &decision.input.module;
    let (Some(spec), Ok(planned)) = (&module.spec_version, &mut decision.result) else {
        return;
    };
    if !module.is_shadow() || decision.input.object.is_deleting() {
        return;
    }

    let mut deletes = Vec::from_iter(planned.steps.iter_mut().filter(|step| step.deletes()));
    let mut objects = deletes.iter().filter_map(|step| step.read.as_ref());
    let cause = match objects.find(|object| spec.protects(object)) {
        Some(object) => format!("the plan deletes {}", object.key()),
        None if deletes.len() > FIRST_DELETES => {
            format!("the plan deletes more than {FIRST_DELETES} objects")
        }
        None => return,
    };
    for step in &mut deletes {
        if let Forecast::Changes { warnings, .. } = &mut step.forecast {
            warnings.push(format!(
                "under a new or changed spec this waits for a release, since {cause} and there is no deleteBudget"
            ));
        }
    }
}
