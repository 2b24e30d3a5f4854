//! A JUnit report, which CI systems read.

use std::time::Duration;

use trimtab_scenario::{Outcome, Violation};

use super::html::escape;

/// `durations` has one entry for each of `outcomes`.
pub fn report(outcomes: &[Outcome<'_>], durations: &[Duration]) -> String {
    let mut cases = String::new();
    for (outcome, duration) in outcomes.iter().zip(durations) {
        cases.push_str(&test_case(outcome, *duration));
    }

    let tests = outcomes.len();
    let failures = outcomes
        .iter()
        .filter(|outcome| outcome.result.is_err())
        .count();
    let counts = format!(r#"tests="{tests}" failures="{failures}" errors="0""#);
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {counts}>\n  <testsuite name=\"trimtab\" {counts}>\n{cases}  </testsuite>\n</testsuites>\n"
    )
}

fn test_case(outcome: &Outcome<'_>, duration: Duration) -> String {
    let scenario = &outcome.script.scenario;
    let name = escape(&scenario.name);
    let file = escape(&scenario.lines.place("").file);
    let seconds = duration.as_secs_f64();
    let failure = match &outcome.result {
        Ok(()) => String::new(),
        Err(violation) => failure(violation),
    };
    format!(
        "    <testcase name=\"{name}\" classname=\"{file}\" file=\"{file}\" time=\"{seconds:.3}\">{failure}</testcase>\n"
    )
}

fn failure(violation: &Violation) -> String {
    let message = escape(&violation.title);
    let lines = super::scenario::violation(violation);
    let lines: Vec<_> = lines.iter().map(|line| escape(line)).collect();
    format!(
        r#"<failure message="{message}">{}</failure>"#,
        lines.join("\n")
    )
}
