//! A JUnit report, which CI systems read.

use super::html::escape;
use crate::scenarios::Outcome;

pub fn report(outcomes: &[Outcome<'_>]) -> String {
    let case = |outcome: &Outcome<'_>| {
        let (scenario, seconds) = (&outcome.script.scenario, outcome.took.as_secs_f64());
        let file = escape(&scenario.lines.place("").file);
        let failure = outcome.result.as_ref().err().map(|violation| {
            let lines = Vec::from_iter(
                super::scenario::violation(violation)
                    .iter()
                    .map(|line| escape(line)),
            )
            .join("\n");
            format!(
                r#"<failure message="{}">{lines}</failure>"#,
                escape(&violation.title)
            )
        });
        let (name, failure) = (escape(&scenario.name), failure.unwrap_or_default());
        format!(
            "    <testcase name=\"{name}\" classname=\"{file}\" file=\"{file}\" time=\"{seconds:.3}\">{failure}</testcase>\n"
        )
    };
    let (tests, failures) = (
        outcomes.len(),
        outcomes
            .iter()
            .filter(|outcome| outcome.result.is_err())
            .count(),
    );
    let (counts, cases) = (
        format!(r#"tests="{tests}" failures="{failures}" errors="0""#),
        String::from_iter(outcomes.iter().map(case)),
    );
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {counts}>\n  <testsuite name=\"trimtab\" {counts}>\n{cases}  </testsuite>\n</testsuites>\n"
    )
}
