//! What a run leaves to be shown.

use trimtab_engine::{Secrets, Snapshot};
use trimtab_memory::Change;

use crate::script::Script;
use crate::violation::Violation;

/// A longer line in a violation's details loses its middle.
const MAX_DETAIL_BYTES: usize = 1200;

/// How one run of a scenario went.
pub struct Outcome<'a> {
    /// What was run.
    pub script: &'a Script,
    /// The first violation, at which the run stopped.
    pub result: Result<(), Violation>,
    /// All that happened, in order.
    pub story: Vec<Entry>,
    /// The cluster's objects when the run stopped.
    pub objects: Snapshot,
    /// Every Secret value that the run had at any time. They are masked in `result` and in the story's
    /// texts, and not in its objects.
    pub secrets: Secrets,
}

impl<'a> Outcome<'a> {
    /// Masks what a run has left, and only then cuts its long lines.
    pub fn new(
        script: &'a Script,
        result: Result<(), Violation>,
        mut story: Vec<Entry>,
        objects: Snapshot,
    ) -> Self {
        let mut secrets = Entry::secrets(&story);
        for object in objects.iter() {
            secrets.learn_object(object);
        }

        let result = result.map_err(|violation| masked(violation, &secrets));
        for entry in &mut story {
            if let Entry::Step(text) | Entry::Fault(text) = entry {
                *text = secrets.scrub(text);
            }
        }
        Self {
            script,
            result,
            story,
            objects,
            secrets,
        }
    }

    /// The same run, told as the story of `violation`.
    pub fn showing(self, violation: Violation) -> Self {
        Self {
            result: Err(masked(violation, &self.secrets)),
            ..self
        }
    }
}

fn masked(mut violation: Violation, secrets: &Secrets) -> Violation {
    for line in &mut violation.details {
        *line = without_middle(secrets.scrub(line));
    }
    violation
}

/// The end of a comparison says what it was compared with.
fn without_middle(mut line: String) -> String {
    if line.len() > MAX_DETAIL_BYTES {
        let start = line.floor_char_boundary(MAX_DETAIL_BYTES / 2);
        let end = line.ceil_char_boundary(line.len() - MAX_DETAIL_BYTES / 2);
        line.replace_range(start..end, "…");
    }
    line
}

/// One thing that happened in a run.
#[derive(Clone)]
pub enum Entry {
    /// A step of the scenario was taken, as the text says.
    Step(String),
    /// A fault struck, as the text says.
    Fault(String),
    /// An object changed.
    Change(Change),
}

impl Entry {
    /// The values of the Secrets that changed in `story`, and those that its decisions knew.
    pub fn secrets(story: &[Self]) -> Secrets {
        let mut secrets = Secrets::default();
        for entry in story {
            let Self::Change(change) = entry else {
                continue;
            };
            for object in change.before.iter().chain(&change.after) {
                secrets.learn_object(object);
            }
            if let Some(decision) = &change.by {
                secrets.learn_decision(decision);
            }
        }
        secrets
    }
}
