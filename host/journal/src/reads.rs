//! What a decision read, as it is recorded and as a replay gets it back.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};
use trimtab_engine::{self as engine, Check, Observation, Query, Secrets};
use trimtab_model::{Key, Object};

use crate::record::Record;
use crate::reference::Reference;

/// What a decision read.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Reads {
    /// As text, since most records are never read, and parsing was most of the cost of making one.
    objects: Vec<(Reference, Box<RawValue>)>,
    /// The lists. Their items are among the objects.
    pub lists: Vec<List>,
    /// The probes' results by target.
    pub probes: BTreeMap<String, Probed>,
    pub(crate) changes: Vec<(Reference, Vec<String>)>,
    /// The objects in which Secret values were masked.
    pub redacted: Vec<Reference>,
}

/// One call of `list`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct List {
    /// The kind and the namespace.
    pub of: Reference,
    /// The label selector, as kubectl spells it. Empty is every object.
    pub selector: String,
    /// The uid of the owner whose dependents were asked for.
    pub owner: Option<String>,
    /// How many objects it gave.
    pub found: usize,
}

/// A probe's result.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Probed {
    /// No result yet.
    Pending,
    /// The host did not probe.
    Unavailable,
    /// The connection opened.
    Connected,
    /// The status, the body in base64, and whether there was more.
    Replied(u16, String, bool),
    /// Why the target was not reached, without Secret values.
    Failed(String),
}

/// What was found at each key. An object that was read in several ways is recorded once.
pub(crate) fn by_key(reads: &engine::Reads) -> BTreeMap<&Key, Option<&Object>> {
    let mut by_key = BTreeMap::new();
    for (key, object) in &reads.objects {
        by_key.insert(key, object.as_ref());
    }
    for object in reads.lists.values().flatten() {
        by_key.insert(object.key(), Some(object));
    }
    by_key
}

impl Reads {
    /// Gives each key its object. They come in the order of [`by_key`].
    pub(crate) fn set_objects<'a>(
        &mut self,
        objects: impl Iterator<Item = Option<&'a Object>>,
        secrets: &Secrets,
    ) {
        for ((reference, text), object) in self.objects.iter_mut().zip(objects) {
            let Some(object) = object else { continue };
            let kind = &object.key().kind;
            if secrets.leaves_alone(kind) {
                *text = RawValue::from_string(object.whole_json()).expect("an object is JSON");
                continue;
            }
            let whole = object.whole();
            let shown = secrets.redact(kind, "", &whole);
            if shown != whole {
                self.redacted.push(reference.clone());
            }
            *text = to_raw_value(&shown).expect("a value is JSON");
        }
    }

    /// Each object reads as missing until [`Self::set_objects`].
    pub(crate) fn without_content(record: &Record<'_>) -> Self {
        let reads = &record.decision.reads;
        let mut objects = Vec::new();
        for key in by_key(reads).into_keys() {
            objects.push((key.into(), RawValue::NULL.to_owned()));
        }

        let mut lists = Vec::new();
        for (query, found) in &reads.lists {
            lists.push(List::new(query, found.len(), record));
        }

        let mut probes = BTreeMap::new();
        for (check, observation) in &reads.probes {
            let target = record.text(&check.address.to_string());
            probes.insert(target, Probed::new(observation, record));
        }

        let mut changes = Vec::new();
        for (key, pointers) in &reads.changes {
            let pointers = pointers.iter().map(|pointer| record.text(pointer));
            changes.push((key.into(), pointers.collect()));
        }

        Self {
            objects,
            lists,
            probes,
            changes,
            redacted: Vec::new(),
        }
    }

    /// The objects, whole. One that was missing is null.
    pub fn objects(&self) -> impl ExactSizeIterator<Item = (&Reference, Value)> {
        let texts = self.objects.iter();
        texts.map(|(reference, text)| (reference, text.get().parse().unwrap_or_default()))
    }

    /// The lists come back empty, and their items as objects. A probe that cannot be read, as when
    /// its target was masked, is left out.
    pub(crate) fn restore(&self) -> engine::Reads {
        let mut reads = engine::Reads::default();
        for (reference, value) in self.objects() {
            let key = reference.key();
            let object = Object::new(&key.kind.cluster, value).ok();
            reads.objects.insert(key, object);
        }

        for list in &self.lists {
            reads.lists.insert(list.query(), Vec::new());
        }

        for (target, probed) in &self.probes {
            if let Ok(address) = target.parse()
                && let Some(observation) = probed.observation()
            {
                // A replay finds a result by its address alone.
                let check = Check {
                    address,
                    ca: None,
                    interval: Duration::ZERO,
                    timeout: Duration::ZERO,
                };
                reads.probes.insert(check, observation);
            }
        }

        for (target, pointers) in &self.changes {
            reads.changes.push((target.key(), pointers.clone()));
        }
        reads
    }
}

impl List {
    fn new(query: &Query, found: usize, record: &Record<'_>) -> Self {
        Self {
            of: Reference::from(&query.kind.key(&query.namespace, "")),
            selector: record.text(&query.selector.to_string()),
            owner: query.owner.as_deref().map(String::from),
            found,
        }
    }

    fn query(&self) -> Query {
        let key = self.of.key();
        Query {
            kind: key.kind,
            namespace: key.namespace,
            selector: self.selector.parse().unwrap_or_default(),
            owner: self.owner.as_deref().map(Arc::from),
        }
    }
}

impl Probed {
    fn new(observation: &Observation, record: &Record<'_>) -> Self {
        match observation {
            Observation::Pending => Self::Pending,
            Observation::Unavailable => Self::Unavailable,
            Observation::Connected => Self::Connected,
            Observation::Replied {
                status,
                body,
                truncated,
            } => {
                let mut masked = Vec::new();
                for chunk in body.utf8_chunks() {
                    masked.extend(record.text(chunk.valid()).bytes());
                    masked.extend(chunk.invalid());
                }
                Self::Replied(*status, BASE64_STANDARD.encode(masked), *truncated)
            }
            Observation::Failed(cause) => Self::Failed(record.text(cause)),
        }
    }

    fn observation(&self) -> Option<Observation> {
        let observation = match self {
            Self::Pending => Observation::Pending,
            Self::Unavailable => Observation::Unavailable,
            Self::Connected => Observation::Connected,
            Self::Replied(status, body, truncated) => Observation::Replied {
                status: *status,
                body: BASE64_STANDARD.decode(body).ok()?.into(),
                truncated: *truncated,
            },
            Self::Failed(cause) => Observation::Failed(cause.clone()),
        };
        Some(observation)
    }
}
