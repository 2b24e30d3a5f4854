//! Remembers the Secret values that modules have copied into other objects.

use std::collections::{BTreeMap, BTreeSet};

use trimtab_engine::{Decision, Secrets};
use trimtab_model::{Key, Verb};

/// Nothing tells of an object that the garbage collector has removed, so the least recent ones are forgotten.
const MAX_BYTES: usize = 16 << 20;
/// About what an object costs beside its values.
const OBJECT_BYTES: usize = 256;

/// A copy outlasts its Secret's rotation or deletion, and a later decision reads it without knowing the value.
/// Whoever records decisions keeps one of these, and masks each with [`Self::secrets`].
#[derive(Default)]
pub struct Copies {
    by_object: BTreeMap<Key, Copied>,
    /// The same objects, by their turns.
    by_age: BTreeMap<u64, Key>,
    last_turn: u64,
    bytes: usize,
}

struct Copied {
    values: BTreeSet<String>,
    turn: u64,
}

impl Copied {
    fn bytes(&self) -> usize {
        OBJECT_BYTES + self.values.iter().map(String::len).sum::<usize>()
    }
}

impl Copies {
    /// The values that `decision` knew, and those that were copied into the objects that it read.
    /// It notes the copies that the decision makes or keeps.
    pub fn secrets(&mut self, decision: &Decision) -> Secrets {
        let mut secrets = decision.secrets();
        for object in decision.reads.answers() {
            if let Some(copied) = self.by_object.get(object.key()) {
                copied
                    .values
                    .iter()
                    .for_each(|own| secrets.learn_value(own));
            }
        }
        if secrets.is_empty() {
            return secrets;
        }

        let mut found = BTreeMap::<&Key, BTreeSet<String>>::new();
        for step in decision.steps() {
            let target = &step.action.target;
            if let Some(body) = step.shown.as_ref().and_then(Verb::body)
                && !Secrets::is_secret(&target.kind)
            {
                let values = found.entry(target).or_default();
                values.extend(secrets.found_in(body));
                // The write may fail, and the earlier values then stay.
                if let Some(read) = &step.read {
                    values.extend(secrets.found_in(&read.value()));
                }
            }
        }
        for (target, values) in found {
            self.set(target, values);
        }
        secrets
    }

    fn set(&mut self, key: &Key, values: BTreeSet<String>) {
        self.forget(key);
        if values.is_empty() {
            return;
        }
        self.last_turn += 1;
        let copied = Copied {
            values,
            turn: self.last_turn,
        };
        self.bytes += copied.bytes();
        self.by_age.insert(copied.turn, key.clone());
        self.by_object.insert(key.clone(), copied);

        while self.bytes > MAX_BYTES
            && let Some((_, oldest)) = self.by_age.pop_first()
        {
            self.forget(&oldest);
        }
    }

    fn forget(&mut self, key: &Key) {
        if let Some(copied) = self.by_object.remove(key) {
            self.bytes -= copied.bytes();
            self.by_age.remove(&copied.turn);
        }
    }
}

#[cfg(test)]
mod tests {
    use trimtab_model::Kind;

    use super::*;

    #[test]
    fn the_least_recent_object_is_forgotten_first() {
        let key = |name| Kind::new("v1", "ConfigMap").key("default", name);
        let mut copies = Copies::default();
        for name in ["a", "b", "a", "c"] {
            copies.set(&key(name), ["x".repeat(MAX_BYTES / 3)].into());
        }
        assert!(copies.by_object.keys().eq(&[key("a"), key("c")]));
    }
}
