//! One decision: the module's call, then the check and the preview of its plan.
//!
//! A [`Job`] needs nothing from the engine, so a driver may run it on any thread.

mod bind;
mod children;
mod forecast;
mod module;
pub(crate) mod random;
mod refusal;
mod validate;
mod view;

use std::sync::Arc;
use std::time::Duration;

pub(crate) use bind::bound;
pub use forecast::Forecast;
pub(crate) use forecast::{WriteHistory, WriteRecord, foresee, relevant_parts, request};
pub use module::{Fault, Input, Level, Limits, LogLine, Logic, Module, Wake};
use trimtab_model::schema::Catalog;
use trimtab_model::{Object, Request, Verb};
pub use view::{Reads, View};

use crate::probe::ProbeResults;
use crate::{Action, Event, Operation, Plan, Secrets, Snapshot, WorkId};

/// A decision that is ready to be made.
pub struct Job {
    pub(crate) id: WorkId,
    pub(crate) input: Input,
    pub(crate) view: View,
    /// The Events of this object's previous plan.
    pub(crate) previous_events: Vec<Event>,
}

/// A decision that was made.
pub struct Decision {
    pub(crate) id: WorkId,
    /// What the module was given.
    pub input: Input,
    /// Its plan, or why there is none.
    pub result: Result<Planned, Fault>,
    /// What it logged.
    pub logs: Vec<LogLine>,
    /// The fuel that it burnt.
    pub fuel: u64,
    /// The kinds that it worked with.
    pub catalog: Catalog,
    /// Every answer that it got.
    pub reads: Reads,
}

/// A valid plan, with what each action is expected to do.
#[derive(Clone, Debug)]
pub struct Planned {
    /// Why, in one line.
    pub reason: String,
    /// Decide again after this long.
    pub requeue: Option<Duration>,
    /// One for each action.
    pub steps: Vec<Step>,
}

/// An action and its expected effect.
#[derive(Clone, Debug)]
pub struct Step {
    /// The action.
    pub action: Action,
    /// Its target as the module read it.
    pub read: Option<Object>,
    /// A write's verb with the bindings filled in. A value that is not known yet is a symbol.
    pub shown: Option<Verb>,
    /// Whether `shown` holds a symbol.
    pub symbolic: bool,
    /// What it would do.
    pub forecast: Forecast,
    /// Whether the forecast rests on nothing but what was read, and not on an earlier action.
    pub(crate) direct: bool,
}

impl Job {
    /// A decision on what an earlier one read. With `same_logic`, `changes` gets the recorded answers,
    /// which rested on schemas that `catalog` may lack.
    pub fn replay(input: Input, reads: &Reads, catalog: Catalog, same_logic: bool) -> Self {
        let mut snapshot = Snapshot::default();
        reads
            .answers()
            .for_each(|object| drop(snapshot.set(object.key(), Some(object.clone()))));
        let observations = reads
            .probes
            .iter()
            .map(|(check, seen)| (check.address.clone(), seen.clone()));
        let observed = (0, ProbeResults::Given(Arc::new(observations.collect())));
        let mut view = View::new(
            input.module.clone(),
            &input.object,
            snapshot,
            observed,
            catalog,
            WriteHistory::default(),
        );
        view.recorded_changes = if same_logic {
            reads.changes.clone()
        } else {
            Vec::new()
        };
        Self {
            id: WorkId::new(0, input.object.key()),
            input,
            view,
            previous_events: Vec::new(),
        }
    }

    /// What the module is given.
    pub fn input(&self) -> &Input {
        &self.input
    }

    /// Only calls the module, so that a benchmark can tell the sandbox's cost from the engine's.
    pub fn call(self) -> Result<Plan, Fault> {
        self.input.module.logic.reconcile(&self.input, self.view).0
    }

    /// Calls the module, and checks and previews its plan (rule 2).
    pub fn run(self) -> Decision {
        let Self {
            id,
            input,
            mut view,
            previous_events,
        } = self;
        let (result, mut view) = match children::finalize(input.standing, &mut view) {
            Some(result) => (result, view),
            None => input.module.logic.reconcile(&input, view),
        };
        let result = result.and_then(
            |Plan {
                 reason,
                 mut actions,
                 requeue,
             }| {
                let refused = |cause| Fault::new(format!("its plan is refused: {cause}"));
                validate::plan(&mut actions, &mut view).map_err(refused)?;
                let actions = children::expand(actions, &mut view).map_err(refused)?;
                Ok(Planned {
                    reason,
                    requeue,
                    steps: forecast::preview(&actions, &mut view, &previous_events),
                })
            },
        );
        let (fuel, (reads, logs, catalog)) = (view.fuel, view.finish());
        Decision {
            id,
            input,
            result,
            logs,
            fuel,
            catalog,
            reads,
        }
    }
}

impl Decision {
    /// The steps of its plan. A failed decision has none.
    pub fn steps(&self) -> &[Step] {
        self.result.as_ref().map_or(&[], |planned| &planned.steps)
    }

    /// An unguarded dry run of `step`, if it has a body and rests on no earlier action.
    pub(crate) fn dry_run(&self, step: &Step) -> Option<Request> {
        let verb = step
            .shown
            .clone()
            .filter(|verb| step.direct && verb.body().is_some())?;
        let write = request(
            &self.input.module,
            step.action.target.clone(),
            verb,
            step.action.is_status(),
        );
        Some(Request {
            dry_run: true,
            ..write
        })
    }

    /// The values of the Secrets that it read or would write (rule 8).
    pub fn secrets(&self) -> Secrets {
        let mut secrets = Secrets::default();
        for object in self
            .reads
            .answers()
            .filter(|object| Secrets::is_secret(&object.key().kind))
        {
            secrets.learn(&object.value());
        }
        for action in self
            .steps()
            .iter()
            .map(|step| &step.action)
            .filter(|action| Secrets::is_secret(&action.target.kind))
        {
            if let Operation::Write { verb, .. } = &action.operation {
                verb.body().into_iter().for_each(|body| secrets.learn(body));
            }
        }
        secrets
    }
}
