//! The faults that can strike a run where it stands, and what each does.

use std::collections::{BTreeMap, BTreeSet};

use trimtab_engine::Snapshot;
use trimtab_memory::Delivery;
use trimtab_model::{Kind, Request, Verb};

use super::{Entry, Move, Run};
use crate::fault::Fault;
use crate::format::FaultKind;
use crate::step::StepKind;
use crate::violation::Violation;

fn describe(request: &Request) -> String {
    format!(
        ", as the host is about to {} {}{}",
        request.verb.name(),
        if request.status { "status of " } else { "" },
        request.target
    )
}

fn label(kind: &Kind) -> String {
    if kind.cluster.is_empty() {
        kind.name.to_string()
    } else {
        format!("{}@{}", kind.name, kind.cluster)
    }
}

impl Run<'_> {
    /// Every fault that would make a difference now.
    pub(crate) fn faults(&mut self) -> Vec<Fault> {
        let (next, due) = (self.next_move(), self.simulation.due());
        let (request, step) = (
            self.simulation.next_request(),
            self.script.scenario.steps.get(self.done),
        );
        let is_edit = |act: &StepKind| {
            matches!(
                act,
                StepKind::Apply(_)
                    | StepKind::Patch(..)
                    | StepKind::Delete(_)
                    | StepKind::Set(_)
                    | StepKind::Swap(_)
                    | StepKind::Observe(_)
            )
        };
        let possible = [
            (FaultKind::Crash, true),
            (
                FaultKind::LostReply,
                request.is_some_and(|request| request.verb != Verb::Get),
            ),
            (FaultKind::FailedWrite, request.is_some()),
            (
                FaultKind::Failover,
                self.watched(&self.before_step)
                    .ne(self.watched(self.objects())),
            ),
            (
                FaultKind::EarlyStep,
                next != Move::Rest
                    && self.until.is_none()
                    && step.is_some_and(|step| !step.wait_for_quiet && is_edit(&step.kind)),
            ),
            (
                FaultKind::ControllersFirst,
                matches!(next, Move::Send | Move::Decide) && self.simulation.are_controllers_due(),
            ),
            (FaultKind::HostFirst, next == Move::Controllers && due > 0),
            (
                FaultKind::OtherOrder,
                (next == Move::Decide && due > 1) || (next == Move::Send && due > 0),
            ),
        ];
        let mut faults: Vec<_> = possible
            .into_iter()
            .filter(|(_, can)| *can)
            .map(|(kind, _)| Fault { kind, target: None })
            .collect();

        let (watched, on) = (self.simulation.watched(), |kind, target: &Kind| Fault {
            kind,
            target: Some(label(target)),
        });
        faults.extend(
            self.earlier
                .keys()
                .filter(|kind| watched.contains(kind))
                .map(|kind| on(FaultKind::Failover, kind)),
        );
        // A cache can fall behind only by a change that the host does not make itself.
        if next == Move::Controllers || (next == Move::Rest && step.is_some()) {
            let mut ahead = self.simulation.clone();
            match step.filter(|_| next == Move::Rest) {
                Some(step) => self
                    .script
                    .requests(&step.kind, self.objects())
                    .iter()
                    .flatten()
                    .for_each(|request| drop(ahead.request(request))),
                None => drop(ahead.step_controllers()),
            }
            let changed = BTreeSet::from_iter(
                ahead
                    .take_changes()
                    .into_iter()
                    .map(|change| change.key.kind),
            );
            let fresh = changed
                .iter()
                .filter(|kind| watched.contains(kind) && !self.simulation.lagging().contains(kind));
            faults.extend(fresh.map(|kind| on(FaultKind::StaleCache, kind)));
        }
        let outsiders = self
            .intents
            .outside_faults(self.objects(), &self.script.modules(self.done))
            .into_iter();
        faults.extend(
            outsiders
                .map(|(fault, _)| fault)
                .filter(|fault| fault.kind != FaultKind::Recreate || self.returning.is_none()),
        );
        faults.retain(|fault| !self.script.scenario.file.skip_faults.contains(&fault.kind));
        faults
    }

    /// Carries out one of [`Self::faults`].
    pub(crate) fn inject(&mut self, fault: &Fault) -> Result<(), Violation> {
        let (next, modules) = (self.next_move(), self.script.modules(self.done));
        let request = self
            .simulation
            .next_request()
            .map(describe)
            .unwrap_or_default();
        let target = fault.target.as_deref().unwrap_or_default();
        let struck = |kind: &&Kind| fault.target.is_none() || label(kind) == target;
        let kinds: Vec<_> = self
            .simulation
            .watched()
            .into_iter()
            .filter(struck)
            .cloned()
            .collect();
        self.tell(|| Entry::Fault(format!("{fault}{request}")));
        self.reports = None;
        self.be_patient();
        match fault.kind {
            FaultKind::Crash => self.simulation.restart(modules),
            FaultKind::LostReply => self.simulation.send(Delivery::ReplyLost),
            FaultKind::FailedWrite => self.simulation.send(Delivery::Lost),
            FaultKind::StaleCache => {
                kinds.into_iter().for_each(|kind| self.simulation.lag(kind));
                if next == Move::Rest {
                    self.take_step()?
                } else {
                    self.step_controllers()
                }
            }
            FaultKind::Failover => {
                let past = |kind: &Kind| {
                    self.earlier
                        .get(kind)
                        .filter(|_| !target.is_empty())
                        .map_or(&self.before_step, |(old, _)| old)
                        .clone()
                };
                let stale: BTreeMap<Kind, Snapshot> = kinds
                    .iter()
                    .map(|kind| (kind.clone(), past(kind)))
                    .collect();
                self.simulation.restart_from(modules, &stale);
            }
            FaultKind::EarlyStep => self.take_step()?,
            FaultKind::OutsideEdit | FaultKind::Recreate | FaultKind::JobCleanUp => {
                for (_, request) in self
                    .intents
                    .outside_faults(self.objects(), &modules)
                    .iter()
                    .filter(|(own, _)| own == fault)
                {
                    // An edit that the server refuses is no fault.
                    let _ = self.simulation.request(request);
                    self.returning = (fault.kind == FaultKind::Recreate)
                        .then(|| request.target.clone())
                        .or(self.returning.take());
                }
            }
            FaultKind::ControllersFirst => self.step_controllers(),
            FaultKind::HostFirst => self.decide()?,
            FaultKind::OtherOrder if next == Move::Send => self.decide()?,
            FaultKind::OtherOrder => drop(self.simulation.defer()),
        }
        self.observe()
    }
}
