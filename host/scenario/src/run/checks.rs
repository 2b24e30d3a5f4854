//! What every run is held to, beside its invariants.

use std::sync::Arc;

use trimtab_engine::Decision;
use trimtab_model::Pattern;

use super::Run;
use crate::backend::Backend;
use crate::expect::{Evidence, Expect};
use crate::format::Oracle;
use crate::fresh::Present;
use crate::oracles::Rest;
use crate::violation::Violation;

impl<B: Backend> Run<'_, B> {
    pub(crate) fn check_decision(&mut self, decision: Arc<Decision>) -> Result<(), Violation> {
        self.check_for_trap(&decision)?;
        if self.script.scenario.file.oracles.is_empty() {
            return Ok(());
        }

        let input = &decision.input;
        let work = (input.module.name.clone(), input.object.key().clone());
        self.last_decisions.insert(work, decision.clone());
        self.just_decided = Some(decision.clone());
        let objects = self.backend.objects();
        self.state
            .ledger
            .check_decision(self.script, &decision, objects)
    }

    /// Without faults or oracles, a trap is an error like any other, which the scenario may expect.
    fn check_for_trap(&self, decision: &Decision) -> Result<(), Violation> {
        let Err(error) = &decision.result else {
            return Ok(());
        };
        let has_oracles = !self.script.scenario.file.oracles.is_empty();
        if !error.trap || !(self.has_faults() || has_oracles) {
            return Ok(());
        }

        let module = &decision.input.module.name;
        let object = decision.input.object.key();
        let message = decision.secrets().scrub(&error.message);
        let detail = format!("{module}: {object}: {message}");
        Err(Violation::new("a module traps", [detail]))
    }

    /// With faults, only the expectations after the last step count.
    pub(super) fn check_expectations(&mut self) -> Result<(), Violation> {
        let scenario = &self.script.scenario;
        let expects = scenario.expects(self.state.steps_done);

        let is_last = self.next_step().is_none();
        if is_last || (!self.has_faults() && !expects.is_empty()) {
            let objects = self.backend.objects();
            let reports = self.reports.as_deref();
            let mut evidence =
                Evidence::new(objects, &scenario.namespace, reports, self.backend.engine());
            evidence.refusals.append(&mut self.refusals);
            if scenario.file.oracles.is_empty() {
                Expect::check_errors(expects, &evidence)?;
            }
            // An object that was made again has lost its past. It is held only to what is true of a new one.
            let fresh = || self.state.has_recreated.then(|| self.present().fresh_end());
            Expect::check(expects, &evidence, fresh)?;
        }

        // What the starting state set off belongs to the initial expectations alone.
        if let Some(reports) = &mut self.reports
            && (self.state.steps_done == 0 || !expects.is_empty())
        {
            reports.clear();
        }
        Ok(())
    }

    /// With faults, only the end counts here too.
    pub(super) fn check_oracles(&self) -> Result<(), Violation> {
        let mut oracles = self.script.scenario.file.oracles.iter();
        let has_nothing_to_ask = oracles.all(|oracle| *oracle == Oracle::Guarded);
        if has_nothing_to_ask || (self.has_faults() && self.next_step().is_some()) {
            return Ok(());
        }
        let present = self.present();
        let rest = Rest {
            present: &present,
            ledger: &self.state.ledger,
            engine: self.backend.engine(),
            last_decisions: &self.last_decisions,
            has_faults: self.has_faults(),
            fresh: present.fresh_end(),
            modules: self.script.modules(self.state.steps_done),
        };
        rest.check()
    }

    fn present(&self) -> Present<'_> {
        Present {
            script: self.script,
            steps_done: self.state.steps_done,
            user_objects: &self.state.user_objects,
            objects: self.backend.objects(),
            now: self.backend.now(),
            ledger: Some(&self.state.ledger),
        }
    }

    /// A new host must find nothing to write in a cluster that has settled.
    pub(super) fn check_no_writes_once_settled(&mut self) -> Result<(), B::Error> {
        // A module reports a failure only while its host remembers it, so a failing one may well write.
        if self.backend.engine().failing_objects().next().is_some() {
            return Ok(());
        }

        let modules = self.script.modules(self.state.steps_done);
        let mut writes = Vec::new();
        for change in self.backend.try_new_host(modules)? {
            if let Some(decision) = &change.by
                && !change.is_event()
            {
                let module = &decision.input.module.name;
                let object = Pattern::from(&change.key);
                writes.push(format!("after a restart, {module} writes {object}"));
            }
        }

        if writes.is_empty() {
            return Ok(());
        }
        Err(Violation::new("it writes again once it has settled", writes).into())
    }
}
