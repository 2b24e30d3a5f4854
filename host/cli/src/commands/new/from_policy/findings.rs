//! What the user is told. Refusals are gathered, so that one run names them all.

use anyhow::{Result, ensure};

#[derive(Default)]
pub struct Findings {
    refusals: Vec<String>,
    notes: Vec<String>,
}

impl Findings {
    /// `field` cannot be carried over, so no module is written.
    pub fn refuse(&mut self, field: &str, cause: &str) {
        push_once(&mut self.refusals, format!("{field}: {cause}"));
    }

    /// For what an earlier refusal would also cause.
    pub fn refuse_if_alone(&mut self, field: &str, cause: &str) {
        if self.refusals.is_empty() {
            self.refuse(field, cause);
        }
    }

    pub fn note(&mut self, text: &str) {
        push_once(&mut self.notes, text.into());
    }

    pub fn into_notes(self, title: &str) -> Result<Vec<String>> {
        // An error is printed on one line.
        let numbered = self.refusals.iter().zip(1..);
        let causes = Vec::from_iter(numbered.map(|(cause, number)| format!("({number}) {cause}.")));
        ensure!(
            causes.is_empty(),
            "{title} cannot be carried over: {}",
            causes.join(" ")
        );
        Ok(self.notes)
    }
}

fn push_once(lines: &mut Vec<String>, line: String) {
    if !lines.contains(&line) {
        lines.push(line);
    }
}
