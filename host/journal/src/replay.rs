//! Makes a recorded decision again.

use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use trimtab_engine::{
    Check, Decision, Failure, FailureCause, Input, Job, Module, Observation, Query, Reads, Standing,
};
use trimtab_model::Object;
use trimtab_model::schema::Catalog;
use trimtab_model::schema::openapi::{self, Table};

use crate::entry::{self, Entry, Probed};

/// How a replay compares with the record.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The plan has the same bytes.
    Same,
    /// It has not.
    Different,
    /// It has not, and the module read this Secret, whose values the journal does not hold.
    NeedsSecret(String),
    /// The module read this, and the recorded decision did not.
    Unrecorded(String),
}

/// A decision that was made again.
pub struct Replay {
    /// The new decision.
    pub decision: Decision,
    /// Its plan, as a journal would hold it.
    pub plan: Value,
    /// How that compares.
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

    /// Its answers, as the engine holds them.
    pub fn answers(&self) -> Reads {
        let object = |(reference, value): &(entry::Reference, Value)| {
            let key = reference.key();
            (
                key.clone(),
                Object::new(&key.kind.cluster, value.clone()).ok(),
            )
        };
        let query = |list: &entry::List| {
            let place = list.of.key();
            let (selector, owner) = (
                list.selector.parse().unwrap_or_default(),
                list.owner.as_deref().map(Arc::from),
            );
            (
                Query {
                    selector,
                    owner,
                    ..Query::within(place.kind, &place.namespace)
                },
                Vec::new(),
            )
        };
        let probe = |(target, probed): (&String, &Probed)| {
            let check = Check {
                address: target.parse().ok()?,
                ca: None,
                interval: Duration::ZERO,
                timeout: Duration::ZERO,
            };
            let observation = match probed {
                Probed::Pending => Observation::Pending,
                Probed::Unavailable => Observation::Unavailable,
                Probed::Connected => Observation::Connected,
                Probed::Replied(status, body, truncated) => Observation::Replied {
                    status: *status,
                    body: BASE64_STANDARD.decode(body).ok()?.into(),
                    truncated: *truncated,
                },
                Probed::Failed(cause) => Observation::Failed(cause.clone()),
            };
            Some((check, observation))
        };
        Reads {
            objects: self.reads.objects.iter().map(object).collect(),
            lists: self.reads.lists.iter().map(query).collect(),
            probes: self.reads.probes.iter().filter_map(probe).collect(),
            changes: self
                .reads
                .changes
                .iter()
                .map(|(target, pointers)| (target.key(), pointers.clone()))
                .collect(),
        }
    }

    /// Has `module` decide on what was recorded. None means that it does not reconcile the object.
    pub fn replay(&self, module: Arc<Module>) -> Option<Replay> {
        let recorded = self.answers();
        let object = recorded.objects.get(&self.object.key())?.clone()?;
        let standing = match (module.manifest.standing(&object)?, self.standing.as_str()) {
            // The user's selector is not recorded, only what it meant for this object.
            (Standing::Active, "unselected") => Standing::Unselected,
            (standing, _) => standing,
        };
        let failure = |failure: &entry::Failure| Failure {
            action: failure.action,
            target: failure.target.key(),
            cause: match failure.cause.as_str() {
                "stale" => FailureCause::Stale,
                "conflict" => FailureCause::Conflict,
                "unavailable" => FailureCause::Unavailable,
                _ => FailureCause::Refused,
            },
            message: failure.message.clone(),
            generation: failure.generation,
        };
        let same = *module.digest == self.module.digest
            && module.config.parse().ok().as_ref() == Some(&self.module.config);
        let input = Input {
            module,
            object,
            standing,
            now: self.time,
            failures: self.failures.iter().map(failure).collect(),
            woken: Vec::new(),
        };
        let decision = Job::replay(input, &recorded, self.catalog(), same).run();
        let plan = entry::plan(&decision, &decision.secrets());
        let secret = self
            .reads
            .redacted
            .iter()
            .map(entry::Reference::key)
            .find(|key| decision.reads.answers().any(|object| object.key() == key));
        let verdict = match (unrecorded(&decision.reads, &recorded), secret) {
            _ if plan == self.plan => Verdict::Same,
            (_, Some(key)) if same => Verdict::NeedsSecret(key.to_string()),
            (Some(what), _) => Verdict::Unrecorded(what),
            (None, Some(key)) => Verdict::NeedsSecret(key.to_string()),
            (None, None) => Verdict::Different,
        };
        Some(Replay {
            decision,
            plan,
            verdict,
        })
    }
}

/// Something that a decision read, and of which the record cannot say how it was.
fn unrecorded(reads: &Reads, recorded: &Reads) -> Option<String> {
    let whole = || {
        recorded
            .lists
            .keys()
            .filter(|query| query.selector.is_empty() && query.owner.is_none())
    };
    let mut objects = reads.objects.keys().filter(|key| {
        !recorded.objects.contains_key(key) && !whole().any(|query| query.covers(key))
    });
    let is_known = |query: &Query| {
        recorded.lists.contains_key(query)
            || whole().any(|all| all.covers(&query.kind.key(&query.namespace, "")))
    };
    let mut probes = reads.probes.keys().filter(|check| {
        recorded
            .probes
            .keys()
            .all(|old| old.address != check.address)
    });
    (objects.next().map(ToString::to_string))
        .or_else(|| {
            reads
                .lists
                .keys()
                .find(|query| !is_known(query))
                .map(|query| format!("a list of {}", query.kind))
        })
        .or_else(|| {
            probes
                .next()
                .map(|check| format!("a probe of {}", check.address))
        })
}
