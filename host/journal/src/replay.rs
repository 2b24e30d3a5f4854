//! Makes a recorded decision again.

use std::sync::Arc;

use serde_json::Value;
use trimtab_engine::{Decision, Input, Job, Module, Query, Reads, Secrets, Standing};
use trimtab_model::schema::Catalog;
use trimtab_model::schema::openapi::{self, Table};
use trimtab_model::{Key, Object};

use crate::entry::{Entry, Failure};
use crate::plan::Plan;
use crate::record::Record;
use crate::words;

/// How a replay compares with the record.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The plan has the same bytes.
    Same,
    /// The plan differs, although the record held all that the module read.
    Different,
    /// The plan differs, and the module read this Secret, whose values the journal does not hold.
    NeedsSecret(String),
    /// The plan differs, and the module read this, which the recorded decision did not.
    Unrecorded(String),
}

/// A decision that was made again.
pub struct Replay {
    /// The new decision, in which Secret values are not masked.
    pub decision: Decision,
    /// Its plan, as a journal would hold it.
    pub plan: Plan,
    /// How that plan compares with the recorded one.
    pub verdict: Verdict,
}

impl Entry {
    /// What is known of the kinds that it used. Custom kinds have lost their schemas.
    pub fn catalog(&self) -> Catalog {
        let mut catalog = Catalog::default();
        for facts in &self.kinds {
            let entry = openapi::Entry {
                plural: facts.plural.clone(),
                namespaced: facts.namespaced,
                status: facts.status,
                root: String::new(),
            };
            catalog.add_served(&facts.kind.key().kind, entry, &Table::default());
        }
        catalog
    }

    /// What it read, as the engine holds that. Lists are empty: their items are among the objects.
    pub fn answers(&self) -> Reads {
        self.reads.restore()
    }

    /// Has `module` decide on what was recorded. None means that it does not reconcile the object.
    pub fn replay(&self, module: Arc<Module>) -> Option<Replay> {
        let recorded = self.answers();
        let object = recorded.objects.get(&self.object.key())?.clone()?;

        // The user's selector is not recorded, only what it meant for this object.
        let mut standing = module.manifest.standing(&object)?;
        let was_unselected = words::parse_standing(&self.standing) == Some(Standing::Unselected);
        if standing == Standing::Active && was_unselected {
            standing = Standing::Unselected;
        }

        let config: Option<Value> = module.config.parse().ok();
        let same_logic =
            *module.digest == self.module.digest && config.as_ref() == Some(&self.module.config);
        let earlier = self.before_restore.clone();
        let mut witnessed = Vec::new();
        for (reference, value) in &self.witnessed {
            witnessed.extend(Object::new(&reference.key().kind.cluster, value.clone()).ok());
        }
        let input = Input {
            witnessed,
            living_modules: Arc::new(self.living_modules.clone()),
            before_restore: earlier
                .and_then(|value| Object::new(&object.key().kind.cluster, value).ok()),
            restored_dependents: self.restored_dependents.clone(),
            module,
            object,
            standing,
            now: self.time,
            failures: self.failures.iter().map(Failure::restore).collect(),
            woken: Vec::new(),
        };
        let decision = Job::replay(input, &recorded, self.catalog(), same_logic).run();

        let plan = Plan::new(&Record::new(&decision, decision.secrets()));
        let verdict = if plan == self.plan {
            Verdict::Same
        } else {
            self.explain_difference(&decision.reads, &recorded, same_logic)
        };
        Some(Replay {
            decision,
            plan,
            verdict,
        })
    }

    fn explain_difference(&self, reads: &Reads, recorded: &Reads, same_logic: bool) -> Verdict {
        let has_masked_config =
            same_logic && self.module.config.to_string().contains(Secrets::MASK);
        let in_config = has_masked_config.then(|| "a Secret in its config".to_owned());
        let secret = self
            .first_redacted(reads)
            .map(|key| key.to_string())
            .or(in_config);
        let unrecorded = first_unrecorded(reads, recorded);
        match (secret, unrecorded) {
            // The same logic reads something new only because a masked value sent it there.
            (Some(key), _) if same_logic => Verdict::NeedsSecret(key),
            (_, Some(what)) => Verdict::Unrecorded(what),
            (Some(key), None) => Verdict::NeedsSecret(key),
            (None, None) => Verdict::Different,
        }
    }

    /// The first object among `reads` in which the journal has masked something.
    fn first_redacted(&self, reads: &Reads) -> Option<Key> {
        let mut redacted = self.reads.redacted.iter().map(|reference| reference.key());
        redacted.find(|key| reads.answers().any(|object| object.key() == key))
    }
}

/// Describes the first thing that a replay read, and of which the record cannot say how it was.
fn first_unrecorded(reads: &Reads, recorded: &Reads) -> Option<String> {
    // An unfiltered list answers for everything in its namespace, also for what it did not find.
    let is_unfiltered = |query: &&Query| query.selector.is_empty() && query.owner.is_none();
    let unfiltered: Vec<_> = recorded.lists.keys().filter(is_unfiltered).collect();
    let is_covered = |key: &Key| unfiltered.iter().any(|query| query.covers(key));

    for key in reads.objects.keys() {
        if !recorded.objects.contains_key(key) && !is_covered(key) {
            return Some(key.to_string());
        }
    }
    for query in reads.lists.keys() {
        let collection = query.kind.key(&query.namespace, "");
        if !recorded.lists.contains_key(query) && !is_covered(&collection) {
            return Some(format!("a list of {}", query.kind));
        }
    }
    for check in reads.probes.keys() {
        let is_recorded = recorded
            .probes
            .keys()
            .any(|old| old.address == check.address);
        if !is_recorded {
            return Some(format!("a probe of {}", check.address));
        }
    }
    None
}
