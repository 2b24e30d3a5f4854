//! Holds a real server to the tables of expressions and formats that `trimtab-cel` is held to.

use serde_json::{Value, json};
use trimtab_testkit::{ControlPlane, eventually};

const EXPRESSIONS: &str = include_str!("../../guests/cel/tests/expressions.txt");
const FORMATS: &str = include_str!("../../guests/cel/tests/formats.txt");
const SELF: &str = include_str!("../../guests/cel/tests/self.json");

/// Each case of a table, as its first word and the rest.
fn cases(table: &str) -> Vec<(&str, &str)> {
    let mut cases = Vec::new();
    for line in table
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
    {
        let (outcome, rest) = line.split_once(' ').unwrap();
        cases.push((outcome, rest.trim_start()));
    }
    cases
}

fn definition(kind: &str, spec: &Value) -> String {
    let plural = format!("{}s", kind.to_lowercase());
    let schema = json!({"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}});
    let definition = json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.cel.example.com")},
        "spec": {
            "group": "cel.example.com",
            "scope": "Cluster",
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
        },
    });
    definition.to_string()
}

/// What the server has against creating `manifest`, a line for each cause.
fn complaints(plane: &ControlPlane, manifest: &str) -> String {
    plane
        .try_kubectl(&["create", "--dry-run=server", "-f", "-"], manifest)
        .err()
        .unwrap_or_default()
}

/// Defines `kind` with this schema for its spec, and gives what the server has against `spec`.
fn judge(plane: &ControlPlane, kind: &str, schema: &Value, spec: &Value) -> String {
    plane.kubectl(&["create", "-f", "-"], &definition(kind, schema));
    let object = json!({"apiVersion": "cel.example.com/v1", "kind": kind, "metadata": {"name": "a"}, "spec": spec});
    let mut answer = String::new();
    eventually("the server judges the object", || {
        answer = complaints(plane, &object.to_string());
        answer.contains("is invalid")
    });
    answer
}

#[test]
fn the_server_gives_each_expression_the_outcome_in_the_table() {
    let Some(plane) = ControlPlane::shared() else {
        return;
    };
    let given: Value = serde_json::from_str(SELF).unwrap();
    let schema = |rules: &[Value]| json!({"type": "object", "properties": given["properties"], "x-kubernetes-validations": rules});
    let cases = cases(EXPRESSIONS);

    // One CRD with every rule shows which are refused, and a second with the others what they give.
    let mut rules = Vec::new();
    for (index, (_, rest)) in cases.iter().enumerate() {
        let (expression, _) = rest.split_once(" => ").unwrap_or((rest, ""));
        rules.push(json!({"rule": expression, "message": format!("case {index};")}));
    }
    let refusals = complaints(plane, &definition("Expression", &schema(&rules)));
    assert!(
        !refusals.contains("estimated rule cost"),
        "a case is too costly to be tried: {refusals}"
    );
    let is_refused =
        |index: usize| refusals.contains(&format!("x-kubernetes-validations[{index}].rule"));
    let accepted = (0..rules.len()).filter(|index| !is_refused(*index));
    let accepted = Vec::from_iter(accepted.map(|index| rules[index].clone()));
    let answer = judge(plane, "Expression", &schema(&accepted), &given["object"]);

    let mut wrong = Vec::new();
    for (index, (outcomes, rest)) in cases.iter().enumerate() {
        let (_here, expected) = outcomes.split_once('/').unwrap_or(("", outcomes));
        let (_, words) = rest.split_once(" => ").unwrap_or((rest, ""));
        let complaint = answer
            .lines()
            .find(|line| line.ends_with(&format!("case {index};")));
        let found = match complaint {
            _ if is_refused(index) => "refused",
            Some(line) if line.contains("rule: case") => "fails",
            Some(_) => "false",
            None => "true",
        };
        let complaint = complaint.unwrap_or_default();
        if found != expected || !complaint.contains(words) {
            wrong.push(format!("{outcomes} {rest}\n    got: {found} {complaint}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn the_server_judges_each_format_as_the_table_says() {
    let Some(plane) = ControlPlane::shared() else {
        return;
    };
    let cases = cases(FORMATS);
    let mut schema = json!({"type": "object"});
    let mut spec = json!({});
    for (index, (_, rest)) in cases.iter().enumerate() {
        let (format, text) = rest.split_once(' ').unwrap_or((rest, ""));
        schema["properties"][format!("case{index}")] = json!({"type": "string", "format": format});
        spec[format!("case{index}")] = text.into();
    }
    let answer = judge(plane, "Format", &schema, &spec);

    let mut wrong = Vec::new();
    for (index, (expected, rest)) in cases.iter().enumerate() {
        let found = if answer.contains(&format!("spec.case{index}:")) {
            "invalid"
        } else {
            "valid"
        };
        if found != *expected {
            wrong.push(format!("{expected} {rest}"));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}
