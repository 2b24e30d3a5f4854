//! What a module says that it touches, and the allow-list that follows from it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use trimtab_conventions::marks::CHILDREN;
use trimtab_model::schema::{Catalog, Origin};
use trimtab_model::{Key, Kind, Object, Parts, Selector, Verb};

use crate::policy::Policy;

/// Everything that a module touches under one config.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Manifest {
    /// The objects that it decides about, and how it writes to them.
    pub reconciles: Vec<Access>,
    /// What else it reads and writes.
    pub access: Vec<Access>,
    /// How long after a decision the next one is due.
    pub resync: Option<Duration>,
    /// The module's own finalizer. It is asked about an object that carries this until it takes
    /// it off.
    pub finalizer: Option<String>,
    /// The children that the host keeps for it.
    pub children: Option<Children>,
    /// Whether it makes mutations that are to be undone.
    pub mutates: bool,
    /// The annotation that records those, if it or an earlier version of it makes any.
    pub mutation_record: Option<String>,
    /// The kinds whose CRDs it may install itself, so that it starts without them.
    pub defines: BTreeSet<Kind>,
    /// The kinds that it can do without.
    pub optional: BTreeSet<Kind>,
    /// Those of `optional` that the server lacked when a host last asked.
    pub unserved: BTreeSet<Kind>,
    /// The fields that its config names, for a warning if no schema has one.
    pub expected_fields: Vec<ExpectedField>,
    /// Whether the condition `Ready` of its objects is its own.
    pub reports_ready: bool,
    /// The CustomResourceDefinitions that it carries, for people and the offline commands to install.
    pub crds: Vec<Value>,
    /// The only parts that it is shown of some kinds.
    pub fields: BTreeMap<Kind, Parts>,
    /// The reconciled kinds whose objects are not woken by a change to their own status alone.
    pub ignores_status_of: BTreeSet<Kind>,
    /// Whether its plans may have violations.
    pub reports_violations: bool,
    /// Whether workloads are among `reconciles` only to have their Pod templates judged.
    pub pod_templates: bool,
    /// Its rules in CEL, if it gives them.
    pub policy: Option<Arc<Policy>>,
    /// What `check` should not hold against it.
    pub history: History,
    /// Whether it is being removed, which narrows what it is asked about.
    pub leaving: Option<Leaving>,
}

/// A field that at least one of some kinds should have.
#[derive(Clone, Debug, PartialEq)]
pub struct ExpectedField {
    /// The kinds that the module looks for it in.
    pub kinds: Vec<Kind>,
    /// The way to it, in which `*` is any item.
    pub path: Vec<String>,
    /// Where the config names it.
    pub place: String,
}

/// What a module means to depend on the past. Only `check` reads it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct History {
    /// The objects of these kinds may differ from those of a new owner. A reconciled kind stands for its status.
    pub kinds: BTreeSet<Kind>,
    /// While one of these JSON pointers into the owner has been edited, all its objects may.
    pub fields: Vec<String>,
    /// The objects of these kinds stay once they are no longer wanted, or their owner goes.
    pub outlive: BTreeSet<Kind>,
}

/// The children that the host keeps for a module (rule 9).
#[derive(Clone, Debug, PartialEq)]
pub struct Children {
    /// A child of any other kind is refused, and is never pruned.
    pub kinds: BTreeSet<Kind>,
    /// Whether one may be in a namespace other than its owner's.
    pub other_namespaces: bool,
    /// Whether the module is asked about an owner that has left the selector, so that it can prune.
    /// Every child is then tracked as a remote one is.
    pub prune_unselected: bool,
    /// The finalizer of an owner that has remote children.
    pub finalizer: String,
    /// Whether a namesake that belongs to nobody may be written. The user's `spec.adopt` says so.
    pub adopts: bool,
    /// Those of `kinds` that only another version of the module makes. Their children are pruned.
    pub former_kinds: BTreeSet<Kind>,
}

impl Children {
    /// Children of these kinds for the module that writes as `module`, all beside their owners.
    pub fn new(module: &str, kinds: BTreeSet<Kind>) -> Self {
        Self {
            kinds,
            other_namespaces: false,
            prune_unselected: false,
            finalizer: CHILDREN.name(module),
            adopts: false,
            former_kinds: BTreeSet::new(),
        }
    }

    /// Whether a child can be a Job, whose result the host records on its owner.
    pub fn has_jobs(&self) -> bool {
        self.kinds.iter().any(|kind| kind.is("batch", "Job"))
    }

    /// Whether an owner of this kind can have a child that the garbage collector would not delete with it.
    pub(crate) fn may_be_remote(&self, owner: &Kind, catalog: &Catalog) -> bool {
        let is_namespaced = |kind: &Kind| catalog.get(kind).namespaced;
        let leaves_namespace = self.other_namespaces || !self.kinds.iter().all(is_namespaced);
        let leaves_cluster = self.kinds.iter().any(|kind| kind.cluster != owner.cluster);
        leaves_cluster || (is_namespaced(owner) && leaves_namespace)
    }
}

/// How a module that is being removed treats the objects that carry its finalizer. It gets no others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Leaving {
    /// It goes on reconciling them.
    Holding,
    /// As if they had left its selector, so that it cleans up and lets go.
    CleaningUp,
}

/// Why an object is reconciled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// It is selected and not being deleted.
    Active,
    /// It is being deleted, and carries the module's finalizer.
    Deleting,
    /// It has left the selector, and carries the module's finalizer or its mutations.
    Unselected,
}

/// Some objects of a kind.
#[derive(Clone, Debug, PartialEq)]
pub struct Scope {
    /// The kind, which also names the cluster.
    pub kind: Kind,
    /// Only these namespaces. None is all. Of the cluster-scoped objects it leaves out other Namespaces,
    /// and [limits writes](crate::Module::cluster_scoped_writes) to the rest.
    pub namespaces: Option<BTreeSet<Arc<str>>>,
    /// Only these names. None is all.
    pub names: Option<BTreeSet<Arc<str>>>,
    /// Only objects with these labels.
    pub selector: Selector,
}

/// What a module may do with some objects. It may always read them.
#[derive(Clone, Debug, PartialEq)]
pub struct Access {
    /// The objects that it may read.
    pub scope: Scope,
    /// The writes that it may make.
    pub writes: BTreeSet<Permission>,
}

/// A verb that a manifest can grant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Permission {
    /// Create an object that does not exist.
    Create,
    /// Server-side apply, which also creates.
    Apply,
    /// A merge patch, a JSON patch, or an apply to the reconciled object.
    Patch,
    /// Delete, with any propagation policy.
    Delete,
    /// Any write to the status subresource.
    Status,
}

impl Permission {
    pub(crate) fn needed_for(verb: &Verb, status: bool) -> Self {
        if status {
            return Self::Status;
        }
        match verb {
            Verb::Create(_) => Self::Create,
            Verb::Apply { .. } => Self::Apply,
            Verb::Delete(_) => Self::Delete,
            Verb::Get | Verb::MergePatch(_) | Verb::JsonPatch(_) => Self::Patch,
        }
    }

    /// Its name in a manifest.
    pub fn name(self) -> &'static str {
        match self {
            Self::Create => "create",
            Self::Apply => "apply",
            Self::Patch => "patch",
            Self::Delete => "delete",
            Self::Status => "status",
        }
    }
}

impl Access {
    /// Whether it allows a change to an object that exists, other than to its status.
    pub fn may_change(&self) -> bool {
        self.writes.contains(&Permission::Patch) || self.writes.contains(&Permission::Apply)
    }
}

impl Scope {
    /// Every object of `kind`.
    pub fn all(kind: Kind) -> Self {
        Self {
            kind,
            namespaces: None,
            names: None,
            selector: Selector::default(),
        }
    }

    /// An empty namespace, as of a cluster-scoped object or of a list across all, always passes.
    fn has_namespace(&self, namespace: &str) -> bool {
        match &self.namespaces {
            Some(allowed) => namespace.is_empty() || allowed.contains(namespace),
            None => true,
        }
    }

    /// The namespaces that are also the only names, since the objects are Namespaces.
    fn namespaces_as_names(&self) -> Option<&BTreeSet<Arc<str>>> {
        let namespaces = self.namespaces.as_ref();
        namespaces.filter(|_| self.kind.is("", "Namespace"))
    }

    fn has_name(&self, name: &str) -> bool {
        let mut limits = self.names.iter().chain(self.namespaces_as_names());
        limits.all(|allowed| allowed.contains(name))
    }

    /// The names that its objects can have. None is all.
    pub fn possible_names(&self) -> Option<BTreeSet<Arc<str>>> {
        let mut names = self.names.as_ref().or(self.namespaces_as_names())?.clone();
        names.retain(|name| self.has_name(name));
        Some(names)
    }

    /// Whether an object at `key` is in it, given the right labels.
    pub fn has_key(&self, key: &Key) -> bool {
        self.kind == key.kind && self.has_namespace(&key.namespace) && self.has_name(&key.name)
    }
}

impl Manifest {
    /// Every scope that the module may read.
    pub fn scopes(&self) -> impl Iterator<Item = &Scope> {
        self.grants().map(|access| &access.scope)
    }

    pub(crate) fn grants(&self) -> impl Iterator<Item = &Access> {
        self.reconciles.iter().chain(&self.access)
    }

    /// Whether it judges or mutates its objects. Such a module is the likely one to gain or lose admission.
    pub fn is_policy(&self) -> bool {
        self.reports_violations || self.mutates
    }

    /// Whether the module starts although the server lacks `kind`.
    pub fn can_lack(&self, kind: &Kind) -> bool {
        self.defines.contains(kind) || self.optional.contains(kind)
    }

    /// The optional kinds that the cluster lacks.
    pub fn absent_kinds<'a>(&'a self, catalog: &'a Catalog) -> impl Iterator<Item = &'a Kind> {
        let is_unknown = |kind: &Kind| catalog.get(kind).origin == Origin::Unknown;
        let optional = self.optional.iter();
        optional.filter(move |kind| self.unserved.contains(kind) || is_unknown(kind))
    }

    /// A sentence for each field that its config names, and that the schemas lack.
    pub fn unknown_fields(&self, catalog: &Catalog) -> Vec<String> {
        let mut sentences = Vec::new();
        for ExpectedField { kinds, path, place } in &self.expected_fields {
            let lacks = kinds
                .iter()
                .map(|kind| catalog.get(kind).schema.lacks(path));
            let lacking: Vec<String> = lacks.collect::<Option<_>>().unwrap_or_default();
            if let Some(field) = lacking.first() {
                let names = Vec::from_iter(kinds.iter().map(|kind| &*kind.name)).join(" or ");
                sentences.push(format!("{place}: no {names} has the field {field}"));
            }
        }
        sentences.dedup();
        sentences
    }

    /// Keeps the module to `namespaces` in one cluster. It never widens a scope.
    pub fn confine(&mut self, cluster: &str, namespaces: &BTreeSet<Arc<str>>) {
        for access in self.reconciles.iter_mut().chain(&mut self.access) {
            let scope = &mut access.scope;
            if &*scope.kind.cluster != cluster {
                continue;
            }
            match &mut scope.namespaces {
                Some(own) => own.retain(|namespace| namespaces.contains(namespace)),
                None => scope.namespaces = Some(namespaces.clone()),
            }
        }
    }

    /// Keeps the module to reconciling the objects that match `selector`.
    pub fn select(&mut self, selector: &Selector) {
        for index in 0..self.reconciles.len() {
            // A template is selected by its own labels, as a Pod.
            if !self.shows_template_of(&self.reconciles[index].scope.kind) {
                let scope = &mut self.reconciles[index].scope;
                scope.selector = scope.selector.and(selector);
            }
        }
    }

    /// The finalizers that may be put on its objects: its own, and the host's for its remote children.
    pub fn finalizers(&self, catalog: &Catalog) -> Vec<String> {
        let mut finalizers = Vec::from_iter(self.finalizer.clone());
        if let Some(children) = &self.children
            && self.reconciles.iter().any(|owners| {
                children.prune_unselected
                    || children.adopts
                    || children.may_be_remote(&owners.scope.kind, catalog)
            })
        {
            finalizers.push(children.finalizer.clone());
        }
        finalizers
    }

    /// Whether the module, or the host for it, would take off the finalizer called `name`.
    pub fn answers_for(&self, name: &str) -> bool {
        self.finalizer.as_deref() == Some(name)
            || self
                .children
                .as_ref()
                .is_some_and(|children| children.finalizer == name)
    }

    /// Whether `object` carries a finalizer that the module answers for.
    pub fn holds(&self, object: &Object) -> bool {
        object.finalizers().any(|name| self.answers_for(name))
    }

    /// Whether `object` carries the finalizer that the host uses for this module's children.
    pub(crate) fn has_children_finalizer(&self, object: &Object) -> bool {
        let Some(children) = &self.children else {
            return false;
        };
        object.finalizers().any(|name| name == children.finalizer)
    }

    /// Whether `object` has mutations of the module's that are yet to be undone.
    pub fn has_mutated(&self, object: &Object) -> bool {
        let record = self.mutation_record.as_ref();
        record.is_some_and(|name| object.has_record(name))
    }

    /// The versions of `kind` that the module reconciles.
    pub(crate) fn versions_of(&self, kind: &Kind) -> impl Iterator<Item = &Kind> {
        let kinds = self.reconciles.iter().map(|access| &access.scope.kind);
        kinds.filter(move |own| own.is_version_of(kind))
    }

    /// `object` under the version of its kind that the module reconciles, to ask whether the module is
    /// responsible for an object that another has read.
    pub fn in_own_version(&self, object: &Object) -> Object {
        let kind = &object.key().kind;
        match self.versions_of(kind).min_by_key(|own| *own != kind) {
            Some(own) => object.keyed_as(own),
            None => object.clone(),
        }
    }

    /// Whether `object` is among those that the module reconciles, by its key and its labels.
    pub fn selects(&self, object: &Object) -> bool {
        let mut scopes = self.reconciles.iter().map(|access| &access.scope);
        scopes.any(|scope| scope.has_key(object.key()) && scope.selector.matches(object))
    }

    /// An object that carries the finalizer or a mutation stays in scope whatever its labels, until it is released.
    fn admits(&self, scope: &Scope, object: &Object) -> bool {
        scope.has_key(object.key())
            && (scope.selector.matches(object) || self.holds(object) || self.has_mutated(object))
    }

    /// Why the module is asked about `object`, if it is and any finalizer of its name counts as its own.
    pub fn standing(&self, object: &Object) -> Option<Standing> {
        let mut scopes = self.reconciles.iter().map(|access| &access.scope);
        if !scopes.any(|scope| scope.has_key(object.key())) {
            return None;
        }

        let is_active = self.selects(object) && !object.is_deleting();
        if is_active && self.leaving.is_none() {
            return Some(Standing::Active);
        }

        // In every other case the module has a say only in what it must clean up.
        if !self.holds(object) {
            let removes_children =
                self.leaving == Some(Leaving::CleaningUp) && self.children.is_some();
            let needs_clean_up = self.has_mutated(object) || removes_children;
            (needs_clean_up && !object.is_deleting()).then_some(Standing::Unselected)
        } else if object.is_deleting() {
            Some(Standing::Deleting)
        } else if is_active && self.leaving == Some(Leaving::Holding) {
            Some(Standing::Active)
        } else {
            Some(Standing::Unselected)
        }
    }

    /// The JSON of an object as the module receives it: only the `fields` that it asked for.
    pub fn show(&self, object: &Object) -> String {
        match self.fields.get(&object.key().kind) {
            Some(parts) => object.parts(parts).to_string(),
            None => object.json(),
        }
    }

    /// Whether a change is only to fields of a status that the module is not shown and cannot write.
    ///
    /// Any other change counts even if it is not shown, since the module may write that field, or take a new
    /// resourceVersion for a sign of new data.
    pub(crate) fn overlooks(&self, before: &Object, after: &Object, catalog: &Catalog) -> bool {
        let kind = &after.key().kind;
        let Some(shown) = self.fields.get(kind) else {
            return false;
        };
        let writes_status = self.grants().any(|access| {
            access.scope.kind == *kind && access.writes.contains(&Permission::Status)
        });
        // With no subresource, any write may set the status.
        !writes_status
            && catalog.get(kind).status
            && before.differs_only_in_status_outside(after, shown)
    }

    /// Whether a change is only to the status of an object that it is not to wake.
    pub(crate) fn ignores(&self, before: &Object, after: &Object) -> bool {
        if !self.ignores_status_of.contains(&after.key().kind) || after.is_deleting() {
            return false;
        }
        let [mut old, mut new] = before.differing_parts(after);
        let has_new_status = old["status"] != new["status"];
        for version in [&mut old, &mut new] {
            version["status"] = Value::Null;
            // With no subresource, a new status is a new generation too.
            for field in ["resourceVersion", "generation"] {
                version["metadata"][field] = Value::Null;
            }
        }
        has_new_status && old == new
    }

    pub(crate) fn may_list(&self, kind: &Kind, namespace: &str) -> bool {
        self.scopes()
            .any(|scope| scope.kind == *kind && scope.has_namespace(namespace))
    }

    pub(crate) fn may_read(&self, key: &Key) -> bool {
        self.scopes().any(|scope| scope.has_key(key))
    }

    /// Whether `object` exists for the module. A cache shared with others may hold more.
    pub fn sees(&self, object: &Object) -> bool {
        self.scopes().any(|scope| self.admits(scope, object))
    }

    /// Labels are checked only on a `current` object. A new one may have any.
    pub(crate) fn may_write(
        &self,
        permission: Permission,
        key: &Key,
        current: Option<&Object>,
    ) -> bool {
        let covers = |scope: &Scope| match current {
            Some(object) => self.admits(scope, object),
            None => scope.has_key(key),
        };
        self.grants()
            .any(|access| access.writes.contains(&permission) && covers(&access.scope))
    }
}
