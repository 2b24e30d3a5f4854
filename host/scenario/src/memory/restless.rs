//! Says who keeps a cluster from settling, and over which field.

use std::collections::{BTreeMap, BTreeSet};

use trimtab_memory::{Change, Delivery, Simulation};
use trimtab_model::Object;

use crate::leaves;
use crate::violation::Violation;

/// Enough for each side of a fight to write a few times.
const ROUNDS: usize = 12;
const MAX_LINES: usize = 6;

/// Watches a copy of `simulation` for a while.
pub(super) fn explain(mut simulation: Simulation) -> Violation {
    while simulation.next_request().is_some() {
        simulation.send(Delivery::Normal);
    }
    for _ in 0..ROUNDS {
        simulation.round();
    }

    // By what is changed, the modules that change it.
    let mut writers = BTreeMap::<String, BTreeSet<String>>::new();
    for change in simulation.take_changes() {
        let Some(decision) = change.by.as_ref().filter(|_| !change.is_event()) else {
            continue;
        };
        for subject in subjects(&change) {
            let module = decision.input.module.name.to_string();
            writers.entry(subject).or_default().insert(module);
        }
    }

    let is_fight = writers.values().any(|modules| modules.len() > 1);
    writers.retain(|_, modules| modules.len() > 1 || !is_fight);
    let details = writers
        .into_iter()
        .take(MAX_LINES)
        .map(|(subject, modules)| {
            let modules = Vec::from_iter(modules).join(" and ");
            let verb = if is_fight { "keep" } else { "keeps" };
            format!("{modules} {verb} {subject}")
        });
    if is_fight {
        return Violation::new("two modules fight", details);
    }
    Violation::does_not_settle(details)
}

fn subjects(change: &Change) -> Vec<String> {
    let key = &change.key;
    let (Some(before), Some(after)) = (&change.before, &change.after) else {
        return vec![format!("creating or deleting {key}")];
    };
    let [before, after] = [before, after].map(|object: &Object| leaves::of(&object.value()));
    let mut paths = Vec::from_iter(leaves::differences(&before, &after).map(|(path, ..)| path));
    if !paths.iter().all(|path| leaves::is_routine(path)) {
        paths.retain(|path| !leaves::is_routine(path));
    }
    let subjects = paths.into_iter();
    subjects
        .map(|path| format!("changing {path} of {key}"))
        .collect()
}
