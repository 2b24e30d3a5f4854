//! Compares a settled cluster, and what the host did, with what a scenario expects.

mod action;
mod assertion;
mod partial;
mod violations;

use std::sync::Arc;

use action::ActionPattern;
use assertion::Assertion;
pub(crate) use assertion::Evidence;
use trimtab_files::{Error, Place};
use violations::ViolationPattern;

use crate::expression::Expression;
use crate::format;
use crate::fresh::End;
use crate::reader::Reader;
use crate::violation::Violation;

/// One `expect` entry. Its assertions are checked in order, and the first to fail is reported.
#[derive(Clone)]
pub struct Expect {
    assertions: Vec<(Place, Assertion)>,
}

impl Expect {
    pub(crate) fn read(
        reader: &mut Reader<'_>,
        pointer: &str,
        given: &format::Expect,
    ) -> Result<Self, Error> {
        let mut expect = Self {
            assertions: Vec::new(),
        };

        for (index, object) in given.objects.iter().enumerate() {
            let pointer = format!("{pointer}/objects/{index}");
            let (pattern, fields) = reader.partial(&pointer, object)?;
            expect.push(reader, &pointer, Assertion::Object(pattern, fields));
        }
        for (text, count) in &given.count {
            let pointer = format!("{pointer}/count/{text}");
            let pattern = reader.pattern(&pointer, text)?;
            expect.push(reader, &pointer, Assertion::Count(pattern, *count));
        }
        for (pointer, text) in items(pointer, "absent", &given.absent) {
            let text = not_blank(reader, &pointer, text)?;
            let pattern = reader.pattern(&pointer, text)?;
            expect.push(reader, &pointer, Assertion::Count(pattern, 0));
        }
        for (pointer, text) in items(pointer, "cel", &given.cel) {
            let text = not_blank(reader, &pointer, text)?;
            let expression = Expression::read(reader, &pointer, text, &[])?;
            expect.push(reader, &pointer, Assertion::Cel(expression));
        }
        for (pointer, text) in items(pointer, "actions", &given.actions) {
            let text = not_blank(reader, &pointer, text)?;
            let action = ActionPattern::read(reader, &pointer, text)?;
            expect.push(reader, &pointer, Assertion::Action(action));
        }
        for (pointer, text) in items(pointer, "noActions", &given.no_actions) {
            let text = not_blank(reader, &pointer, text)?;
            let action = ActionPattern::read(reader, &pointer, text)?;
            expect.push(reader, &pointer, Assertion::NoAction(action));
        }
        for (pointer, text) in items(pointer, "reasons", &given.reasons) {
            let text = not_blank(reader, &pointer, text)?;
            expect.push(reader, &pointer, Assertion::Reason(text.into()));
        }
        for (pointer, text) in items(pointer, "errors", &given.errors) {
            let text = not_blank(reader, &pointer, text)?;
            expect.push(reader, &pointer, Assertion::Error(text.into()));
        }
        for (pointer, text) in items(pointer, "refused", &given.refused) {
            let text = not_blank(reader, &pointer, text)?;
            expect.push(reader, &pointer, Assertion::Refused(text.into()));
        }
        if let Some(violations) = &given.violations {
            let pointer = format!("{pointer}/violations");
            let mut patterns = Vec::new();
            for (index, violation) in violations.iter().enumerate() {
                let pointer = format!("{pointer}/{index}");
                patterns.push(ViolationPattern::read(reader, &pointer, violation)?);
            }
            expect.push(reader, &pointer, Assertion::Violations(patterns));
        }
        if given.no_writes {
            expect.push(reader, &format!("{pointer}/noWrites"), Assertion::NoWrites);
        }

        if expect.assertions.is_empty() {
            return Err(reader.error(pointer, "this step expects nothing"));
        }
        Ok(expect)
    }

    fn push(&mut self, reader: &Reader<'_>, pointer: &str, assertion: Assertion) {
        let place = reader.lines.place(pointer);
        self.assertions.push((place, assertion));
    }

    /// Checks that no object fails, unless one of `expects` says so.
    pub(crate) fn check_errors(expects: &[Self], evidence: &Evidence<'_>) -> Result<(), Violation> {
        for error in &evidence.errors {
            if !expects.iter().any(|expect| expect.expects_error(error)) {
                return Err(Violation::new("an object keeps failing", [error.clone()]));
            }
        }
        Ok(())
    }

    /// Checks the expectations that follow one step. An assertion is excused if `fresh` gives an end of
    /// which it is false too.
    pub(crate) fn check(
        expects: &[Self],
        evidence: &Evidence<'_>,
        fresh: impl Fn() -> Option<Arc<End>>,
    ) -> Result<(), Violation> {
        let is_excused = |assertion: &Assertion| {
            fresh().is_some_and(|end| {
                let (cluster, engine) = (end.simulation.cluster(), end.simulation.engine());
                let evidence = Evidence::new(cluster.objects(), evidence.namespace, None, engine);
                assertion.check(&evidence, &mut 0).is_err()
            })
        };
        for expect in expects {
            let mut next_action = 0;
            for (place, assertion) in &expect.assertions {
                if let Err(violation) = assertion.check(evidence, &mut next_action)
                    && !is_excused(assertion)
                {
                    return Err(violation.at(place));
                }
            }
        }
        Ok(())
    }

    pub(crate) fn expects_refusal(&self, cause: &str) -> bool {
        let mut assertions = self.assertions.iter();
        assertions.any(|(_, own)| matches!(own, Assertion::Refused(part) if cause.contains(part)))
    }

    fn expects_error(&self, error: &str) -> bool {
        self.assertions
            .iter()
            .any(|(_, assertion)| match assertion {
                Assertion::Error(part) | Assertion::Refused(part) => error.contains(part),
                _ => false,
            })
    }
}

/// The items of the list `field`, each with its pointer.
fn items<'a>(pointer: &str, field: &str, list: &'a [String]) -> Vec<(String, &'a str)> {
    let mut items = Vec::new();
    for (index, text) in list.iter().enumerate() {
        items.push((format!("{pointer}/{field}/{index}"), text.as_str()));
    }
    items
}

fn not_blank<'a>(reader: &Reader<'_>, pointer: &str, text: &'a str) -> Result<&'a str, Error> {
    if text.trim().is_empty() {
        return Err(reader.error(pointer, "empty text expects nothing"));
    }
    Ok(text)
}
