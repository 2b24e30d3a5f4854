//! The faults that can strike a run on the memory cluster where it stands, and what each does.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use trimtab_engine::{Decision, Snapshot};
use trimtab_memory::Delivery;
use trimtab_model::{Kind, Request, Verb};

use super::MemoryRun;
use super::backend::Work;
use crate::backend::Backend;
use crate::fault::Fault;
use crate::format::{FaultKind, Oracle};
use crate::oracles::Overtaken;
use crate::run::Move;
use crate::step::StepKind;
use crate::violation::Violation;

impl MemoryRun<'_> {
    /// Every fault that would make a difference now. The search tries them in this order.
    pub(crate) fn possible_faults(&mut self) -> Vec<Fault> {
        let is_at_rest = self.next_move() == Move::Rest;
        let work = self.backend.next_work();

        let mut faults = Vec::new();
        for kind in self.possible_untargeted_faults(work, is_at_rest) {
            faults.push(Fault::untargeted(kind));
        }

        let simulation = &self.backend.simulation;
        let watched = simulation.watched();
        for kind in self.backend.last_changes.keys() {
            if watched.contains(kind) {
                faults.push(on_cache(FaultKind::Failover, kind));
            }
        }
        for kind in self.kinds_that_others_change_next(work, is_at_rest) {
            if watched.contains(&kind) && !simulation.lagging().contains(&kind) {
                faults.push(on_cache(FaultKind::StaleCache, &kind));
            }
        }

        for (fault, _) in self.outside_faults() {
            if fault.kind != FaultKind::Recreate || self.state.to_recreate.is_none() {
                faults.push(fault);
            }
        }

        let skipped = &self.script.scenario.file.skip_faults;
        faults.retain(|fault| !skipped.contains(&fault.kind));
        faults
    }

    fn possible_untargeted_faults(
        &mut self,
        work: Option<Work>,
        is_at_rest: bool,
    ) -> Vec<FaultKind> {
        let due = self.backend.simulation.due();
        let backend = &self.backend;

        let mut kinds = vec![FaultKind::Crash];
        if let Some(request) = backend.simulation.next_request() {
            if request.verb != Verb::Get {
                kinds.push(FaultKind::LostReply);
            }
            kinds.push(FaultKind::FailedWrite);
        }

        let before_step = backend.watched(&backend.before_step);
        if before_step.ne(backend.watched(backend.objects())) {
            kinds.push(FaultKind::Failover);
        }
        if !is_at_rest && self.may_take_step_early() {
            kinds.push(FaultKind::EarlyStep);
        }

        let is_hosts_turn = matches!(work, Some(Work::Send | Work::Decide));
        if is_hosts_turn && backend.simulation.are_controllers_due() {
            kinds.push(FaultKind::ControllersFirst);
        }
        match work {
            Some(Work::Controllers) if due > 0 => kinds.push(FaultKind::HostFirst),
            Some(Work::Decide) if due > 1 => kinds.push(FaultKind::OtherOrder),
            Some(Work::Send) if due > 0 => kinds.push(FaultKind::OtherOrder),
            _ => {}
        }
        kinds
    }

    fn may_take_step_early(&self) -> bool {
        let Some(step) = self.next_step() else {
            return false;
        };
        let is_edit = matches!(
            step.kind,
            StepKind::Apply(_)
                | StepKind::Patch(..)
                | StepKind::Delete(_)
                | StepKind::Set(_)
                | StepKind::Swap(_)
                | StepKind::Add(_)
                | StepKind::Remove(_)
                | StepKind::Observe(_)
        );
        is_edit && !step.wait_for_quiet && self.state.advance_to.is_none()
    }

    /// The kinds that the next move changes, if it is the controllers' or a step. A cache can fall
    /// behind only by a change that the host does not make itself.
    fn kinds_that_others_change_next(
        &self,
        work: Option<Work>,
        is_at_rest: bool,
    ) -> BTreeSet<Kind> {
        let changes = if work == Some(Work::Controllers) {
            let mut copy = self.backend.simulation.clone();
            copy.step_controllers();
            copy.take_changes()
        } else if is_at_rest && let Some(step) = self.next_step() {
            let mut copy = self.backend.simulation.clone();
            let requests = self.script.requests(&step.kind, self.backend.objects());
            for request in requests.unwrap_or_default() {
                let _ = copy.request(&request);
            }
            copy.take_changes()
        } else {
            Vec::new()
        };
        changes.into_iter().map(|change| change.key.kind).collect()
    }

    /// Injects one of [`Self::possible_faults`], which counts as a move.
    pub(crate) fn inject(&mut self, fault: &Fault) -> Result<(), Violation> {
        let work = self.backend.next_work();
        let just_decided = self.just_decided.take();
        let interrupted = self.backend.simulation.next_request().map(describe_request);
        self.begin_fault(|| match interrupted {
            Some(request) => format!("{fault}, as the host is about to {request}"),
            None => fault.to_string(),
        });

        match fault.kind {
            FaultKind::Crash
            | FaultKind::OutsideEdit
            | FaultKind::Recreate
            | FaultKind::JobCleanUp => {
                self.inject_portable(fault)?;
            }
            FaultKind::LostReply => self.backend.simulation.send(Delivery::ReplyLost),
            FaultKind::FailedWrite => self.backend.simulation.send(Delivery::Lost),
            FaultKind::StaleCache => {
                self.state.ledger.note_gap(self.script);
                for kind in self.caches_struck_by(fault) {
                    self.backend.simulation.lag(kind);
                }
                if work == Some(Work::Controllers) {
                    self.backend.step_controllers();
                } else {
                    self.take_step()?;
                }
            }
            FaultKind::Failover => self.fail_over(fault),
            FaultKind::EarlyStep => self.take_step_early(just_decided)?,
            FaultKind::ControllersFirst => self.backend.step_controllers(),
            FaultKind::HostFirst => self.decide_out_of_turn()?,
            FaultKind::OtherOrder if work == Some(Work::Send) => self.decide_out_of_turn()?,
            FaultKind::OtherOrder => {
                self.backend.simulation.defer();
            }
        }
        self.end_move()
    }

    /// A step that comes between a decision and its first request races with that plan.
    fn take_step_early(&mut self, just_decided: Option<Arc<Decision>>) -> Result<(), Violation> {
        let before = self.backend.objects().clone();
        self.take_step()?;
        if let Some(decision) = just_decided
            && self.script.scenario.asks(Oracle::Guarded)
        {
            self.state.ledger.overtaken = Overtaken::of(&decision, &before, self.backend.objects());
        }
        Ok(())
    }

    /// A fault without a target strikes every cache.
    fn caches_struck_by(&self, fault: &Fault) -> Vec<Kind> {
        let mut kinds = Vec::new();
        for kind in self.backend.simulation.watched() {
            if fault
                .target
                .as_ref()
                .is_none_or(|target| *target == cache_name(kind))
            {
                kinds.push(kind.clone());
            }
        }
        kinds
    }

    /// With a target, the new host has missed that kind's last change. Without, all since the last step.
    fn fail_over(&mut self, fault: &Fault) {
        self.state.ledger.note_gap(self.script);
        let mut stale: BTreeMap<Kind, Snapshot> = BTreeMap::new();
        for kind in self.caches_struck_by(fault) {
            let earlier = match self.backend.last_changes.get(&kind) {
                Some(change) if fault.target.is_some() => &change.before,
                _ => &self.backend.before_step,
            };
            stale.insert(kind, earlier.clone());
        }

        let modules = self.script.modules(self.state.steps_done);
        self.backend.simulation.restart_from(modules, &stale);
    }

    fn decide_out_of_turn(&mut self) -> Result<(), Violation> {
        match self.backend.decide() {
            Some(decision) => self.check_decision(decision),
            None => Ok(()),
        }
    }
}

fn on_cache(kind: FaultKind, cached: &Kind) -> Fault {
    let target = Some(cache_name(cached));
    Fault { kind, target }
}

/// How a fault's `target` names the cache of a kind: `KIND`, or `KIND@CLUSTER`.
fn cache_name(kind: &Kind) -> String {
    if kind.cluster.is_empty() {
        kind.name.to_string()
    } else {
        format!("{}@{}", kind.name, kind.cluster)
    }
}

fn describe_request(request: &Request) -> String {
    let verb = request.verb.name();
    if request.status {
        format!("{verb} status of {}", request.target)
    } else {
        format!("{verb} {}", request.target)
    }
}
