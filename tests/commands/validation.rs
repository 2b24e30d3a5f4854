//! What the commands make of a CRD's validation.

use serde_json::{Value, json};
use trimtab_testkit::{Scratch, Trimtab};

use crate::{NOW, item, resource};

/// The CRD of a kind in `test.dev/v1`, whose root has these properties.
fn crd(kind: &str, properties: Value) -> Value {
    let plural = format!("{}s", kind.to_lowercase());
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.test.dev")},
        "spec": {
            "group": "test.dev",
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [{
                "name": "v1",
                "served": true,
                "storage": true,
                "subresources": {"status": {}},
                "schema": {"openAPIV3Schema": {"type": "object", "properties": properties}},
            }],
        },
    })
}

fn object(kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": "test.dev/v1", "kind": kind, "metadata": {"name": name}, "spec": spec})
}

fn anything() -> Value {
    json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}

/// The CRD of a kind whose spec has one field, `size`.
fn sized(kind: &str, size: Value) -> Value {
    crd(
        kind,
        json!({"spec": {"type": "object", "properties": {"size": size}}, "status": anything()}),
    )
}

/// A folder with `state.yaml` and `module.yaml`.
struct Case(Scratch);

impl Case {
    /// Each object takes two lines of the state, so the one at index `i` starts on line `2 * i + 1`.
    fn new(objects: &[Value], module: Value) -> Self {
        let scratch = Scratch::default();
        let lines = Vec::from_iter(objects.iter().map(Value::to_string));
        scratch.file("state.yaml", lines.join("\n---\n"));
        resource(&scratch, "module", module);
        Self(scratch)
    }

    /// Each App gets these children.
    fn with_children(objects: &[Value], templates: &[Value]) -> Self {
        let children = Vec::from_iter(
            templates
                .iter()
                .map(|template| json!({"template": template})),
        );
        let config =
            json!({"owner": {"apiVersion": "test.dev/v1", "kind": "App"}, "children": children});
        Self::new(
            objects,
            json!({"source": "builtin:generation-gate", "config": config}),
        )
    }

    /// Each App gets a Box of its name and size.
    fn with_boxes(objects: &[Value]) -> Self {
        Self::with_children(
            objects,
            &[object(
                "Box",
                "${metadata.name}",
                json!({"size": "${spec.size}"}),
            )],
        )
    }

    fn command(&self, name: &str) -> Trimtab {
        Trimtab::new([name, "--now", NOW, "-f", "state.yaml", "-m", "module.yaml"])
            .folder(self.0.path(""))
    }

    fn scenario(&self, name: &str, steps: Value) {
        let scenario = json!({
            "apiVersion": "trimtab.dev/v1",
            "kind": "Scenario",
            "modules": ["module.yaml"],
            "files": ["state.yaml"],
            "steps": steps,
        });
        self.0.file(name, scenario.to_string());
    }

    fn test(&self) -> Trimtab {
        Trimtab::new(["test", "."]).folder(self.0.path(""))
    }
}

fn refusals(plan: &Value) -> Vec<&str> {
    let actions = plan["decisions"][0]["actions"].as_array().unwrap();
    actions
        .iter()
        .filter_map(|action| action["refusal"].as_str())
        .collect()
}

#[test]
fn a_modules_invalid_write_shows_in_the_plan_and_fails_in_a_scenario() {
    let case = Case::with_boxes(&[
        sized("App", json!({"type": "integer"})),
        sized("Box", json!({"type": "integer", "maximum": 3})),
        object("App", "a", json!({"size": 4})),
    ]);
    let message = "Box.test.dev \"a\" is invalid: spec.size: Invalid value: 4: \
        spec.size in body should be less than or equal to 3";
    let text = case.command("plan").run();
    text.prints(&format!("would be refused: {message}"))
        .prints("1 write would be refused");
    assert_eq!(
        refusals(&case.command("plan").args(["-o", "json"]).run().json()),
        [message]
    );

    case.scenario(
        "s.yaml",
        json!([{"expect": {"errors": [message], "absent": ["Box/a"]}}]),
    );
    case.test().run().exits(0);
}

#[test]
fn a_scenarios_own_step_is_refused_too() {
    let rules = json!([{"rule": "self >= oldSelf", "message": "cannot shrink"}]);
    let case = Case::with_boxes(&[
        sized(
            "App",
            json!({"type": "integer", "x-kubernetes-validations": rules}),
        ),
        object("App", "a", json!({"size": 2})),
    ]);
    let resize = |size: i64| {
        let spec = json!({"size": size});
        json!([{"patch": object("App", "a", spec.clone())}, {"expect": {"objects": [object("Box", "a", spec)]}}])
    };
    case.scenario("s.yaml", resize(3));
    case.test().run().exits(0);
    case.scenario("s.yaml", resize(1));
    case.test()
        .run()
        .exits(1)
        .prints(r#"spec.size: Invalid value: "integer": cannot shrink"#);
}

#[test]
fn an_object_from_a_file_gets_its_defaults() {
    let case = Case::with_boxes(&[
        sized("App", json!({"type": "integer", "default": 7})),
        object("App", "a", json!({})),
    ]);
    let output = case.command("simulate").args(["-o", "json"]).run().exits(0);
    assert_eq!(item(&output.json(), "Box", "a")["spec"]["size"], 7);
    assert!(!output.stderr.contains("CRD"), "{}", output.stderr);
}

#[test]
fn an_invalid_object_is_loaded_with_a_warning_and_can_still_be_written() {
    let case = Case::with_boxes(&[
        sized("App", json!({"type": "integer", "maximum": 3})),
        object("App", "a", json!({"size": 4})),
    ]);
    let warning = "state.yaml:3: App default/a does not fit its CRD: spec.size: Invalid value";
    let simulated = case
        .command("simulate")
        .args(["-o", "json"])
        .run()
        .exits(0)
        .logs(warning)
        .json();
    assert!(item(&simulated, "App", "a")["status"].is_object());

    let label = json!({"kind": "App", "metadata": {"name": "a", "labels": {"x": "y"}}});
    case.scenario(
        "one.yaml",
        json!([{"patch": label}, {"expect": {"objects": [label]}}]),
    );
    case.scenario("two.yaml", json!([{"expect": {"count": {"Box": 1}}}]));
    let tested = case.test().run().exits(0).prints("2 passed");
    assert_eq!(
        tested.stderr.matches(warning).count(),
        1,
        "{}",
        tested.stderr
    );
}

#[test]
fn the_warnings_for_a_dump_are_few() {
    let mut objects = vec![sized("App", json!({"type": "string"}))];
    objects
        .extend((0..25).map(|index| object("App", &format!("a{index}"), json!({"size": index}))));
    let output = Case::with_boxes(&objects)
        .command("plan")
        .run()
        .logs("15 more invalid objects");
    assert_eq!(output.stderr.matches("does not fit its CRD").count(), 10);
}

#[test]
fn what_cannot_be_evaluated_is_reported_once() {
    let rules = json!([{"rule": "self.isFromTheFuture()"}]);
    let case = Case::with_boxes(&[
        sized("App", json!({"type": "string"})),
        sized(
            "Box",
            json!({"type": "string", "pattern": "(?=x)", "x-kubernetes-validations": rules}),
        ),
        object("App", "a", json!({"size": "small"})),
        object("App", "b", json!({"size": "large"})),
    ]);
    case.scenario("one.yaml", json!([{"expect": {"count": {"Box": 2}}}]));
    case.scenario("two.yaml", json!([{"expect": {"count": {"Box": 2}}}]));
    for command in [case.command("plan"), case.command("simulate"), case.test()] {
        let log = command
            .run()
            .exits(0)
            .logs("unknown function `isFromTheFuture`")
            .stderr;
        assert_eq!(
            log.matches("rule for spec.size cannot be evaluated")
                .count(),
            1,
            "{log}"
        );
        assert_eq!(
            log.matches("pattern for spec.size cannot be evaluated")
                .count(),
            1,
            "{log}"
        );
    }
}

#[test]
fn a_refusal_hides_a_secrets_value() {
    let password = "hunter\"2";
    let secret = json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": "s"},
        "stringData": {"password": password},
    });
    let case = Case::with_children(
        &[
            sized("App", json!({"type": "integer"})),
            sized("Box", json!({"type": "string", "format": "ipv4"})),
            object("App", "a", json!({})),
            object("Box", "old", json!({"size": password})),
        ],
        &[secret, object("Box", "new", json!({"size": password}))],
    );
    for format in ["text", "json"] {
        let output = case.command("plan").args(["-o", format]).run();
        let output = output
            .prints("must be of type ipv4")
            .logs("Box default/old does not fit");
        let all = format!("{}{}", output.stdout, output.stderr);
        assert!(!all.contains("hunter"), "{all}");
    }
}

#[test]
fn a_symbol_is_never_the_cause_of_a_refusal_and_hides_no_other() {
    let generation = json!({"type": "integer", "x-kubernetes-validations": [{"rule": "self > 0"}]});
    let mut entry = anything();
    entry["properties"] = json!({"lastGeneration": generation});
    let mut status = anything();
    status["properties"] =
        json!({"generations": {"type": "array", "items": entry}, "phase": {"type": "string"}});
    let labels = json!({"app": "a"});
    let template = json!({"metadata": {"labels": labels}, "spec": {"containers": [{"name": "c", "image": "i"}]}});
    let config = json!({
        "operator": {"apiVersion": "test.dev/v1", "kind": "App", "namespace": "default", "name": "a"},
        "version": "1",
        "deployment": {
            "metadata": {"name": "d", "namespace": "default"},
            "spec": {"selector": {"matchLabels": labels}, "template": template},
        },
    });
    let plan = |status: &Value| {
        let objects = [
            crd("App", json!({"spec": anything(), "status": status})),
            object("App", "a", json!({})),
        ];
        let case = Case::new(
            &objects,
            json!({"source": "builtin:workload", "config": config}),
        );
        case.command("plan")
            .args(["-o", "json"])
            .run()
            .prints("<generation of Deployment default/d>")
            .json()
    };
    assert!(refusals(&plan(&status)).is_empty());
    status["required"] = json!(["phase"]);
    let refused = refusals(&plan(&status)).concat();
    assert!(
        refused.contains("status.phase: Required value"),
        "{refused}"
    );
    assert!(!refused.contains("lastGeneration"), "{refused}");
}
