//! Keeps in a module's status whether its spec is still new, so that neither a restart nor another replica
//! frees the deletes that wait, and a restart alone holds none back.

use std::collections::BTreeSet;

use jiff::Timestamp;
use trimtab_api::{FirstDecisionsStatus, Mode, Status};
use trimtab_engine::{FirstDecisions, SpecVersion};
use trimtab_loader::Loaded;

use crate::runnable::Runnable;

/// The version of the spec of `loaded`, if its first decisions have a limit.
pub fn version_of(
    loaded: &Loaded,
    status: &Status,
    running: Option<&Runnable>,
) -> Option<SpecVersion> {
    let spec = loaded.spec();
    if spec.delete_budget.is_some() || spec.mode == Mode::Shadow {
        return None;
    }
    let record = status.first_decisions.as_ref();
    let recorded = record.and_then(|record| record.marked_since.as_ref()?.parse().ok());
    let known = running.and_then(|own| own.module.spec_version.as_ref()?.marked_since);
    // It is compared with creation timestamps, which have whole seconds.
    let now = Timestamp::from_second(Timestamp::now().as_second()).ok();
    Some(SpecVersion {
        digest: loaded.spec_digest().into(),
        marked_since: recorded.or(known).or(now),
    })
}

/// Whether each object has had its first decision under the spec of `running`, if `status` tells.
pub fn is_decided(running: &Runnable, status: &Status) -> Option<bool> {
    let digest = &running.module.spec_version.as_ref()?.digest;
    match &status.first_decisions {
        Some(record) => (*record.spec == **digest).then_some(record.open_shards.is_empty()),
        // A host before 0.3.0 kept no record of the spec that it ran.
        None => (status.running_spec == running.spec).then_some(true),
    }
}

/// The record that follows `old`, once a replica with the shards `own` of `total` has come as far as `state`.
///
/// It goes by shards, since a replica that holds none has decided all its objects too.
pub fn next(
    old: Option<&FirstDecisionsStatus>,
    version: &SpecVersion,
    state: FirstDecisions,
    (own, total): (BTreeSet<usize>, usize),
) -> FirstDecisionsStatus {
    let mut open_shards: BTreeSet<usize> = match (old, state) {
        // The host may have had more shards before.
        (Some(old), _) if *old.spec == *version.digest => {
            old.open_shards.iter().map(|shard| shard % total).collect()
        }
        // Another replica has gone on to a newer spec.
        (Some(old), FirstDecisions::Over) => return old.clone(),
        (None, FirstDecisions::Over) => BTreeSet::new(),
        _ => (0..total).collect(),
    };
    match state {
        FirstDecisions::Holding => open_shards.extend(own),
        FirstDecisions::Made => open_shards.retain(|shard| !own.contains(shard)),
        FirstDecisions::UnderWay | FirstDecisions::Over => {}
    }

    let recorded = old.and_then(|old| old.marked_since.clone());
    FirstDecisionsStatus {
        spec: version.digest.to_string(),
        open_shards,
        marked_since: recorded.or(version.marked_since.map(|time| time.to_string())),
    }
}

#[cfg(test)]
mod tests {
    use FirstDecisions::{Holding, Made, Over, UnderWay};

    use super::*;

    /// The record after each report: of a spec's digest, a state, and the shards that the replica holds of two.
    fn after(reports: &[(&str, FirstDecisions, &[usize])]) -> (String, Vec<usize>) {
        let mut record = None;
        for (digest, state, own) in reports {
            let version = SpecVersion {
                digest: (*digest).into(),
                marked_since: None,
            };
            let shards = (own.iter().copied().collect(), 2);
            record = Some(next(record.as_ref(), &version, *state, shards));
        }
        let record = record.unwrap();
        (record.spec, Vec::from_iter(record.open_shards))
    }

    #[test]
    fn a_spec_is_new_until_the_holder_of_each_shard_has_decided_it() {
        assert_eq!(after(&[("a", Made, &[])]).1, [0, 1]);
        assert_eq!(after(&[("a", Made, &[0]), ("a", Holding, &[1])]).1, [1]);
        assert_eq!(after(&[("a", Made, &[0]), ("a", UnderWay, &[1])]).1, [1]);
        assert!(after(&[("a", Made, &[0]), ("a", Made, &[1])]).1.is_empty());
    }

    #[test]
    fn a_delete_that_waits_later_opens_its_shard_again() {
        assert_eq!(after(&[("a", Made, &[0, 1]), ("a", Holding, &[0])]).1, [0]);
    }

    #[test]
    fn a_replica_with_the_old_spec_leaves_the_record_of_the_new() {
        let reports = [
            ("a", Made, &[0, 1][..]),
            ("b", Made, &[0]),
            ("a", Over, &[1]),
        ];
        assert_eq!(after(&reports), ("b".into(), vec![1]));
    }
}
