//! The faults that work on any backend: a crash, and the requests of an outsider.

use trimtab_model::{Key, Request};

use super::Run;
use crate::backend::Backend;
use crate::fault::Fault;
use crate::format::FaultKind;
use crate::outcome::Entry;
use crate::violation::Violation;

impl<B: Backend> Run<'_, B> {
    pub(crate) fn begin_fault(&mut self, describe: impl FnOnce() -> String) {
        if let Some(story) = &mut self.story {
            story.push(Entry::Fault(describe()));
        }
        self.reports = None;
        self.backend.reset_timeout();
    }

    pub(crate) fn outside_faults(&self) -> Vec<(Fault, Request)> {
        let modules = self.script.modules(self.state.steps_done);
        let objects = self.backend.objects();
        self.state
            .user_objects
            .outside_faults(objects, &modules, &self.script.shared.editable)
    }

    /// The request that an outside fault stands for, if its target is there.
    pub(super) fn outside_request(&self, fault: &Fault) -> Option<Request> {
        let (_, request) = self
            .outside_faults()
            .into_iter()
            .filter(|(possible, _)| possible.resembles(fault))
            .max_by_key(|(possible, _)| possible == fault)?;
        Some(request)
    }

    /// A scenario that passes without its fault has shown nothing about that fault.
    pub(super) fn never_struck(&self, fault: &Fault) -> Violation {
        let mut details = vec!["its target is mistyped, or its moment never came".to_owned()];
        for (possible, _) in self.outside_faults() {
            if possible.kind == fault.kind
                && let Some(target) = possible.target
            {
                details.push(format!("a possible target: {target}"));
            }
        }
        Violation::new(format!("a fault never struck: {fault}"), details)
    }

    /// Injects a crash or an outside fault. One whose target is not there does nothing.
    pub(crate) fn inject_portable(&mut self, fault: &Fault) -> Result<(), B::Error> {
        if fault.kind == FaultKind::Crash {
            self.state.ledger.note_gap(self.script);
            return self.restart_host();
        }

        let Some(request) = self.outside_request(fault) else {
            return Ok(());
        };

        // An edit that the server refuses is no fault.
        let _ = self.backend.request(&request)?;
        if fault.kind == FaultKind::Recreate {
            self.state.to_recreate = Some(request.target);
            self.state.has_recreated = true;
        }
        Ok(())
    }

    /// Finalizers may hold the object of a `recreate` fault for many moves.
    pub(super) fn finish_recreate(&mut self) -> Result<(), B::Error> {
        let is_gone = |key: &mut Key| self.backend.objects().get(key).is_none();
        if let Some(key) = self.state.to_recreate.take_if(is_gone)
            && let Some(creation) = self.state.user_objects.creation(&key)
        {
            self.backend.recreate(&creation)?;
        }
        Ok(())
    }
}
