//! The single things that an `expect` can ask for, and what is shown when one does not hold.

use serde_json::Value;
use trimtab_engine::{Action, Engine, FailureCause, Outcome, Report, Snapshot};
use trimtab_model::{Object, Pattern, text};

use super::action::{ActionPattern, describe};
use super::partial;
use super::violations::{self, ViolationPattern};
use crate::expression::Expression;
use crate::scope::Scope;
use crate::violation::Violation;

/// A violation lists at most this many of the things that were found.
const MAX_LISTED: usize = 20;

#[derive(Clone)]
pub(super) enum Assertion {
    /// Some object that matches has these fields.
    Object(Pattern, Value),
    Count(Pattern, usize),
    Cel(Expression),
    /// This was carried out, after the actions that are asserted before it.
    Action(ActionPattern),
    NoAction(ActionPattern),
    /// Some decision's reason contains this.
    Reason(String),
    /// The refusal of some step or write contains this.
    Refused(String),
    NoWrites,
    /// Some object is still failing with an error that contains this.
    Error(String),
    /// These match all the violations that there are.
    Violations(Vec<ViolationPattern>),
}

/// What assertions are checked against.
pub(crate) struct Evidence<'a> {
    objects: &'a Snapshot,
    pub(super) namespace: &'a str,
    engine: &'a Engine,
    /// The decisions since the last expectation. Without them, as under faults, actions and reasons are passed over.
    reports: Option<&'a [Report]>,
    /// The actions in `reports` that were carried out, in order.
    actions: Vec<&'a Action>,
    /// Why the writes in `reports`, and the steps since the last expectation, were refused.
    pub refusals: Vec<String>,
    /// One for each object that is failing.
    pub errors: Vec<String>,
}

impl Assertion {
    /// `next_action` is where the search for an action starts. A match moves it on.
    pub fn check(&self, evidence: &Evidence<'_>, next_action: &mut usize) -> Result<(), Violation> {
        match self {
            Self::Object(pattern, fields) => evidence.check_object(pattern, fields),
            Self::Count(pattern, count) => evidence.check_count(pattern, *count),
            Self::Cel(expression) => evidence.check_expression(expression),
            Self::Error(part) => evidence.check_error(part),
            Self::Violations(patterns) => evidence.check_violations(patterns),
            // The rest are about what the host did.
            _ if evidence.reports.is_none() => Ok(()),
            Self::Action(pattern) => evidence.check_action(pattern, next_action),
            Self::NoAction(pattern) => evidence.check_no_action(pattern),
            Self::Reason(part) => evidence.check_reason(part),
            Self::Refused(part) => evidence.check_refusal(part),
            Self::NoWrites => evidence.check_no_writes(),
        }
    }
}

impl<'a> Evidence<'a> {
    pub fn new(
        objects: &'a Snapshot,
        namespace: &'a str,
        reports: Option<&'a [Report]>,
        engine: &'a Engine,
    ) -> Self {
        let mut actions = Vec::new();
        let mut refusals = Vec::new();
        for report in reports.unwrap_or_default() {
            for failure in report
                .failures()
                .filter(|own| own.cause == FailureCause::Refused)
            {
                refusals.push(format!("{}: {}", failure.target, failure.message));
            }
            for (step, outcome) in report.steps() {
                if matches!(outcome, Outcome::Done { .. }) {
                    actions.push(&step.action);
                }
            }
        }

        let mut errors = Vec::new();
        for failing in engine.failing_objects() {
            errors.push(format!(
                "{}: {}: {}",
                failing.module, failing.object, failing.message
            ));
        }

        Self {
            objects,
            namespace,
            engine,
            reports,
            actions,
            refusals,
            errors,
        }
    }

    fn matching(&self, pattern: &Pattern) -> Vec<&'a Object> {
        self.objects
            .iter()
            .filter(|object| pattern.matches(object.key()))
            .collect()
    }

    /// If no object has the fields, the violation shows the one that comes closest.
    fn check_object(&self, pattern: &Pattern, fields: &Value) -> Result<(), Violation> {
        let closest = self
            .matching(pattern)
            .into_iter()
            .map(|object| (object.key(), partial::diff(fields, object)))
            .min_by_key(|(_, diff)| diff.len());

        let details = match closest {
            Some((_, diff)) if diff.is_empty() => return Ok(()),
            Some((key, diff)) => [vec![format!("{key}:")], diff].concat(),
            None => vec!["- it exists".into(), "+ it does not".into()],
        };
        Err(Violation::new(
            format!("{pattern} is not as expected"),
            details,
        ))
    }

    fn check_count(&self, pattern: &Pattern, count: usize) -> Result<(), Violation> {
        let objects = self.matching(pattern);
        if objects.len() == count {
            return Ok(());
        }

        let title = format!("the number of {pattern} is not {count}");
        let expected = format!("{} named {pattern}", text::count(count, "object"));
        let found = objects.iter().map(|object| object.key().to_string());
        Err(mismatch(&title, &expected, found))
    }

    fn check_expression(&self, expression: &Expression) -> Result<(), Violation> {
        let text = expression.text.clone();
        let scope = Scope::new(self.objects, self.namespace);
        match expression.holds(&scope) {
            Ok(true) => Ok(()),
            Ok(false) => {
                let details = [vec![text], expression.comparisons(&scope)].concat();
                Err(Violation::new("an expression is false", details))
            }
            Err(cause) => Err(Violation::new(
                "an expression cannot be evaluated",
                [text, cause],
            )),
        }
    }

    fn check_error(&self, part: &str) -> Result<(), Violation> {
        if self.errors.iter().any(|error| error.contains(part)) {
            return Ok(());
        }
        let found = self.errors.clone();
        Err(mismatch("no object fails with this error", part, found))
    }

    fn check_refusal(&self, part: &str) -> Result<(), Violation> {
        if self.refusals.iter().any(|own| own.contains(part)) {
            return Ok(());
        }
        Err(mismatch(
            "nothing was refused with these words",
            part,
            self.refusals.clone(),
        ))
    }

    fn check_violations(&self, patterns: &[ViolationPattern]) -> Result<(), Violation> {
        let mut diff = violations::diff(patterns, self.engine);
        if diff.is_empty() {
            return Ok(());
        }
        diff.truncate(MAX_LISTED);
        Err(Violation::new("the violations are not as expected", diff))
    }

    fn check_action(&self, pattern: &ActionPattern, next: &mut usize) -> Result<(), Violation> {
        let later = &self.actions[*next..];
        if let Some(offset) = later.iter().position(|action| pattern.matches(action)) {
            *next += offset + 1;
            return Ok(());
        }

        let title = "an action is missing, or out of order";
        let found = self.actions.iter().copied().map(describe);
        Err(mismatch(title, &pattern.text, found))
    }

    fn check_no_action(&self, pattern: &ActionPattern) -> Result<(), Violation> {
        let Some(action) = self.actions.iter().find(|action| pattern.matches(action)) else {
            return Ok(());
        };
        let expected = format!("no {}", pattern.text);
        let found = [describe(action)];
        Err(mismatch("an action was carried out", &expected, found))
    }

    fn check_reason(&self, part: &str) -> Result<(), Violation> {
        let mut reasons = Vec::new();
        for report in self.reports.unwrap_or_default() {
            let Ok(plan) = &report.decision.result else {
                continue;
            };
            let reason = report.decision.secrets().scrub(&plan.reason);
            if reason.contains(part) {
                return Ok(());
            }
            reasons.push(reason);
        }
        Err(mismatch("no decision gave this reason", part, reasons))
    }

    fn check_no_writes(&self) -> Result<(), Violation> {
        let mut writes = Vec::new();
        for action in &self.actions {
            if action.verb() != "assert" {
                writes.push(describe(action));
            }
        }

        if writes.is_empty() {
            return Ok(());
        }
        Err(mismatch("the host wrote", "no writes", writes))
    }
}

/// A violation whose details are a diff: one line for what was expected, and one for each thing found.
fn mismatch(title: &str, expected: &str, found: impl IntoIterator<Item = String>) -> Violation {
    let mut found: Vec<_> = found.into_iter().collect();
    found.dedup();

    let mut details = vec![format!("- {expected}")];
    for line in found.iter().take(MAX_LISTED) {
        details.push(format!("+ {line}"));
    }
    if found.is_empty() {
        details.push("+ none".into());
    } else if found.len() > MAX_LISTED {
        details.push(format!("+ and {} more", found.len() - MAX_LISTED));
    }
    Violation::new(title, details)
}
