//! SARIF 2.1.0, with which a pull request shows each finding at its line.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::{Value, json};
use trimtab_files::Place;
use trimtab_journal::Record;
use trimtab_preview::Contest;
use url::Url;

/// One result, and the entry of its rule.
#[derive(Clone)]
pub struct Finding {
    rule: Value,
    result: Value,
}

impl Finding {
    fn new(id: String, message: String, place: Option<&Place>) -> Self {
        let mut result =
            json!({"ruleId": id, "level": "error", "message": {"text": escape(&message)}});
        if let Some(place) = place {
            let location = json!({
                "artifactLocation": {"uri": uri(&place.file)},
                "region": {"startLine": place.line.unwrap_or(1)},
            });
            result["locations"] = json!([{"physicalLocation": location}]);
        }
        let rule = json!({"id": id, "shortDescription": {"text": id}});
        Self { rule, result }
    }
}

/// A finding for each violation and each refused write, and one for a decision that fails.
pub fn of_decision(record: &Record<'_>, place: Option<&Place>) -> Vec<Finding> {
    let (module, object) = (record.module(), record.object());
    let finding = |rule: &str, message: &str| {
        Finding::new(
            format!("{module}/{rule}"),
            format!("{object}: {message}"),
            place,
        )
    };
    let mut findings = Vec::new();
    for violation in record.violations() {
        let mut own = finding(&violation.rule, &violation.message);
        if violation.warn {
            own.result["level"] = "warning".into();
        }
        if let Some(severity) = &violation.severity {
            own.result["properties"] = json!({"severity": severity});
            own.rule["properties"] =
                json!({"security-severity": score(severity), "tags": ["security"]});
        }
        findings.push(own);
    }
    for step in record.steps() {
        let refusal = step
            .refusal()
            .map(|cause| format!("{step} would be refused: {cause}"));
        findings.extend(refusal.map(|message| finding("(refused write)", &message)));
    }
    findings.extend(
        record
            .reason()
            .err()
            .map(|cause| finding("(failure)", &cause)),
    );
    findings
}

pub fn of_contest(contest: &Contest<'_>) -> Finding {
    let id = format!("{}/(refused write)", contest.later.module);
    Finding::new(id, contest.to_string(), None)
}

pub fn report(findings: Vec<Finding>) -> String {
    let mut rules = BTreeMap::new();
    let mut results = Vec::new();
    for Finding { rule, result } in findings {
        rules.entry(rule["id"].to_string()).or_insert(rule);
        results.push(result);
    }
    let driver = json!({
        "name": "trimtab",
        "version": env!("CARGO_PKG_VERSION"),
        "rules": Vec::from_iter(rules.into_values()),
    });
    let report = json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{"tool": {"driver": driver}, "results": results}],
    });
    format!("{report:#}\n")
}

/// A score within the CVSS range that has this name.
fn score(severity: &str) -> &'static str {
    match severity {
        "critical" => "9.5",
        "high" => "8.0",
        "medium" => "5.5",
        "low" => "2.0",
        _ => "0.0",
    }
}

/// In a message, `[text](target)` would be a link.
fn escape(text: &str) -> String {
    text.replace("](", "\\](")
}

/// A file below the working directory gets a relative URI, which is how a repository knows it.
fn uri(file: &str) -> String {
    let urls = std::env::current_dir().ok().and_then(|folder| {
        let file = Url::from_file_path(folder.join(Path::new(file))).ok()?;
        Some((Url::from_directory_path(folder).ok()?, file))
    });
    let Some((folder, file)) = urls else {
        return file.into();
    };
    let relative = file.as_str().strip_prefix(folder.as_str());
    // A colon in the first segment would make a scheme of it.
    relative.map_or(file.to_string(), |own| own.replace(':', "%3A"))
}
