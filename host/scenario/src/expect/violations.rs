//! Matches the violations that modules report with those that a scenario expects.

use std::fmt;

use trimtab_engine::{Engine, PolicyViolation};
use trimtab_files::Error;
use trimtab_model::{Key, Pattern};

use crate::format::ExpectedViolation;
use crate::reader::Reader;

#[derive(Clone)]
pub(super) struct ViolationPattern {
    rule: Option<String>,
    object: Option<Pattern>,
    message: Option<String>,
}

impl ViolationPattern {
    pub fn read(
        reader: &mut Reader<'_>,
        pointer: &str,
        given: &ExpectedViolation,
    ) -> Result<Self, Error> {
        let object = match &given.object {
            Some(text) => Some(reader.pattern(&format!("{pointer}/object"), text)?),
            None => None,
        };
        Ok(Self {
            rule: given.rule.clone(),
            object,
            message: given.message.clone(),
        })
    }

    fn matches(&self, object: &Key, violation: &PolicyViolation) -> bool {
        self.rule
            .as_ref()
            .is_none_or(|rule| *rule == violation.rule)
            && self.object.as_ref().is_none_or(|own| own.matches(object))
            && self
                .message
                .as_ref()
                .is_none_or(|part| violation.message.contains(part))
    }
}

impl fmt::Display for ViolationPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.object {
            Some(object) => write!(f, "{object}")?,
            None => f.write_str("an object")?,
        }
        write!(f, " violates {}", self.rule.as_deref().unwrap_or("a rule"))?;
        match &self.message {
            Some(part) => write!(f, ": {part}"),
            None => Ok(()),
        }
    }
}

/// A line for each pattern that matches no violation, and one for each violation that no pattern matches.
pub(super) fn diff(patterns: &[ViolationPattern], engine: &Engine) -> Vec<String> {
    let mut found = Vec::new();
    for violator in engine.violators() {
        found.extend(violator.violations.iter().map(|own| (violator.object, own)));
    }

    let mut lines = Vec::new();
    for pattern in patterns {
        if !found
            .iter()
            .any(|(object, violation)| pattern.matches(object, violation))
        {
            lines.push(format!("- {pattern}"));
        }
    }
    for (object, violation) in found {
        if !patterns.iter().any(|own| own.matches(object, violation)) {
            lines.push(format!("+ {object} violates {violation}"));
        }
    }
    lines
}
