//! Keeps Secret values out of what people see (rule 8).
//!
//! [`Decision::secrets`](crate::Decision::secrets) gives the values that a decision knew. Text goes through [`Secrets::scrub`] and
//! JSON through [`Secrets::redact`], both before they are cut or escaped.

mod config;
mod earlier;
mod index;
mod json;
mod spellings;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;
use trimtab_model::{Kind, Object};

use self::index::Index;

const MASK: &str = "<redacted>";

/// Secret values, in the spellings in which a module might repeat them. A clone is cheap.
#[derive(Clone, Debug, Default)]
pub struct Secrets {
    /// A clone that learns more adds an index of its own, and goes on sharing the others.
    indexes: Vec<Arc<Index>>,
    revealed: bool,
}

impl Secrets {
    /// What a masked value becomes.
    pub const MASK: &str = MASK;

    /// Masks nothing, for a user who asked to see Secrets.
    pub fn revealed() -> Self {
        Self {
            revealed: true,
            ..Self::default()
        }
    }

    /// What stands for a random value that the host has yet to make.
    pub(crate) fn placeholder(length: u32) -> String {
        format!("<{length} random characters>")
    }

    /// Whether `kind` is the core Secret, in any cluster.
    pub fn is_secret(kind: &Kind) -> bool {
        kind.is("", "Secret")
    }

    /// Whether it knows no value.
    pub fn is_empty(&self) -> bool {
        self.indexes.iter().all(|index| index.is_empty())
    }

    /// Takes the values of `object`, if it is a Secret.
    pub fn learn_object(&mut self, object: &Object) {
        if Self::is_secret(&object.key().kind) && self.own_index().is_new(object) {
            self.learn(&object.value());
        }
    }

    /// Takes the values of a Secret, or of a patch to one.
    pub fn learn(&mut self, body: &Value) {
        self.learn_values(&body["data"]);
        self.learn_values(&body["stringData"]);
        // kubectl's copy of the manifest may have earlier values.
        let copy = body.pointer(json::LAST_APPLIED).and_then(Value::as_str);
        if let Some(Ok(manifest)) = copy.map(str::parse::<Value>) {
            self.learn_values(&manifest["data"]);
            self.learn_values(&manifest["stringData"]);
        }
        if let Value::Array(operations) = body {
            for operation in operations {
                self.learn_values(&operation["value"]);
            }
        }
    }

    /// Takes one value, or a map of them.
    fn learn_values(&mut self, values: &Value) {
        match values {
            Value::String(text) => self.learn_value(text),
            Value::Object(map) => {
                for value in map.values() {
                    match value {
                        Value::String(text) => self.learn_value(text),
                        // A file may lack the quotes.
                        Value::Number(number) => self.learn_value(&number.to_string()),
                        _ => {}
                    }
                }
            }
            _ => {}
        }
    }

    /// Takes one value. It may be plain or in base64, and a patch does not say which, so it counts as both.
    pub fn learn_value(&mut self, text: &str) {
        let index = self.own_index();
        index.extend(spellings::of(text));
        if let Ok(bytes) = BASE64_STANDARD.decode(text)
            && let Ok(decoded) = String::from_utf8(bytes)
        {
            index.extend(spellings::of(&decoded));
        }
    }

    fn own_index(&mut self) -> &mut Index {
        if self.indexes.last_mut().and_then(Arc::get_mut).is_none() {
            self.indexes.push(Arc::default());
        }
        let last = self.indexes.last_mut().and_then(Arc::get_mut);
        last.expect("the last index is not shared")
    }

    /// Where `text` has known values, in order. Values that overlap make one range.
    fn find(&self, text: &str) -> Vec<Range<usize>> {
        let mut found = Vec::from_iter(self.indexes.iter().flat_map(|index| index.find(text)));
        found.sort_by_key(|range| range.start);
        found.dedup_by(|next, kept| {
            let overlaps = next.start < kept.end;
            if overlaps {
                kept.end = kept.end.max(next.end);
            }
            overlaps
        });
        found
    }

    /// The known values that `value` has in its strings and keys, as it spells them.
    pub fn found_in(&self, value: &Value) -> BTreeSet<String> {
        let mut found = BTreeSet::new();
        let mut search = |text: &str| {
            let ranges = self.find(text).into_iter();
            found.extend(ranges.map(|range| text[range].to_owned()));
        };

        let mut unseen = vec![value];
        while let Some(value) = unseen.pop() {
            match value {
                Value::String(text) => search(text),
                Value::Array(items) => unseen.extend(items),
                Value::Object(map) => {
                    map.keys().for_each(|key| search(key));
                    unseen.extend(map.values());
                }
                _ => {}
            }
        }
        found
    }

    /// `text` with each known value replaced by [`Self::MASK`], in time that is linear in `text`.
    pub fn scrub(&self, text: &str) -> String {
        self.scrub_except(text, |_| false)
    }

    /// As [`Self::scrub`], but a value that `is_public` stays.
    pub(crate) fn scrub_except(&self, text: &str, is_public: impl Fn(&str) -> bool) -> String {
        let mut scrubbed = String::new();
        let mut done = 0;
        for range in self.find(text) {
            if !is_public(&text[range.clone()]) {
                scrubbed.push_str(&text[done..range.start]);
                scrubbed.push_str(MASK);
                done = range.end;
            }
        }
        scrubbed.push_str(&text[done..]);
        scrubbed
    }
}
