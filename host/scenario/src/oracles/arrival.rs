//! The oracle `editsArrive`: a value that a new owner's spec carries somewhere gets there after an edit too.
//!
//! `sameEnd` says that of most fields. This says it of create-only children, and of what a module reports on the owner.

use serde_json::Value;
use trimtab_conventions::conditions::with_annotated_statuses;
use trimtab_model::Key;

use super::claims::{self, Claim};
use super::comparable::Uids;
use super::rest::Rest;
use crate::format::Oracle;
use crate::leaves::{self, Leaves};
use crate::outside::EDITED;
use crate::violation::Violation;

/// A shorter text may be a part of another by chance.
const MIN_PART_BYTES: usize = 4;

impl Rest<'_> {
    pub(super) fn check_arrivals(&self) -> Result<(), Violation> {
        for module in &self.modules {
            for owner in self.present.objects.iter() {
                let key = owner.key();
                if !module.manifest.selects(owner) {
                    continue;
                }
                let edits = self.edits_of(key);
                if edits.is_empty() || !self.is_comparable(module, key) {
                    continue;
                }

                let by_history = &module.manifest.history.kinds;
                if !by_history.contains(&key.kind) {
                    self.check_reports(key, &edits)?;
                }
                for child in &self.fresh.create_only {
                    let maker = self.ledger.made.get(child);
                    let is_its_own = maker.is_some_and(|maker| {
                        maker.module == *module.writes_as()
                            && maker.owner == *key
                            && maker.is_in(self.present.objects)
                    });
                    if is_its_own && !by_history.contains(&child.kind) {
                        self.check_child(key, child, &edits)?;
                    }
                }
            }
        }
        Ok(())
    }

    /// The values that its users have given the sample at `key` since the start.
    fn edits_of(&self, key: &Key) -> Leaves {
        let sample = self.present.script.start().1.get(key);
        let (Some(sample), Some(edited)) = (sample, self.present.user_objects.get(key)) else {
            return Leaves::new();
        };
        if sample == edited {
            return Leaves::new();
        }
        let sample = leaves::of(sample);
        let mut edits = leaves::of(edited);
        edits.retain(|path, value| sample.get(path) != Some(value) && value != "");
        edits
    }

    fn check_reports(&self, key: &Key, edits: &Leaves) -> Result<(), Violation> {
        let (Some(new), Some(own)) = (self.fresh.get(key), self.present.objects.get(key)) else {
            return Ok(());
        };
        let [new, own] = [new, own].map(|object| with_annotated_statuses(object.value()));
        let mut reports = Leaves::new();
        for claim in claims::of(&new) {
            if let Claim::Field(path, text) = claim
                && !edits.contains_key(&path)
            {
                reports.insert(path, text.into());
            }
        }
        self.check_values(key, key, edits, &reports, &leaves::of(&own))
    }

    fn check_child(&self, owner: &Key, key: &Key, edits: &Leaves) -> Result<(), Violation> {
        let (Some(new), Some(own)) = (self.fresh.get(key), self.present.objects.get(key)) else {
            return Ok(());
        };
        let set_once = self.fresh.set_once.get(key).map_or(&[][..], Vec::as_slice);
        let [new, own] = [new, own].map(|object| Uids::default().comparable(object, set_once));
        self.check_values(owner, key, edits, &new, &own)
    }

    /// `new` is what a new owner gets at `key`, and `own` what the edited one has.
    fn check_values(
        &self,
        owner: &Key,
        key: &Key,
        edits: &Leaves,
        new: &Leaves,
        own: &Leaves,
    ) -> Result<(), Violation> {
        for (path, value) in new {
            let found = own.get(path);
            let is_outsiders = found.is_some_and(|found| EDITED.iter().any(|own| found == own));
            if found == Some(value) || is_outsiders {
                continue;
            }
            let Some((field, _)) = edits.iter().find(|(_, edit)| carries(value, edit)) else {
                continue;
            };
            let side = |value: Option<&Value>| {
                Leaves::from_iter(value.map(|value| (path.clone(), value.clone())))
            };
            let mut details = vec![format!("the edit of {field} of {owner} does not get here:")];
            details.extend(self.differences(
                key,
                "for a new owner",
                &side(Some(value)),
                &side(found),
            ));
            let title = "a value arrives at creation, and not after an edit";
            return Err(Violation::of(Oracle::EditsArrive, title, details));
        }
        Ok(())
    }
}

/// Whether `value` is `edit`, or a text that holds it.
fn carries(value: &Value, edit: &Value) -> bool {
    match (value, edit) {
        (Value::String(text), Value::String(part)) if part.len() >= MIN_PART_BYTES => {
            text.contains(part)
        }
        (Value::String(text), Value::Number(_) | Value::Bool(_)) => {
            text.parse::<Value>().is_ok_and(|parsed| parsed == *edit)
        }
        _ => value == edit,
    }
}
