//! Keeps what a module has spent on deletes in its status, and takes a person's release.

use jiff::Timestamp;
use trimtab_api::{DeletesStatus, RELEASE_DELETES, ReplicaStatus, Status};
use trimtab_engine::{Engine, Spending};

use crate::first_decisions;
use crate::module_state::ModuleState;
use crate::runnable::Runnable;

/// A status lists at most this many waiting deletes.
pub const MAX_LISTED: usize = 100;

/// Starts a new ledger, unless `new` has the spec of `old`, or both have a budget.
pub fn swap(engine: &mut Engine, old: Option<&Runnable>, new: &Runnable) {
    let name = &new.module.name;
    match old {
        Some(old) if digest(old) != digest(new) => engine.budgets_mut().forget_spending(name),
        // A given module has no status to tell a new spec by, or to release on. A restart is its release.
        None if new.spec.is_null() && digest(new).is_some() => {
            engine.budgets_mut().set_spec_decided(name, true)
        }
        _ => {}
    }
}

fn digest(runnable: &Runnable) -> Option<&str> {
    Some(&runnable.module.spec_version.as_ref()?.digest)
}

/// Whether the `deletes` in `status` are those of `running`, and not of a spec before or after it.
pub fn are_recorded_for(running: &Runnable, status: &Status) -> bool {
    let record = status.first_decisions.as_ref();
    digest(running) == record.map(|record| record.spec.as_str())
}

/// Tells the engine what a ReconcileModule records, and what a person has released on it.
pub fn adopt(engine: &mut Engine, state: &ModuleState, has_shard: bool) {
    let (Some(resource), Some(running)) = (state.resource(), &state.running) else {
        return;
    };
    let name = &running.module.name;
    if running.module.delete_budget.is_none() && digest(running).is_none() {
        return engine.budgets_mut().forget_spending(name);
    }
    let status = Status::of(&resource.value());
    if let Some(is_decided) = first_decisions::is_decided(running, &status) {
        engine.budgets_mut().set_spec_decided(name, is_decided);
    }

    let time = |text: &Option<String>| text.as_ref()?.parse::<Timestamp>().ok();
    let released = time(&resource.annotation(RELEASE_DELETES));

    let mut is_outstanding = false;
    if let Some(deletes) = &status.deletes
        && are_recorded_for(running, &status)
    {
        let recorded = Spending {
            period_start: time(&deletes.period_start),
            spent: deletes.spent,
            exceeded_at: time(&deletes.exceeded_at),
        };
        is_outstanding = recorded.exceeded_at == released;
        engine.budgets_mut().adopt_spending(name, recorded);
    }
    // A release is spent once, so it waits for a replica that knows what it frees.
    let is_ready = has_shard && engine.knows_waiting_deletes(name);
    if let Some(exceeded_at) = released.filter(|_| is_ready || !is_outstanding) {
        engine.release_deletes(name, exceeded_at, Timestamp::now());
    }
}

/// The record of `spending`, with the deletes that wait in any replica.
pub fn status(spending: Spending, replicas: &[ReplicaStatus]) -> DeletesStatus {
    let waiting = replicas.iter().flat_map(|replica| &replica.waiting_deletes);
    DeletesStatus {
        period_start: spending.period_start.map(|time| time.to_string()),
        spent: spending.spent,
        exceeded_at: spending.exceeded_at.map(|time| time.to_string()),
        waiting: waiting.take(MAX_LISTED).cloned().collect(),
        waiting_count: replicas.iter().map(|replica| replica.waiting_count).sum(),
    }
}
