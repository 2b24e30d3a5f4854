//! Values that a module once copied from a Secret, and that the Secret no longer holds.

use std::collections::HashSet;

use serde_json::Value;
use trimtab_model::diff::Change;

use super::Secrets;

impl Secrets {
    /// Where `change` puts a Secret's value, it takes what stood there for that Secret's earlier value.
    pub(crate) fn learn_overwritten(&mut self, change: &Change) {
        if !self.is_empty()
            && let (Some(before), Some(after)) = (&change.before, &change.after)
        {
            self.learn_replaced(before, after);
        }
    }

    /// Takes what `change` removes from a ConfigMap for the copy of a key that its Secret has lost.
    pub(crate) fn learn_removed_data(&mut self, change: &Change) {
        let (Some(before), None) = (&change.before, &change.after) else {
            return;
        };
        match change.pointer.split('/').nth(1) {
            Some("data" | "binaryData") => self.learn_values(before),
            Some(_) => {}
            None => {
                self.learn_values(&before["data"]);
                self.learn_values(&before["binaryData"]);
            }
        }
    }

    fn learn_replaced(&mut self, before: &Value, after: &Value) {
        match (before, after) {
            (Value::String(before), Value::String(after)) => {
                self.learn_replaced_text(before, after)
            }
            (Value::Array(before), Value::Array(after)) => {
                for (before, after) in before.iter().zip(after) {
                    self.learn_replaced(before, after);
                }
            }
            (Value::Object(before), Value::Object(_)) => {
                for (name, before) in before {
                    self.learn_replaced(before, &after[name]);
                }
            }
            _ => {}
        }
    }

    fn learn_replaced_text(&mut self, before: &str, after: &str) {
        let kept: HashSet<_> = self
            .find(before)
            .into_iter()
            .map(|at| &before[at])
            .collect();
        let mut new = self.find(after);
        new.retain(|at| !kept.contains(&after[at.clone()]));
        let (Some(first), Some(last)) = (new.first(), new.last()) else {
            return;
        };

        // The text around the new values is the module's own, and so are the lines that stay.
        let old = before.strip_prefix(&after[..first.start]).unwrap_or(before);
        let old = old.strip_suffix(&after[last.end..]).unwrap_or(old);
        let staying: HashSet<_> = after.lines().collect();
        for line in old.lines().filter(|line| !staying.contains(line)) {
            self.learn_value(line);
        }
    }
}
