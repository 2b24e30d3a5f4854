//! JUnit reports, which CI systems read.

use std::time::Duration;

use trimtab_files::Place;
use trimtab_journal::Record;
use trimtab_preview::Contest;
use trimtab_scenario::Outcome;

use super::html::escape;

#[derive(Default)]
pub struct Case {
    name: String,
    class: String,
    file: Option<String>,
    line: Option<usize>,
    duration: Duration,
    problem: Option<Problem>,
}

struct Problem {
    /// `failure`, or `error` where nothing could be judged.
    element: &'static str,
    message: String,
    details: Vec<String>,
}

/// A test case for each scenario. `durations` has one entry for each of `outcomes`.
pub fn of_scenarios(outcomes: &[Outcome<'_>], durations: &[Duration]) -> String {
    let mut cases = Vec::new();
    for (outcome, duration) in outcomes.iter().zip(durations) {
        let scenario = &outcome.script.scenario;
        let file = scenario.lines.place("").file.to_string();
        let problem = outcome.result.as_ref().err().map(|violation| Problem {
            element: "failure",
            message: violation.title.clone(),
            details: super::scenario::violation(violation, &outcome.secrets),
        });
        cases.push(Case {
            name: scenario.name.clone(),
            class: file.clone(),
            file: Some(file),
            line: None,
            duration: *duration,
            problem,
        });
    }
    report(&cases)
}

/// A test case for each rule that the object breaks and each refused write, and one for a decision that fails
/// or has neither.
pub fn of_decision(record: &Record<'_>, place: Option<&Place>) -> Vec<Case> {
    let object = record.object();
    let case = |name: String, problem: Option<Problem>| Case {
        name,
        class: record.module().to_string(),
        file: place.map(|own| own.file.to_string()),
        line: place.and_then(|own| own.line),
        problem,
        ..Case::default()
    };

    let mut cases = Vec::new();
    let mut violations = record.violations();
    violations.retain(|own| !own.warn);
    for same_rule in violations.chunk_by(|a, b| a.rule == b.rule) {
        let details: Vec<_> = same_rule.iter().map(|own| own.message.clone()).collect();
        let failure = Problem {
            element: "failure",
            message: details.join("; "),
            details,
        };
        cases.push(case(
            format!("{object}: {}", same_rule[0].rule),
            Some(failure),
        ));
    }
    for step in record.steps() {
        let Some(message) = step.refusal() else {
            continue;
        };
        let failure = Problem {
            element: "failure",
            message,
            details: Vec::new(),
        };
        cases.push(case(format!("{object}: {step}"), Some(failure)));
    }
    let error = record.reason().err().map(|message| Problem {
        element: "error",
        message,
        details: Vec::new(),
    });
    if cases.is_empty() || error.is_some() {
        cases.push(case(object.to_string(), error));
    }
    cases
}

pub fn of_contest(contest: &Contest<'_>) -> Case {
    Case {
        name: contest.later.key.to_string(),
        class: contest.later.module.to_string(),
        problem: Some(Problem {
            element: "failure",
            message: contest.to_string(),
            details: Vec::new(),
        }),
        ..Case::default()
    }
}

pub fn report(cases: &[Case]) -> String {
    let count = |element: &str| {
        let problems = cases.iter().filter_map(|case| case.problem.as_ref());
        problems.filter(|own| own.element == element).count()
    };
    let counts = format!(
        r#"tests="{}" failures="{}" errors="{}""#,
        cases.len(),
        count("failure"),
        count("error")
    );
    let cases: String = cases.iter().map(test_case).collect();
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {counts}>\n  <testsuite name=\"trimtab\" {counts}>\n{cases}  </testsuite>\n</testsuites>\n"
    )
}

fn test_case(case: &Case) -> String {
    let name = escape(&case.name);
    let class = escape(&case.class);
    let file = match &case.file {
        Some(file) => format!(r#" file="{}""#, escape(file)),
        None => String::new(),
    };
    let line = case
        .line
        .map(|line| format!(r#" line="{line}""#))
        .unwrap_or_default();
    let seconds = case.duration.as_secs_f64();
    let problem = case.problem.as_ref().map(problem).unwrap_or_default();
    format!(
        "    <testcase name=\"{name}\" classname=\"{class}\"{file}{line} time=\"{seconds:.3}\">{problem}</testcase>\n"
    )
}

fn problem(problem: &Problem) -> String {
    let element = problem.element;
    let message = escape(&problem.message);
    let details: Vec<_> = problem.details.iter().map(|line| escape(line)).collect();
    format!(
        r#"<{element} message="{message}">{}</{element}>"#,
        details.join("\n")
    )
}
