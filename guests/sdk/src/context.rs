//! What `reconcile` is given.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use trimtab_conventions::health::{self, Health};
use trimtab_conventions::writers::Writer;

use crate::action::Role;
use crate::export::Host;
use crate::export::wit::Level;
use crate::{Action, ChildState, Kind, Object, Plan, Purpose, Ref, Result, Review};

/// One decision's input, and its window on the cluster.
///
/// Reads come from a snapshot that includes the module's own earlier writes. The host decides
/// again whenever an answer changes, so a module declares no watches. A read outside the manifest
/// ends the decision.
pub struct Context {
    pub(crate) module: String,
    pub(crate) object: Object,
    pub(crate) standing: Standing,
    pub(crate) now: Timestamp,
    pub(crate) failures: Vec<Failure>,
    pub(crate) clusters: BTreeMap<String, Option<String>>,
    pub(crate) options: Options,
    pub(crate) host: Host,
    pub(crate) children: RefCell<ChildNotes>,
}

/// What [`Context::decide`] needs to tell a plan that has children beside those of its planner.
#[derive(Default)]
pub(crate) struct ChildNotes {
    /// What [`Context::unwanted_children`] has given.
    unwanted: Vec<Ref>,
    /// The targets of the children's actions in an earlier try.
    written: Vec<Ref>,
}

/// What a request tells in its `options`.
pub(crate) struct Options {
    /// The name that the module writes under. A shadow has that of the module that it would replace.
    pub writes_as: String,
    /// Whether the object's kind is defined in the server's code, and not by a CRD.
    pub builtin: bool,
    pub status_subresource: bool,
    pub children: Vec<Ref>,
    pub before_restore: Option<Value>,
    pub unmutated: Option<Value>,
    pub restored_dependents: Vec<String>,
    pub absent_kinds: Vec<Kind>,
    pub kinds_without_status: Vec<Kind>,
    pub purpose: Purpose,
    pub review: Option<Review>,
    pub excepted_rules: Vec<String>,
}

/// Why an object is reconciled. Without the module's finalizer it is always `Active`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// It is selected and not being deleted.
    Active,
    /// It is being deleted.
    Deleting,
    /// It no longer matches the selector.
    Unselected,
}

/// An action of the previous plan that failed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Failure {
    /// The object that it was for.
    pub target: Ref,
    /// The kind of failure.
    pub cause: FailureCause,
    /// The server's words.
    pub message: String,
    /// The generation of the reconciled object that the plan was made for.
    pub generation: i64,
}

/// Why an action failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailureCause {
    /// A precondition no longer held. This decision has the fresh state.
    Stale,
    /// Another manager owns a field, and the apply was not forced.
    Conflict,
    /// The server refused it.
    Refused,
    /// The server gave no answer. The write may have happened.
    Unavailable,
}

/// A set of objects of one kind.
#[derive(Clone, Debug)]
pub struct Query {
    pub(crate) kind: Kind,
    pub(crate) namespace: Option<String>,
    pub(crate) selector: Option<String>,
    pub(crate) owner_uid: Option<String>,
}

impl Query {
    /// Every object of `kind` that the module may see.
    pub fn all(kind: Kind) -> Self {
        Self {
            kind,
            namespace: None,
            selector: None,
            owner_uid: None,
        }
    }

    /// Only in this namespace.
    pub fn in_namespace(self, namespace: &str) -> Self {
        Self {
            namespace: Some(namespace.into()),
            ..self
        }
    }

    /// Only objects that match a label selector such as `app=web`.
    pub fn matching(self, selector: &str) -> Self {
        Self {
            selector: Some(selector.into()),
            ..self
        }
    }

    /// Only objects with an owner reference to `owner`. The host has an index for this.
    pub fn owned_by(self, owner: &Object) -> Self {
        Self {
            owner_uid: Some(owner.uid().into()),
            namespace: owner.namespace().map(String::from),
            ..self
        }
    }
}

impl Context {
    /// The object to decide about.
    pub fn object(&self) -> &Object {
        &self.object
    }

    /// The name that the module writes under. A shadow or a canary has that of the module that it replaces.
    pub fn module(&self) -> &str {
        &self.module
    }

    /// Why the object is reconciled.
    pub fn standing(&self) -> Standing {
        self.standing
    }

    /// At admission, the request that brings the object.
    pub fn review(&self) -> Option<&Review> {
        self.options.review.as_ref()
    }

    /// Which part of the plan the host will use.
    pub fn purpose(&self) -> Purpose {
        self.options.purpose
    }

    /// Whether an exception lets the object break `rule`. The host drops such a violation in any case.
    pub fn is_excepted(&self, rule: &str) -> bool {
        let mut rules = self.options.excepted_rules.iter();
        rules.any(|own| own == rule || own == "*")
    }

    /// The time of this decision.
    pub fn now(&self) -> Timestamp {
        self.now
    }

    /// The time as Kubernetes writes it, in whole seconds.
    pub fn timestamp(&self) -> String {
        format!("{:.0}", self.now)
    }

    /// The one namespace that the module may use in another cluster, if it is confined to one.
    pub fn namespace_in(&self, cluster: &str) -> Option<&str> {
        self.clusters.get(cluster)?.as_deref()
    }

    /// What failed in this object's previous plan.
    pub fn failures(&self) -> &[Failure] {
        &self.failures
    }

    /// The failures that a condition should report, as one message. A lost race is none, and
    /// neither is the failure of a plan for an older spec.
    pub fn refusal(&self) -> Option<String> {
        let lasting = self
            .failures
            .iter()
            .filter(|f| f.cause != FailureCause::Stale && f.generation == self.object.generation());
        let messages: Vec<_> = lasting
            .map(|failure| format!("{}: {}", failure.target, failure.message))
            .collect();
        (!messages.is_empty()).then(|| messages.join("; "))
    }

    /// Whether the object is of a built-in kind, whose status belongs to Kubernetes' own controllers.
    pub fn is_builtin(&self) -> bool {
        self.options.builtin
    }

    /// Whether the object's kind has a status subresource.
    pub fn has_status_subresource(&self) -> bool {
        self.options.status_subresource
    }

    /// The object's [children](Action::child) that this module keeps, and that are neither retained nor being deleted.
    pub fn children(&self) -> &[Ref] {
        &self.options.children
    }

    /// Those [children](Self::children), as objects.
    pub fn existing_children(&self) -> Vec<Object> {
        let children = self.children().iter();
        children.filter_map(|child| self.get(child)).collect()
    }

    /// The object as this host last saw it, if a restore of the cluster from a backup has since taken it back.
    ///
    /// Use it to avoid repeating work that cannot be undone. A host that started after the restore has none.
    pub fn before_restore(&self) -> Option<Object> {
        let value = self.options.before_restore.clone()?;
        Some(Object::new(value, self.object.kind().cluster.as_deref()))
    }

    /// Whether a restore has taken `dependent` back to an earlier generation than this host saw.
    ///
    /// It must have an owner reference to the reconciled object, or be a Job with no owner.
    pub fn is_restored(&self, dependent: &Object) -> bool {
        let uids = &self.options.restored_dependents;
        uids.iter().any(|uid| uid == dependent.uid())
    }

    /// The object as it would be without the [mutations](Action::mutate) of this module and of gone ones, if it has any.
    pub fn unmutated(&self) -> Option<Object> {
        let value = self.options.unmutated.clone()?;
        Some(Object::new(value, self.object.kind().cluster.as_deref()))
    }

    /// Why `existing` cannot be made the object's child, as in `is controlled by Job a`.
    pub fn obstacle(&self, existing: &Object) -> Option<String> {
        match self.child_state(&Action::child(existing, json!({}))) {
            ChildState::Blocked(why) => Some(why),
            _ => None,
        }
    }

    /// How the target of `write`, which is an [`Action::child`], stands.
    pub fn child_state(&self, write: &Action) -> ChildState {
        self.host.child_state(write)
    }

    /// The [children](Self::children) that are not among `wanted`, and that a prune would remove.
    pub fn unwanted_children(&self, wanted: &[Ref]) -> Vec<&Ref> {
        let mut notes = self.children.borrow_mut();
        let unwanted = without(self.children(), wanted.iter().chain(&notes.written));
        notes.unwanted = unwanted.iter().copied().cloned().collect();
        unwanted
    }

    /// Calls `reconcile`. The host prunes no child that a plan writes. So if the plan writes one that
    /// was counted as unwanted, the module is asked again with the right count.
    pub(crate) fn decide(&self, reconcile: impl Fn(&Self) -> Result<Plan>) -> Result<Plan> {
        let plan = reconcile(self)?;
        let unwanted = self.children.take().unwanted;
        if unwanted.is_empty() {
            return Ok(plan);
        }
        let is_childs = |action: &&Action| matches!(action.role, Role::Child { .. });
        let writes = plan.actions.iter().filter(is_childs);
        let written = Vec::from_iter(writes.map(|action| action.target.clone()));
        if without(&unwanted, &written).len() == unwanted.len() {
            return Ok(plan);
        }
        self.children.borrow_mut().written = written;
        reconcile(self)
    }

    /// Whether the server has `kind`, which the manifest marks as [optional](crate::Manifest::optional).
    /// The host decides again when that changes.
    pub fn serves(&self, kind: &Kind) -> bool {
        !self.options.absent_kinds.contains(kind)
    }

    /// Whether `object` is ready. One of a custom kind that has no status is ready as soon as it exists.
    pub fn health(&self, object: &Object) -> Health {
        let lacks_status = self.options.kinds_without_status.contains(&object.kind());
        health::of(object, !lacks_status)
    }

    /// The field managers that own the reconciled object's field at `path`, or a part of it.
    ///
    /// Each step is the name of a field, or for an item of a keyed list its keys, as in `{"type":"Ready"}`.
    pub fn writers(&self, path: &[&str]) -> Vec<Writer> {
        let path = Vec::from_iter(path.iter().map(|step| step.to_string()));
        let answer = self.host.writers(&self.object, &path);
        answer
            .iter()
            .filter_map(|text| Writer::read(text))
            .collect()
    }

    /// Whether `writer` is this module.
    pub fn is_self(&self, writer: &Writer) -> bool {
        writer.is_module(&self.options.writes_as)
    }

    /// One object, if it exists.
    pub fn get(&self, target: &Ref) -> Option<Object> {
        self.host.get(target)
    }

    /// As [`Self::get`], as a type of your own.
    pub fn get_as<T: DeserializeOwned>(&self, target: &Ref) -> Result<Option<T>> {
        self.get(target).map(|object| object.parse()).transpose()
    }

    /// As [`Self::list`], as a type of your own.
    pub fn list_as<T: DeserializeOwned>(&self, query: &Query) -> Result<Vec<T>> {
        self.list(query).iter().map(Object::parse).collect()
    }

    /// The matching objects, sorted by namespace and name.
    pub fn list(&self, query: &Query) -> Vec<Object> {
        self.host.list(query)
    }

    /// The JSON pointers of the fields that `action` would change, apart from what the server
    /// defaults or respells. `""` stands for the whole object.
    pub fn changes(&self, action: &Action) -> Vec<String> {
        self.host.changes(action)
    }

    /// Logs something routine, such as waiting.
    pub fn debug(&self, message: &str) {
        self.host.log(Level::Debug, message);
    }

    /// Logs a change.
    pub fn info(&self, message: &str) {
        self.host.log(Level::Info, message);
    }

    /// Logs something that a person may have to look at.
    pub fn warn(&self, message: &str) {
        self.host.log(Level::Warn, message);
    }

    /// Logs something that a person has to look at.
    pub fn error(&self, message: &str) {
        self.host.log(Level::Error, message);
    }
}

/// Those of `children` that are not among `kept`.
fn without<'a, 'b>(children: &'a [Ref], kept: impl IntoIterator<Item = &'b Ref>) -> Vec<&'a Ref> {
    // The API version does not tell objects apart. A target may have its owner's namespace although
    // its kind is cluster-scoped, and the child then has none.
    fn identity(target: &Ref) -> [&str; 3] {
        [target.kind.group(), &target.kind.kind, &target.name]
    }
    let mut places = BTreeSet::new();
    for target in kept {
        places.insert((identity(target), target.namespace.as_deref()));
        places.insert((identity(target), None));
    }
    let is_left = |child: &&Ref| !places.contains(&(identity(child), child.namespace.as_deref()));
    children.iter().filter(is_left).collect()
}
