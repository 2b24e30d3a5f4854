//! What one module says of one request.

use std::collections::BTreeSet;
use std::sync::Arc;

use trimtab_model::{Key, text};

use crate::admission::Enforcement;
use crate::decision::{Decision, Module};
use crate::plan::PolicyViolation;

/// The server cuts a longer warning.
const MAX_WARNING_BYTES: usize = 256;
const MAX_REFUSAL_BYTES: usize = 4096;

/// The result of a review. Its texts hold no Secret's value. A shadow's is the one that it would give if it enforced.
pub struct Verdict {
    /// The decision about the incoming object.
    pub decision: Decision,
    /// The violations that the stored object does not have.
    pub violations: Vec<PolicyViolation>,
    /// Why the module has failed. None if it fails alike for the stored object, and the edit is only of metadata other than labels.
    pub failure: Option<String>,
    /// What to change in the object. It is empty for no change.
    pub patch: json_patch::Patch,
    /// Why each change that the module wants is not in `patch`.
    pub withheld: Vec<String>,
    /// What a cache may have got wrong.
    pub doubts: Doubts,
}

/// The reads of a review that only the server can answer for certain.
#[derive(Default)]
pub struct Doubts {
    /// Whether it read a kind that has not been listed yet. The verdict is then void.
    pub has_unlisted_kind: bool,
    /// The objects of which the cache has only a part. With any, the verdict is void.
    pub partial: BTreeSet<Key>,
    /// The objects that it asked for by name, and that the cache lacks. They may be very new.
    pub missing: BTreeSet<Key>,
}

impl Verdict {
    /// The module that has decided, which may be a canary.
    pub fn module(&self) -> &Arc<Module> {
        &self.decision.input.module
    }

    fn fails_closed(&self) -> bool {
        self.module().admission.is_some_and(|own| own.fails_closed)
    }

    fn refuses_for(&self, violation: &PolicyViolation) -> bool {
        let enforcement = self.module().admission.and_then(|own| own.violations);
        enforcement == Some(Enforcement::Deny) && !violation.warn
    }

    fn failure_in_words(&self) -> Option<String> {
        let failure = self.failure.as_ref()?;
        Some(format!("the review has failed: {failure}"))
    }

    /// Why the request is refused, if it is.
    pub fn refusal(&self) -> Option<String> {
        let refusing = self.violations.iter().filter(|own| self.refuses_for(own));
        let mut causes = Vec::from_iter(refusing.map(ToString::to_string));
        causes.extend(self.failure_in_words().filter(|_| self.fails_closed()));
        (!causes.is_empty()).then(|| on_one_line(&causes.join("; "), MAX_REFUSAL_BYTES))
    }

    /// What the request's sender should know.
    pub fn warnings(&self) -> Vec<String> {
        let warning = self.violations.iter().filter(|own| !self.refuses_for(own));
        let mut causes = Vec::from_iter(warning.map(ToString::to_string));
        causes.extend(self.failure_in_words().filter(|_| !self.fails_closed()));
        causes.extend(self.withheld.iter().cloned());

        let name = &self.module().name;
        let line = |cause: &String| on_one_line(&format!("{name}: {cause}"), MAX_WARNING_BYTES);
        causes.iter().map(line).collect()
    }
}

/// The server drops a warning that has a control character, and kubectl prints a refusal as it is.
fn on_one_line(message: &str, limit: usize) -> String {
    let words = Vec::from_iter(message.split_whitespace()).join(" ");
    text::shorten(text::printable(&words).into_owned(), limit)
}
