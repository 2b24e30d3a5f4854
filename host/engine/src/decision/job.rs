//! Makes a decision: calls the module, then checks, completes and previews its plan.

use std::collections::BTreeSet;
use std::sync::Arc;

use trimtab_model::schema::Catalog;

use super::gaps::{Coverage, Gaps};
use super::history::WriteHistory;
use super::module::{Fault, Input};
use super::view::{Reads, View};
use super::{Decision, Planned, call, children, finalizer, mutation, own_changes, steps, validate};
use crate::admission::Purpose;
use crate::first_decisions;
use crate::manifest::Standing;
use crate::pause::PAUSED;
use crate::plan::{Event, Plan};
use crate::probe::{Observations, ProbeResults};
use crate::snapshot::Snapshot;
use crate::work_id::WorkId;

/// A decision that is ready to be made. It holds its own snapshot of the cache.
pub struct Job {
    pub(crate) id: WorkId,
    pub(crate) input: Input,
    pub(crate) view: View,
    /// The Events of this object's previous plan.
    pub(crate) previous_events: Vec<Event>,
    /// What the snapshot covers. None is everything.
    pub(crate) coverage: Option<Coverage>,
}

impl Job {
    /// A decision on what an earlier one read. With `same_logic`, `changes` gets the recorded
    /// answers, which rested on schemas that `catalog` may lack.
    pub fn replay(input: Input, reads: &Reads, catalog: Catalog, same_logic: bool) -> Self {
        let mut snapshot = Snapshot::default();
        for object in reads.answers() {
            snapshot.set(object.key(), Some(object.clone()));
        }

        let mut observations = Observations::new();
        for (check, observation) in &reads.probes {
            observations.insert(check.address.clone(), observation.clone());
        }

        // No engine takes this job back, so any index will do for its module.
        let id = WorkId::new(0, input.object.key());
        let mut view = View::new(
            &input,
            id.module,
            snapshot,
            ProbeResults::Given(Arc::new(observations)),
            catalog,
            WriteHistory::default(),
        );
        if same_logic {
            view.recorded_changes = reads.changes.clone();
        }

        Self {
            id,
            input,
            view,
            previous_events: Vec::new(),
            coverage: None,
        }
    }

    /// What the module will be given.
    pub fn input(&self) -> &Input {
        &self.input
    }

    /// Only calls the module, so that a benchmark can tell the sandbox's cost from the engine's.
    pub fn call(self) -> Result<Plan, Fault> {
        let (plan, _) = self.input.module.logic.reconcile(&self.input, self.view);
        plan
    }

    /// Calls the module, and checks and previews its plan (rule 2).
    pub fn run(mut self) -> Decision {
        let coverage = self.coverage.take();
        let mut decision = self.decide();
        first_decisions::warn_of_waiting_deletes(&mut decision);
        decision.gaps = Gaps::of(&decision.reads, &decision.input.object, coverage.as_ref());
        if !decision.gaps.is_empty() {
            decision.logs.clear();
            decision.result = Err(Fault::unread("it read what the cache does not hold".into()));
        }
        decision
    }

    fn decide(mut self) -> Decision {
        let (module, object) = (&self.input.module, &self.input.object);
        match self.view.purpose {
            Purpose::Mutate => return self.change_incoming(),
            Purpose::Judge => return self.judge(),
            Purpose::Reconcile if module.is_paused_for(object) => return self.rest(),
            Purpose::Reconcile if module.manifest.shows_template_of(&object.key().kind) => {
                return self.judge();
            }
            Purpose::Reconcile => {}
        }
        if let Some(planned) = children::mend_marks(&mut self.view) {
            return decision(self.id, self.input, Ok(planned), self.view);
        }
        let (plan, mut view) = match children::finalize(self.input.standing, &mut self.view) {
            Some(hosts_plan) => (hosts_plan, self.view),
            None => call::reconcile(&self.input, self.view),
        };
        let result = match plan {
            Ok(plan) => {
                check_and_preview(plan, self.input.standing, &mut view, &self.previous_events)
            }
            Err(fault) => Err(fault),
        };

        decision(self.id, self.input, result, view)
    }

    /// The decision about a paused object. It has violations and no action, not even the host's own clean-up.
    fn rest(self) -> Decision {
        let mut decision = self.judge();
        if let Ok(planned) = &mut decision.result {
            planned.reason = format!("it is paused by the annotation {PAUSED}");
        }
        decision.is_paused = true;
        decision
    }

    /// A decision with violations and no action.
    fn judge(self) -> Decision {
        let manifest = &self.input.module.manifest;
        let is_judged = manifest.reports_violations && self.input.standing == Standing::Active;
        let (plan, view) = if is_judged {
            call::reconcile(&self.input, self.view)
        } else {
            (Ok(Plan::because("there is nothing to judge")), self.view)
        };
        let result = plan.and_then(|plan| {
            validate::violations(&plan.violations, &view).map_err(refused)?;
            Ok(Planned {
                reason: plan.reason,
                requeue: plan.requeue,
                steps: Vec::new(),
                violations: plan.violations,
                unnamed_children: BTreeSet::new(),
            })
        });
        decision(self.id, self.input, result, view)
    }

    /// A decision with nothing but the changes to an object that is not stored yet.
    fn change_incoming(self) -> Decision {
        let (plan, mut view) = call::reconcile(&self.input, self.view);
        let result = plan.and_then(|plan| {
            let actions = own_changes::actions(plan.actions, &mut view).map_err(refused)?;
            Ok(Planned {
                reason: format!("at admission: {}", plan.reason),
                requeue: None,
                steps: steps::of(actions, &mut view, &[]),
                violations: Vec::new(),
                unnamed_children: BTreeSet::new(),
            })
        });
        decision(self.id, self.input, result, view)
    }
}

fn refused(cause: String) -> Fault {
    Fault::new(format!("its plan is refused: {cause}"))
}

fn decision(id: WorkId, input: Input, mut result: Result<Planned, Fault>, view: View) -> Decision {
    if let Err(fault) = &result
        && let Err(cause) = validate::violations(&fault.violations, &view)
    {
        result = Err(refused(cause));
    }
    Decision {
        id,
        input,
        result,
        is_paused: false,
        logs: view.logs,
        fuel: view.fuel,
        catalog: view.catalog,
        reads: view.reads,
        gaps: Gaps::default(),
        unconfirmed: view.unconfirmed,
    }
}

fn check_and_preview(
    mut plan: Plan,
    standing: Standing,
    view: &mut View,
    previous_events: &[Event],
) -> Result<Planned, Fault> {
    validate::violations(&plan.violations, view).map_err(refused)?;
    let refused = |cause| Fault {
        violations: plan.violations.clone(),
        ..refused(cause)
    };
    validate::plan(&mut plan.actions, view).map_err(refused)?;
    let actions = mutation::expand(plan.actions, standing, view).map_err(refused)?;
    let mut actions = children::expand(actions, view).map_err(refused)?;
    if standing == Standing::Active {
        finalizer::share(&mut actions, view);
    }

    let unnamed = view
        .child_notes
        .is_named
        .iter()
        .filter(|(_, is_named)| !**is_named);
    Ok(Planned {
        unnamed_children: unnamed.map(|(key, _)| key.clone()).collect(),
        reason: plan.reason,
        requeue: plan.requeue,
        violations: plan.violations,
        steps: steps::of(actions, view, previous_events),
    })
}
