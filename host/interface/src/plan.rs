//! What a plan has beside its actions.

use serde::Deserialize;
use trimtab_engine::{Fault, PolicyViolation};

use crate::error::{Invalid, refused, returned};
use crate::options::Options;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Violation {
    rule: String,
    message: String,
    severity: Option<String>,
    #[serde(default)]
    warn: bool,
}

pub(crate) fn violations(given: Vec<Violation>) -> Vec<PolicyViolation> {
    let convert = |own: Violation| PolicyViolation {
        rule: own.rule,
        message: own.message,
        severity: own.severity,
        warn: own.warn,
    };
    given.into_iter().map(convert).collect()
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Error {
    message: String,
    #[serde(default)]
    retry: bool,
}

/// The violations that a decision has found, and its error if it has failed all the same.
///
/// The typed WIT's plan has no options. So a last assert carries these in its own, and is never sent.
pub struct Findings {
    violations: Vec<Violation>,
    error: Option<Error>,
}

impl Findings {
    /// Reads the options of a plan's last assert. None means that it is an assert like any other.
    pub fn read(options: Option<&str>) -> Result<Option<Self>, Fault> {
        match Options::read(options) {
            Ok(options) if options.are_among(&["violations", "error"]) => {
                Self::take(options).map_err(refused)
            }
            _ => Ok(None),
        }
    }

    fn take(mut options: Options<'_>) -> Result<Option<Self>, Invalid> {
        let Some(violations) = options.take("violations")? else {
            return Ok(None);
        };
        let error = options.take("error")?;
        Ok(Some(Self { violations, error }))
    }

    /// The violations for the plan, or the module's error with the violations in it.
    pub fn into_result(self) -> Result<Vec<PolicyViolation>, Fault> {
        let violations = violations(self.violations);
        match self.error {
            None => Ok(violations),
            Some(error) => Err(Fault {
                violations,
                ..returned(error.message, error.retry)
            }),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn read(options: Value) -> Result<Option<Findings>, Fault> {
        Findings::read(Some(&options.to_string()))
    }

    #[test]
    fn only_an_assert_with_violations_and_nothing_else_carries_findings() {
        assert!(Findings::read(None).unwrap().is_none());
        for (options, carries) in [
            (json!({"violations": []}), true),
            (json!({"violations": [], "error": null}), true),
            (json!({"violations": [], "prune": {}}), false),
            (json!({"error": {"message": "no"}}), false),
            (json!([]), false),
        ] {
            let findings = read(options.clone()).unwrap();
            assert_eq!(findings.is_some(), carries, "{options}");
        }
        let fault = read(json!({"violations": [{"rule": "r"}]})).err().unwrap();
        assert_eq!(
            fault.message,
            "its plan is refused: the option `violations` is not valid: missing field `message`"
        );
    }

    #[test]
    fn a_decision_that_fails_keeps_its_violations() {
        let violations = json!([{"rule": "r", "message": "m"}]);
        let options = json!({"violations": violations, "error": {"message": "no", "retry": true}});
        let fault = read(options).unwrap().unwrap().into_result().unwrap_err();
        assert_eq!(
            (&*fault.message, fault.retry, fault.trap),
            ("no", true, false)
        );
        assert_eq!(fault.violations[0].to_string(), "r: m");
    }
}
