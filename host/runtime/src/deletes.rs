//! Keeps what a module has spent of its delete budget in its status, and takes a person's release.

use jiff::Timestamp;
use trimtab_api::{DeletesStatus, RELEASE_DELETES, ReplicaStatus, Status};
use trimtab_engine::{Engine, Spending};
use trimtab_model::Object;

/// A status lists at most this many waiting deletes.
pub const MAX_LISTED: usize = 100;

/// Tells the engine what a ReconcileModule records, and what a person has released on it.
pub fn adopt(engine: &mut Engine, resource: &Object, status: &Status) {
    let name = &resource.key().name;
    let time = |text: &Option<String>| text.as_ref()?.parse::<Timestamp>().ok();
    let released = time(&resource.annotation(RELEASE_DELETES));

    if let Some(deletes) = &status.deletes {
        let recorded = Spending {
            period_start: time(&deletes.period_start),
            spent: deletes.spent,
            exceeded_at: time(&deletes.exceeded_at),
        };
        // The status tells of a release only after its next write.
        if released.is_none() || recorded.exceeded_at != released {
            engine.adopt_spending(name, recorded);
        }
    }
    if let Some(exceeded_at) = released {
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
