//! Scenarios from their text to their verdict, with a module that copies `data.value` to `data.result`.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::json;
use trimtab_engine::{
    Access, Action, Fault, Input, Limits, Logic, Manifest, Module, Permission, Plan, Scope, View,
};
use trimtab_files::{Document, Error, State};
use trimtab_model::Kind;

use crate::{Scenario, Script, Violation, play};

const HEAD: &str = "apiVersion: trimtab.dev/v1
kind: Scenario
modules: []
objects:
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {value: one}}
";

struct Echo;

impl Logic for Echo {
    fn reconcile(&self, input: &Input, view: View) -> (Result<Plan, Fault>, View) {
        let value = input.object.value()["data"]["value"].take();
        if value == "panic" {
            return (Err(Fault::new("the flux is too high")), view);
        }
        let patch = json!({"data": {"result": value}});
        let plan = Plan {
            reason: "echoing".into(),
            actions: vec![Action::guarded_patch(&input.object, patch)],
            ..Plan::default()
        };
        (Ok(plan), view)
    }
}

fn echo() -> Module {
    let manifest = Manifest {
        reconciles: vec![Access {
            scope: Scope::all(Kind::new("v1", "ConfigMap")),
            writes: [Permission::Patch].into(),
        }],
        ..Manifest::default()
    };
    Module::new("echo", Arc::new(Echo), manifest, Limits::default())
}

/// Reads a scenario in which `rest` starts on line 6.
fn script(rest: &str) -> Result<Script, Error> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, format!("{HEAD}{rest}\n")).unwrap();
    let (document, lines) = trimtab_files::read_with_lines(file.path())?.remove(0);
    let place = document.place.clone();
    let scenario = Scenario::read(document, lines, file.path())?;

    let documents = scenario.file.objects.iter().map(|value| Document {
        value: value.clone(),
        place: place.clone(),
    });
    let state = State::read(&[trimtab_files::Input {
        documents: documents.collect(),
        namespace: scenario.namespace.clone(),
        ..Default::default()
    }])?;
    let objects = state.objects().collect();
    let modules = BTreeMap::from([(0, vec![Arc::new(echo())])]);
    let script = Script::new(scenario, state.catalog, objects, modules);
    script.check_kinds()?;
    Ok(script)
}

fn run(rest: &str) -> Result<(), Violation> {
    play(&script(rest).unwrap(), &[], 0).result
}

/// All that a user is shown of the violation, which must mention `cause`.
#[track_caller]
fn fails_with(rest: &str, cause: &str) -> String {
    let violation = run(rest).expect_err(rest);
    let shown = format!("{}\n{}", violation.title, violation.details.join("\n"));
    assert!(shown.contains(cause), "{rest}\n{shown}");
    shown
}

fn expecting(expectation: &str) -> String {
    format!("steps:\n  - expect: {{{expectation}}}")
}

#[test]
fn each_kind_of_expectation_can_hold_and_can_fail() {
    for (holds, fails, shown) in [
        (
            "objects: [{kind: ConfigMap, data: {result: one}}]",
            "objects: [{kind: ConfigMap, data: {result: two}}]",
            "+ data.result: \"one\"",
        ),
        (
            "objects: [{kind: ConfigMap, data: {other: null}}]",
            "objects: [{kind: ConfigMap, data: {value: null}}]",
            "data.value",
        ),
        (
            "absent: [ConfigMap/b]",
            "absent: [ConfigMap/a]",
            "ConfigMap default/a",
        ),
        (
            "count: {ConfigMap: 1}",
            "count: {ConfigMap: 2}",
            "ConfigMap",
        ),
        (
            "cel: [ConfigMap.a.data.result == 'one']",
            "cel: [size(ConfigMap) == 0]",
            "where 1 == 0 is false",
        ),
        (
            "cel: [ConfigMap.a.data.result.startsWith('o')]",
            "cel: [ConfigMap.a.data.result.startsWith('t')]",
            r#"where startsWith("one", "t") is false"#,
        ),
        (
            "actions: [patch ConfigMap/a]",
            "actions: [delete ConfigMap/a]",
            "patch ConfigMap",
        ),
        (
            "noActions: [delete ConfigMap]",
            "noActions: [patch ConfigMap]",
            "patch ConfigMap",
        ),
        ("reasons: [echo]", "reasons: [silence]", "echoing"),
        ("reasons: [echo]", "noWrites: true", "patch ConfigMap"),
        ("reasons: [echo]", "errors: [flux]", "flux"),
    ] {
        assert_eq!(run(&expecting(holds)), Ok(()));
        fails_with(&expecting(fails), shown);
        let place = run(&expecting(fails)).unwrap_err().place.unwrap();
        assert_eq!(place.line, Some(7), "{fails}");
    }
}

#[test]
fn each_kind_of_invariant_can_hold_and_can_fail() {
    let with = |invariant| {
        format!(
            "steps: [{{patch: {{kind: ConfigMap, data: {{value: two}}}}}}]\n\
             invariants: [{{name: the rule, {invariant}}}]"
        )
    };
    for (holds, fails) in [
        (
            "always: size(ConfigMap) == 1",
            // This is so whenever the cluster is at rest, and not in between.
            "always: '!has(ConfigMap.a.data.result) || ConfigMap.a.data.result == ConfigMap.a.data.value'",
        ),
        (
            "of: ConfigMap, eachChange: after.data.value != 'three'",
            "of: ConfigMap, eachChange: after.data.value != 'two'",
        ),
    ] {
        assert_eq!(run(&with(holds)), Ok(()));
        fails_with(&with(fails), "the rule");
    }
}

#[test]
fn a_module_that_fails_fails_the_scenario_unless_that_is_expected() {
    let steps = "steps:\n  - patch: {kind: ConfigMap, data: {value: panic}}\n  - expect: ";
    fails_with(
        &format!("{steps}{{count: {{ConfigMap: 1}}}}"),
        "the flux is too high",
    );
    assert_eq!(run(&format!("{steps}{{errors: [flux]}}")), Ok(()));
}

#[test]
fn an_expectation_sees_only_the_writes_since_the_step_before_it() {
    let steps = "steps:
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: b}, data: {value: two}}
  - expect: {actions: [patch ConfigMap/b], noActions: [patch ConfigMap/a]}
  - restart: true
  - expect: {noWrites: true}
  - delete: ConfigMap/a
  - expect: {absent: [ConfigMap/a], count: {ConfigMap: 1}}";
    assert_eq!(run(steps), Ok(()));
    fails_with(
        &format!("{steps}\n  - delete: ConfigMap/a"),
        "there is no ConfigMap",
    );
}

#[test]
fn a_bad_scenario_is_refused_with_its_line() {
    let invariant = |rule| format!("invariants:\n  - name: rule\n    {rule}");
    for (rest, line, cause) in [
        ("steps:\n  - restart: true".into(), 1, "expects nothing"),
        (expecting(""), 7, "expects nothing"),
        (expecting("noWrite: true"), 7, "noWrites"),
        (
            expecting("absent: [ConfigMop/a]"),
            7,
            "did you mean `ConfigMap`?",
        ),
        (expecting("objects: [{data: {}}]"), 7, "needs a `kind`"),
        (
            expecting("objects: [{kind: ConfigMap, metadata: {name: 1}}]"),
            7,
            "in quotes",
        ),
        (
            expecting("cel: ['true || nope(1)']"),
            7,
            "column 9: unknown function `nope`",
        ),
        (
            "steps:\n  - {restart: true, delete: ConfigMap}".into(),
            7,
            "exactly one",
        ),
        ("steps:\n  - advance: soon".into(), 7, "duration"),
        ("namespace: Shop\noracles: [noLeaks]".into(), 6, "lowercase"),
        (invariant("always: size(ConfigMap"), 8, "bad CEL"),
        (
            invariant("always: after == {}"),
            8,
            "column 1: unknown variable `after`",
        ),
    ] {
        let error = script(&rest).err().expect(&rest);
        assert!(error.cause.contains(cause), "{rest}\n{error}");
        assert_eq!(error.place.line, Some(line), "{error}");
    }
}

#[test]
fn an_expression_has_time_and_the_libraries_of_kubernetes() {
    for expression in [
        "timestamp(0) + duration('1h') == timestamp('1970-01-01T01:00:00Z')",
        "ConfigMap.all(name, map, cel.bind(result, map.data.result, result.upperAscii() == 'ONE'))",
        "quantity('1Gi').isGreaterThan(quantity('1G'))",
    ] {
        assert_eq!(run(&expecting(&format!("cel: [\"{expression}\"]"))), Ok(()));
    }
}

#[test]
fn an_expression_that_would_take_all_memory_fails() {
    let doubling = ".map(s, s + s)".repeat(26);
    let expectation = format!("cel: [\"size(['ab']{doubling}) == 1\"]");
    fails_with(&expecting(&expectation), "costs more than the limit");
}

#[test]
fn an_expression_that_fails_does_not_quote_a_secret() {
    let start = "  - {apiVersion: v1, kind: Secret, metadata: {name: s}, data: {key: aHVudGVyMg==}}
steps:
  - patch: {kind: Secret, metadata: {name: s, labels: {a: b}}}
invariants:
  - name: rule";
    for (rule, cause) in [
        (
            "always: ConfigMap[Secret.s.data.key] == {}",
            "a key is missing",
        ),
        (
            "always: ip(Secret.s.data.key).family() == 4",
            "IP Address parse error",
        ),
        ("always: Secret.s.data.other == ''", "there is no `other`"),
        (
            "eachChange: ConfigMap[after.data.key] == {}\n    of: Secret",
            "a key is missing",
        ),
        (
            "eachChange: after.data.key + 1 == 2\n    of: Secret",
            "no such overload: _+_(string, int)",
        ),
    ] {
        let shown = fails_with(&format!("{start}\n    {rule}"), cause);
        assert!(!shown.contains("aHVudGVyMg"), "{shown}");
    }
}
