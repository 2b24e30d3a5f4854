//! From `variables`, `matchConditions` and `validations` to their like in a module.

use serde_json::Value;
use trimtab_cel::closing_brace;
use trimtab_conventions::names;
use trimtab_engine::PolicyViolation;

use super::expression::{Expressions, ended};
use super::findings::Findings;
use super::module::{Rule, Variable};
use super::source::{Source, list, text};

const SEVERITY: &str = "policies.kyverno.io/severity";

/// This leaves room for a number in a label value.
const MAX_STEM: usize = 58;

pub fn variables(
    source: &Source<'_>,
    expressions: &mut Expressions,
    findings: &mut Findings,
) -> Vec<Variable> {
    let mut variables = Vec::<Variable>::new();
    for (index, variable) in list(&source.spec()["variables"]).iter().enumerate() {
        let path = format!("spec.variables[{index}]");
        let name = text(&variable["name"]);
        if variables.iter().any(|earlier| earlier.name == name) {
            findings.refuse(&format!("{path}.name"), &format!("`{name}` is taken"));
        }
        variables.push(Variable {
            name: name.into(),
            expression: expressions.carry(text(&variable["expression"]), &path, findings),
        });
    }
    variables
}

pub fn conditions(
    source: &Source<'_>,
    expressions: &mut Expressions,
    findings: &mut Findings,
) -> Vec<String> {
    let mut conditions = Vec::new();
    for (index, condition) in list(&source.spec()["matchConditions"]).iter().enumerate() {
        let path = format!("spec.matchConditions[{index}]");
        conditions.push(expressions.carry(text(&condition["expression"]), &path, findings));
    }
    conditions
}

pub fn rules(
    source: &Source<'_>,
    expressions: &mut Expressions,
    findings: &mut Findings,
) -> Vec<Rule> {
    let validations = list(&source.spec()["validations"]);
    if validations.is_empty() {
        findings.refuse(
            "spec.validations",
            "there are none, and a module needs a rule",
        );
    }
    if !list(&source.spec()["auditAnnotations"]).is_empty() {
        findings.note(
            "spec.auditAnnotations is left out, since a module writes nothing to the audit log",
        );
    }

    let stem = stem(source.name());
    let severity = severity(source, findings);
    let mut rules = Vec::new();
    for (index, validation) in validations.iter().enumerate() {
        let path = format!("spec.validations[{index}]");
        if !validation["reason"].is_null() {
            findings.note("a validation's `reason` is left out, since a rule does not choose the status of a refusal");
        }
        rules.push(Rule {
            name: match validations.len() {
                1 => stem.into(),
                _ => format!("{stem}-{}", index + 1),
            },
            severity,
            require: expressions.carry(text(&validation["expression"]), &path, findings),
            message: message(validation, &path, expressions, findings),
        });
    }
    rules
}

/// A validation has no name, so its rule is called after the policy.
fn stem(policy: &str) -> &str {
    let start = policy.get(..MAX_STEM).unwrap_or(policy);
    match start.trim_end_matches(['-', '.']) {
        stem if !stem.is_empty() && names::is_label_value(stem) => stem,
        _ => "validation",
    }
}

fn severity(source: &Source<'_>, findings: &mut Findings) -> Option<&'static str> {
    let given = source.policy["metadata"]["annotations"][SEVERITY].as_str()?;
    let known = PolicyViolation::SEVERITIES
        .into_iter()
        .find(|known| known.eq_ignore_ascii_case(given));
    if known.is_none() {
        findings.note(&format!(
            "the severity `{given}` is left out, since it is none of {}",
            PolicyViolation::SEVERITIES.join(", ")
        ));
    }
    known
}

fn message(
    validation: &Value,
    path: &str,
    expressions: &mut Expressions,
    findings: &mut Findings,
) -> Option<String> {
    let expression = text(&validation["messageExpression"]);
    if expression.trim().is_empty() {
        let message = text(&validation["message"]).trim();
        return (!message.is_empty()).then(|| message.replace("${", "$${"));
    }

    let path = format!("{path}.messageExpression");
    let expression = ended(&expressions.carry(expression, &path, findings));
    if closing_brace(&format!("{expression}}}")) != Some(expression.len()) {
        findings.refuse_if_alone(
            &path,
            "a comment has a lone brace, which a template cannot hold",
        );
    }
    Some(format!("${{{expression}}}"))
}
