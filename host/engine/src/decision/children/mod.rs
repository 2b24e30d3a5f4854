//! Keeps children for a module: marks them, takes them over, prunes them and deletes them with their
//! owner (rule 9).
//!
//! All of it becomes ordinary actions in the plan, which are previewed and guarded like any other. The host's records
//! on the owner need no permission in the manifest. A child is *remote* if the garbage collector cannot delete it with
//! its owner.

mod expand;
mod jobs;
mod mark;
mod outdated_marks;
mod prune;
mod state;

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::Value;
use trimtab_conventions::children::{self, Bond, Parent};
use trimtab_conventions::marks::OWNER_UID_LABEL;
use trimtab_model::{Key, Object, Parts, Selector};

pub(super) use self::expand::{expand, mark};
pub(super) use self::mark::Marked;
pub(super) use self::outdated_marks::mend_marks;
pub(super) use self::prune::finalize;
pub(super) use super::child_notes::Owner;
use super::inventory::{self, Entry};
use super::view::View;
use crate::marks;
use crate::plan::Action;
use crate::query::Query;

/// The object without its spec, status or data. The metadata is still under `metadata`.
fn metadata_of(object: &Object) -> Value {
    object.parts(&Parts::of([]))
}

impl Owner {
    /// None if the module's manifest has no children.
    pub fn of(view: &mut View) -> Option<Arc<Self>> {
        if view.child_notes.owner.is_none() {
            let settings = view.module.manifest.children.clone()?;
            view.child_notes.owner = Some(Arc::new(Self {
                object: view.object.clone(),
                metadata: metadata_of(&view.object),
                module: view.module.writes_as().to_string(),
                settings,
            }));
        }
        view.child_notes.owner.clone()
    }

    fn parent(&self) -> Parent<'_> {
        Parent::new(&self.module, &self.metadata)
    }

    fn inventory(&self) -> Result<BTreeSet<Entry>, String> {
        inventory::read(&self.metadata, &self.settings.finalizer)
    }

    /// The patch that stores `children` as the inventory, and sets or removes the finalizer.
    fn write_inventory(&self, children: &BTreeSet<Entry>) -> Action {
        let patch = inventory::patch(&self.metadata, &self.settings.finalizer, children);
        Action::guarded_patch(&self.object, patch)
    }

    /// Whether it has the host's finalizer for remote children, as opposed to the module's own.
    fn has_finalizer(&self) -> bool {
        self.object
            .finalizers()
            .any(|name| name == self.settings.finalizer)
    }

    /// Whether the garbage collector could not follow an owner reference from `child` to it.
    fn is_remote(&self, child: &Key) -> bool {
        let owner = self.object.key();
        let is_in_another_namespace =
            !owner.namespace.is_empty() && child.namespace != owner.namespace;
        child.kind.cluster != owner.kind.cluster || is_in_another_namespace
    }

    /// What ends a child that exists.
    fn bond_of(&self, child: &Object) -> Bond {
        let metadata = metadata_of(child);
        let is_remote = self.is_remote(child.key());
        let is_retained = children::is_retained(&metadata);
        Bond::of(
            &Value::Null,
            is_remote,
            is_retained,
            children::is_adopted(&metadata),
        )
    }

    /// Whether the owner lists a child with this bond, and is held by the finalizer for it.
    fn tracks(&self, bond: Bond) -> bool {
        match bond {
            Bond::Remote => true,
            // Without `adopt`, the host may lack the right to patch the owner.
            Bond::Adopted => self.settings.adopts || self.has_finalizer(),
            Bond::Collected => self.settings.prune_unselected && !self.object.is_deleting(),
            Bond::Retained => false,
        }
    }

    /// Whether a listed child must stay listed. One that the cache lacks may only be new.
    fn still_tracks(&self, entry: &Entry, view: &mut View) -> bool {
        let Some(key) = self.key_of(entry, view) else {
            return true;
        };
        match view.read(&key) {
            Some(child) if self.parent().has(&metadata_of(&child)) => {
                self.tracks(self.bond_of(&child))
            }
            _ => true,
        }
    }

    fn may_have_remote_children(&self, view: &View) -> bool {
        let kind = &self.object.key().kind;
        self.settings.may_be_remote(kind, &view.catalog)
    }

    fn may_have_listed_children(&self, view: &View) -> bool {
        self.settings.adopts || self.may_have_remote_children(view)
    }

    /// Whether `object` is this module's child, and is neither retained nor being deleted.
    fn is_live_child(&self, object: &Object) -> bool {
        let metadata = metadata_of(object);
        !object.is_deleting() && self.parent().has(&metadata) && !children::is_retained(&metadata)
    }

    fn has_live_child_at(&self, key: &Key, view: &mut View) -> bool {
        view.read(key)
            .is_some_and(|object| self.is_live_child(&object))
    }

    /// The children that exist and are neither retained nor being deleted, in key order.
    pub fn children(&self, view: &mut View) -> Result<Vec<Object>, String> {
        let mut found = Vec::new();
        for kind in &self.settings.kinds {
            let mut query = Query::within(kind.clone(), "");
            query.owner = Some(self.object.uid().into());
            found.extend(view.read_all(query));
        }

        // An edit can remove the inventory. A search by label is slow, so it is made only then.
        let annotations = &self.metadata["metadata"]["annotations"];
        let has_inventory = !annotations[&self.settings.finalizer].is_null();
        if !has_inventory && self.may_have_listed_children(view) {
            let selector: Selector = format!("{OWNER_UID_LABEL}={}", self.object.uid())
                .parse()
                .map_err(|_| "its uid cannot be the value of a label")?;
            for kind in &self.settings.kinds {
                let mut query = Query::within(kind.clone(), "");
                query.selector = selector.clone();
                found.extend(view.read_all(query));
            }
        }

        // A backup under another name has a child's marks too.
        found.retain(|object| !marks::is_users_copy(object));

        for entry in self.inventory()? {
            if let Some(key) = self.key_of(&entry, view)
                && let Some(child) = view.read(&key)
            {
                found.push(child);
            }
        }

        found.retain(|object| self.is_live_child(object));
        found.sort_by(|a, b| a.key().cmp(b.key()));
        found.dedup_by(|a, b| a.key() == b.key());
        for child in &found {
            view.child_notes
                .is_named
                .entry(child.key().clone())
                .or_default();
        }
        Ok(found)
    }

    /// The module's children in `namespace`, of any owner or none.
    fn modules_children_in(&self, namespace: &str, view: &mut View) -> Vec<Object> {
        let mut found = Vec::new();
        for kind in &self.settings.kinds {
            let mut query = Query::within(kind.clone(), namespace);
            query.selector = view.module.children_selector();
            found.extend(view.read_all(query));
        }
        found
    }

    /// The key of a child in the inventory, if the module may see it.
    fn key_of(&self, entry: &Entry, view: &View) -> Option<Key> {
        let key = entry.key(&self.settings.kinds)?;
        view.module.manifest.may_read(&key).then_some(key)
    }
}
