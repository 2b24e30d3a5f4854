//! `trimtab check -m MODULE -f FILES` in a failing world, under races, and for what it reaches.

use serde_json::Value;
use trimtab_testkit::{Output, Scratch, Trimtab, example};

use crate::{changed_example, check_example, fails_test_too};

const READY: &str = "${ready.servers && ready.service}";

fn check_web_app(scratch: &Scratch, old: &str, new: &str) -> Trimtab {
    let module = changed_example(scratch, "rules/web-app/module.yaml", old, new);
    check_example(scratch, "rules/web-app", &module).args(["--depth=0"])
}

/// A policy for ConfigMaps, checked on the ConfigMap `a` and on `more`.
fn check_policy(scratch: &Scratch, config: &str, more: &str) -> Output {
    let mut config: Value = trimtab_testkit::documents(config).remove(0);
    config["match"] =
        serde_json::json!({"apiVersion": "v1", "kind": "ConfigMap", "selector": "app"});
    let spec = serde_json::json!({"source": "builtin:rules", "config": config});
    let sample = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, labels: {app: x}}, data: {size: small}}";
    let state = scratch.file("state.yaml", format!("{sample}\n---\n{more}"));
    let module = crate::resource(scratch, "policy", spec);
    let check = Trimtab::new(["check", "--depth=0", "-m", &module, "-f", &state]);
    check.folder(scratch.path("")).run()
}

#[test]
fn ready_while_a_rollout_stalls_is_a_failure() {
    // The first ignores the servers, and the second takes their old Pods for the new ones.
    for (ready, told) in [
        (
            "${ready.database}",
            "but Deployment default/shop has stalled",
        ),
        (
            "${children.servers.?status.availableReplicas.orValue(0) > 0}",
            "is edited, and what that starts fails",
        ),
    ] {
        let scratch = Scratch::default();
        let check = check_web_app(&scratch, READY, ready).args(["--skip=staleStatus"]);
        let output = check.run().exits(1).prints(told);
        let output = output.prints("WebApp default/shop says Ready=True");
        fails_test_too(&scratch, &output.prints("The oracle is truthful."));
    }
}

#[test]
fn a_version_before_its_rollout_is_a_failure() {
    let scratch = Scratch::default();
    let spec = serde_json::json!({"source": "builtin:rules", "config": {
        "match": {"apiVersion": "apps/v1", "kind": "Deployment"},
        "rules": [{"name": "version", "mutate": {"metadata": {"annotations": {"version": "1"}}}}],
    }});
    let module = crate::resource(&scratch, "hasty", spec);
    let check = check_example(&scratch, "expose", &module).args(["--depth=0"]);
    check
        .run()
        .exits(1)
        .prints("every rollout and Job fails")
        .prints("says metadata.annotations.version: 1");
}

#[test]
fn ready_without_a_child_for_want_of_an_input_is_a_failure() {
    let scratch = Scratch::default();
    let spec = serde_json::json!({"source": "builtin:rules", "config": {
        "match": {"apiVersion": "example.com/v1", "kind": "WebApp"},
        "reads": {"settings": {"apiVersion": "v1", "kind": "ConfigMap", "name": "settings"}},
        "rules": [
            {"name": "account", "when": "reads.settings != null",
                "generate": {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "${object.metadata.name}"}}},
            {"name": "report", "status": {"conditions": [{"type": "Ready", "status": true}]}},
        ],
    }});
    let module = crate::resource(&scratch, "careless", spec);
    let input = scratch.file(
        "input.yaml",
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}",
    );
    check_example(&scratch, "rules/web-app", &module)
        .args(["--depth=0", "-f", &input])
        .run()
        .exits(1)
        .prints("ConfigMap default/settings is missing, and so is ServiceAccount default/shop");
}

#[test]
fn the_clock_passes_a_requeue() {
    let scratch = Scratch::default();
    let late =
        "${ready.servers || now > timestamp(object.metadata.creationTimestamp) + duration('90s')}";
    check_web_app(&scratch, READY, late)
        .run()
        .exits(1)
        .prints("then time passes")
        .prints("says Ready=True");
}

#[test]
fn an_edit_that_a_create_only_child_misses_is_a_failure() {
    let config = |options: &str| {
        format!(
            "rules: [{{name: copy, {options} generate: {{apiVersion: v1, kind: ServiceAccount,
            metadata: {{name: '${{object.metadata.name}}', annotations: {{size: \"${{object.?data.size}}\"}}}}}}}}]"
        )
    };
    let scratch = Scratch::default();
    let output = check_policy(&scratch, &config("createOnly: true,"), "").exits(1);
    let output = output.prints("the edit of data.size of ConfigMap default/a does not get here");
    fails_test_too(&scratch, &output.prints("The oracle is editsArrive."));

    check_policy(
        &scratch,
        &config("leaveAlone: [metadata.annotations.size],"),
        "",
    )
    .exits(0);
}

#[test]
fn two_owners_that_want_one_child_are_a_failure() {
    let config = "rules: [{name: one, generate: {apiVersion: v1, kind: ServiceAccount, metadata: {name: fixed}}}]";
    check_policy(&Scratch::default(), config, "")
        .exits(1)
        .prints("ConfigMap default/a2 wants ServiceAccount default/fixed, which was made for ConfigMap default/a");
}

#[test]
fn it_builds_on_a_story_that_brings_a_new_reason() {
    // It takes three edits to reach the last rule, which then keeps a child that a new owner would not get.
    let config = "rules:
      - {name: one, when: \"object.?data.a.orValue('') == 'x'\", require: 'true'}
      - {name: two, when: \"object.?data.a.orValue('') == 'x' && object.?data.b.orValue('') == 'y'\", require: 'false'}
      - {name: three, when: \"object.?data.a.orValue('') == 'x' && object.?data.b.orValue('') == 'y' && object.?data.c.orValue('') == 'z'\", require: 'false'}
      - {name: typo, when: \"object.metadata.name == ''\", require: 'false'}";
    check_policy(&Scratch::default(), config, "")
        .exits(0)
        .prints("  1 rule never held: policy/typo\n")
        .prints("  1 rule that no object broke: policy/one\n");
}

#[test]
fn it_takes_values_from_a_components_strings() {
    // Nothing but the component knows of the state Removed. The policy tells whether a story has had it.
    let scratch = Scratch::default();
    let pattern = ", pattern: '^(Force|Managed|Removed|Unmanaged)$'";
    let crd = changed_example(&scratch, "endpoint-health/crd.yaml", pattern, "");
    let [module, state] =
        ["module", "state"].map(|name| example(&format!("endpoint-health/{name}.yaml")));
    let spec = serde_json::json!({"source": "builtin:rules", "config": {
        "match": {"apiVersion": "operator.openshift.io/v1", "kind": "Authentication"},
        "rules": [{"name": "removed", "when": "object.?spec.managementState.orValue('') == 'Rem' + 'oved'", "require": "false"}],
    }});
    let witness = crate::resource(&scratch, "witness", spec);
    let check = || {
        Trimtab::new([
            "check",
            "--depth=0",
            "-m",
            &witness,
            "-f",
            &crd,
            "-f",
            &state,
        ])
    };
    check().run().exits(0).prints("1 rule never held");
    let output = check().args(["-m", &module]).run().exits(0);
    assert!(!output.stdout.contains("never held"), "{}", output.stdout);
}

#[test]
fn a_module_may_clear_a_trigger_in_its_owners_spec() {
    let scratch = Scratch::default();
    let spec = serde_json::json!({"source": "builtin:rules", "config": {
        "match": {"apiVersion": "example.com/v1", "kind": "App"},
        "rules": [
            {"name": "clear", "when": "object.?spec.restart.orValue(false) == true", "keep": true,
                "mutate": {"spec": {"restart": false, "stamp": "restarted"}}},
            {"name": "map", "generate": {"apiVersion": "v1", "kind": "ConfigMap",
                "metadata": {"name": "${object.metadata.name}"}, "data": {"has": "${string(object.?spec.stamp.hasValue())}"}}},
        ],
    }});
    let module = crate::resource(&scratch, "one-shot", spec);
    let app = "{apiVersion: example.com/v1, kind: App, metadata: {name: a, namespace: default}, spec: {restart: false}}";
    Trimtab::new([
        "check",
        "--depth=0",
        "--skip=noOverride",
        "-m",
        &module,
        "-f",
        "-",
    ])
    .stdin(app)
    .folder(scratch.path(""))
    .run()
    .exits(0)
    .prints("App spec.restart");
}

#[test]
fn a_patch_into_a_default_keeps_the_rest_of_it() {
    let scratch = Scratch::default();
    let field = "replicas: {type: integer, minimum: 0}";
    let limits = "limits: {type: object, additionalProperties: {type: string}, default: {cpu: '1', memory: 1Gi}}";
    let crd = changed_example(&scratch, "rules/web-app/crd.yaml", field, limits);
    let config = serde_json::json!({
        "match": {"apiVersion": "example.com/v1", "kind": "WebApp"},
        "rules": [{"name": "map", "generate": {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "data": "${object.spec.limits}"}}],
    });
    let scenario = serde_json::json!({
        "apiVersion": "trimtab.dev/v1", "kind": "Scenario", "oracles": ["sameEnd"],
        "modules": [crate::resource(&scratch, "copy", serde_json::json!({"source": "builtin:rules", "config": config}))],
        "files": [crd],
        "objects": [{"apiVersion": "example.com/v1", "kind": "WebApp", "metadata": {"name": "a"}, "spec": {"image": "a"}}],
        "steps": [{"patch": {"kind": "WebApp", "spec": {"limits": {"cpu": "2"}}}}],
    });
    Trimtab::new(["test", &scratch.file("scenario.json", scenario.to_string())])
        .run()
        .exits(0);
}

#[test]
fn a_child_job_that_no_host_saw_end_may_run_again() {
    let scratch = Scratch::default();
    let job = "{apiVersion: batch/v1, kind: Job, metadata: {name: run}, spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}}";
    let config = format!(
        "{{match: {{apiVersion: v1, kind: ConfigMap, name: a}}, rules: [{{name: run, generate: {job}}}]}}"
    );
    let spec = serde_json::json!({"source": "builtin:rules", "config": trimtab_testkit::documents(&config)[0]});
    Trimtab::new([
        "check",
        "-m",
        &crate::resource(&scratch, "once", spec),
        "-f",
        "-",
    ])
    .stdin("{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}")
    .folder(scratch.path(""))
    .run()
    .exits(0)
    .prints("with up to 2 faults");
}
