//! Answers the questions of a module that need more than a read: its children, and what a write would change.

use std::borrow::Cow;

use trimtab_model::{Key, Object};

use super::children::{self, Marked};
use super::forecast::{Forecast, NeedsDryRun};
use super::forecasts::Write;
use super::module::Fault;
use super::view::View;
use super::{messages, mutation, validate};
use crate::plan::{Action, Operation};

/// The JSON pointer to the root.
const WHOLE_OBJECT: &str = "";

impl View {
    /// The reconciled object as it would be without the mutations of this module and of gone ones, if it has any.
    pub fn unmutated(&self) -> Option<Object> {
        mutation::original(self)
    }

    /// The reconciled object's children of this module, sorted, without those that are retained or being deleted.
    pub fn children(&mut self) -> Result<Vec<Key>, Fault> {
        let Some(owner) = children::Owner::of(self) else {
            return Ok(Vec::new());
        };
        let found = owner.children(self).map_err(Fault::permanent)?;
        Ok(found.iter().map(|child| child.key().clone()).collect())
    }

    /// The JSON pointers of the fields that `action` would change, sorted. An action that would be
    /// refused counts as changing the whole object, so that the module tries it and is told why.
    pub fn changes(&mut self, mut action: Action) -> Result<Vec<String>, Fault> {
        match self.check_question(&mut action)? {
            Marked::Finished(_) => Ok(Vec::new()),
            _ => Ok(self.answer_question(action)),
        }
    }

    /// Makes an action that the module asks about into the write that the host would send.
    pub(super) fn check_question(&mut self, action: &mut Action) -> Result<Marked, Fault> {
        self.count_call()?;
        action.bindings.clear();
        self.check_and_mark(action)
            .map_err(|cause| Fault::new(format!("it asked about {action}: {cause}")))
    }

    /// What a checked action would change.
    pub(super) fn answer_question(&mut self, mut action: Action) -> Vec<String> {
        if let Cow::Owned(mut masked) = messages::masked(std::slice::from_ref(&action), self) {
            action = masked.remove(0);
        }
        let Operation::Write { verb, .. } = &action.operation else {
            return Vec::new();
        };

        let current = self.read(&action.target);
        let recorded = self.recorded_changes.get(self.reads.changes.len());
        let pointers = match recorded {
            Some((target, pointers)) if *target == action.target => pointers.clone(),
            _ if action.blocked.is_some() => vec![WHOLE_OBJECT.into()],
            _ => {
                let request = self.module.request(&action, verb.clone());
                self.changed_pointers(&Write {
                    read: current.as_ref(),
                    verbs: &[&request.verb],
                    action: &action,
                    request: &request,
                    is_question: true,
                })
            }
        };

        self.reads.changes.push((action.target, pointers.clone()));
        pointers
    }

    fn check_and_mark(&mut self, action: &mut Action) -> Result<Marked, String> {
        validate::action(action, self)?;
        mutation::alone(action, self)?;
        children::mark(action, self)
    }

    fn changed_pointers(&mut self, write: &Write<'_>) -> Vec<String> {
        let mut pointers = match self.foresee(write) {
            Ok(Forecast::Changes { changes, .. }) => {
                changes.into_iter().map(|change| change.pointer).collect()
            }
            Ok(Forecast::Refused(_)) => vec![WHOLE_OBJECT.into()],
            Ok(Forecast::Nothing | Forecast::Sent) => Vec::new(),
            Err(NeedsDryRun) => {
                self.note_unconfirmed(write);
                Vec::new()
            }
        };
        pointers.sort();
        pointers.dedup();
        pointers
    }
}
