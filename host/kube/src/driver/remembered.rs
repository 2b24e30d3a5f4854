//! Counts what a team's engine remembers of each object's last decision, against the team's quota.
//!
//! A decision's limits bound one decision. Without this, nothing would bound their sum.

use std::collections::BTreeMap;
use std::sync::Arc;

use trimtab_engine::{Decision, Engine, Operation};
use trimtab_model::{Key, Refusal};

use crate::Quota;
use crate::quota::Meter;

/// About what a read, an action or a violation takes beside its text.
const ENTRY_BYTES: usize = 256;

pub(super) struct Remembered {
    quota: Quota,
    /// By module.
    meters: BTreeMap<Arc<str>, Meter>,
}

impl Remembered {
    pub fn new(quota: Quota) -> Self {
        Self {
            quota,
            meters: BTreeMap::new(),
        }
    }

    pub fn count(&mut self, decision: &Decision) -> Result<(), Refusal> {
        let meter = self.meters.entry(decision.input.module.name.clone());
        let meter = meter.or_insert_with(|| Meter::new(&self.quota));
        meter.add(decision.input.object.key(), bytes_of(decision))
    }

    pub fn forget_object(&mut self, key: &Key) {
        self.meters.values_mut().for_each(|own| own.remove(key));
    }

    /// Forgets the modules that `engine` no longer runs.
    pub fn follow(&mut self, engine: &Engine) {
        self.meters.retain(|name, _| engine.module(name).is_some());
    }
}

fn bytes_of(decision: &Decision) -> usize {
    let reads = &decision.reads;
    let mut texts = Vec::from_iter(reads.objects.keys().map(|key| key.name.len()));
    for query in reads.lists.keys() {
        let owner = query.owner.as_deref().unwrap_or_default();
        texts.push(query.selector.to_string().len() + owner.len());
    }
    for step in decision.steps() {
        texts.push(match &step.action.operation {
            Operation::Event(event) => event.reason.len() + event.message.len(),
            _ => 0,
        });
    }
    let violations = match &decision.result {
        Ok(planned) => &planned.violations,
        Err(fault) => {
            texts.push(fault.message.len());
            &fault.violations
        }
    };
    texts.extend(
        violations
            .iter()
            .map(|own| own.rule.len() + own.message.len()),
    );
    texts.iter().map(|length| ENTRY_BYTES + length).sum()
}
