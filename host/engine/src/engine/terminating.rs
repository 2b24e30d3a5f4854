//! The namespaces in which the server has refused to create an object, since they are being deleted.
//!
//! The namespace controller deletes one kind after another. An owner may so outlast its children, and would make
//! each again. No watch need show the namespace, so a refusal counts only for a while.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use trimtab_model::{Key, Object, Refusal, Request, Verb};

use crate::cache::Update;

/// After this long the server is asked again.
const MEMORY: SignedDuration = SignedDuration::from_secs(10);

/// A cluster's name and a namespace's.
type Namespace = (Arc<str>, Arc<str>);

fn namespace_of(key: &Key) -> Namespace {
    (key.kind.cluster.clone(), key.namespace.clone())
}

/// Each with the server's refusal, and the time until which that counts.
#[derive(Clone, Default)]
pub(super) struct TerminatingNamespaces(BTreeMap<Namespace, (Refusal, Timestamp)>);

impl TerminatingNamespaces {
    /// Takes the server's refusal of a request for `target`.
    pub fn note_refusal(&mut self, target: &Key, refusal: &Refusal, now: Timestamp) {
        if refusal.is_namespace_terminating {
            self.0.retain(|_, (_, until)| *until > now);
            let entry = (refusal.clone(), now + MEMORY);
            self.0.insert(namespace_of(target), entry);
        }
    }

    /// A new object in a namespace, or a new Namespace, shows that it has been made again.
    pub fn note_update(&mut self, update: &Update) {
        let is_new = update.after.is_some() && (update.before.is_none() || update.ends_an_object());
        if self.0.is_empty() || !is_new {
            return;
        }
        let (cluster, mut name) = namespace_of(&update.key);
        if update.key.kind.is("", "Namespace") {
            name = update.key.name.clone();
        }
        self.0.remove(&(cluster, name));
    }

    /// What the server would answer, if `request` creates an object in one of them.
    pub fn refusal_of(&self, request: &Request, now: Timestamp) -> Option<Refusal> {
        let creates = match request.verb {
            Verb::Create(_) => true,
            Verb::Apply { .. } => request.guard.absent,
            _ => false,
        };
        let (refusal, _) = self.around(&request.target, now).filter(|_| creates)?;
        Some(refusal.clone())
    }

    /// Until when `object` needs no decision, since it is about to be deleted. Its clean-up never waits.
    pub fn holds_until(&self, object: &Object, now: Timestamp) -> Option<Timestamp> {
        let (_, until) = self.around(object.key(), now)?;
        (!object.is_deleting()).then_some(*until)
    }

    fn around(&self, key: &Key, now: Timestamp) -> Option<&(Refusal, Timestamp)> {
        if self.0.is_empty() {
            return None;
        }
        let found = self.0.get(&namespace_of(key));
        found.filter(|(_, until)| *until > now)
    }
}
