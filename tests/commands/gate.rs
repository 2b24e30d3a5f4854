//! `plan` as a pull request's gate, which cannot pass on nothing.

use trimtab_testkit::{Output, Scratch, Trimtab, site};

use crate::resource;

const WEB: &str = "
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: 'web:1'}]}}";
const MATCH: &str = "match: {apiVersion: apps/v1, kind: Deployment}";

fn plan(config: &str, state: &str, args: &[&str]) -> Output {
    let scratch = Scratch::default();
    let module = resource(&scratch, "p", site::rules(config));
    let plan = Trimtab::new(["plan", "-f", "-", "-m", &module]).args(args);
    plan.stdin(state).run()
}

#[test]
fn a_refused_write_fails_in_every_format() {
    let config = format!(
        "{MATCH}\nrules: [{{name: r, mutate: {{spec: {{template: {{spec: {{containers: [{{name: agent}}]}}}}}}}}}}]"
    );
    let scratch = Scratch::default();
    let report = scratch.path("report.xml");
    for format in ["text", "json", "yaml", "markdown"] {
        let output = plan(&config, WEB, &["-o", format, "--junit", &report]);
        output.exits(1).prints("containers[1].image is required");
    }
    assert!(
        std::fs::read_to_string(report)
            .unwrap()
            .contains(r#"failures="1""#)
    );
}

#[test]
fn a_kind_that_cannot_exist_and_empty_input_are_errors() {
    let config = format!("{MATCH}\nrules: [{{name: r, require: 'true'}}]");
    plan(
        &config,
        &format!("{WEB}\n---\n{{apiVersion: v1, kind: Config, metadata: {{name: a}}}}"),
        &[],
    )
    .exits(0);
    for (right, wrong, hint) in [
        (
            "kind: Deployment",
            "kind: Deploymnet",
            "did you mean `Deployment`?",
        ),
        (
            "kind: Deployment",
            "kind: deployment",
            "did you mean `Deployment`?",
        ),
        ("Deployment", "Ｄｅｐｌｏｙｍｅｎｔ", "kind"),
        ("apps/v1", "v1", "did you mean `apiVersion: apps/v1`?"),
        (
            "apps/v1",
            "extensions/v1beta1",
            "did you mean `apiVersion: apps/v1`?",
        ),
    ] {
        plan(&config.replace(right, wrong), WEB, &[])
            .exits(2)
            .logs(hint);
        plan(&config, &WEB.replace(right, wrong), &[])
            .exits(2)
            .logs(hint);
    }
    for nothing in [
        "",
        "---\n# no resources\n",
        "{apiVersion: v1, kind: List, items: []}",
    ] {
        plan(&config, nothing, &[]).exits(2).logs("holds no object");
    }
}

#[test]
fn a_failing_rule_or_message_hides_no_violation() {
    let rules = "
rules:
  - {name: fails, require: \"object.metadata.labels.team != ''\"}
  - {name: items, forEach: [{}, {a: 1}], require: item.a == 2, message: 'a is ${item.a}'}
  - {name: message, require: 'false', message: '${object.metadata.labels.owner}'}";
    let config = format!("{MATCH}{rules}");
    plan(&config, WEB, &[])
        .exits(1)
        .prints("failed: rule fails")
        .prints("violates items: a is 1")
        .prints("violates message: this is false: false; its message fails")
        .prints("1 decision failed; 2 violations");
}

#[test]
fn a_field_that_no_schema_has_brings_a_warning() {
    let rules = "
reads: {maps: {apiVersion: v1, kind: ConfigMap}}
variables:
  - {name: pod, expression: object.spec.template.spec}
  - {name: defined, expression: has(variables.pod)}
rules:
  - {name: a, require: 'variables.defined && !variables.pod.?hostNetwrok.orValue(false)'}
  - {name: b, forEach: variables.pod.containers, require: '!has(item.imag) && !has(item.resources.limits)'}
  - {name: c, require: 'reads.maps.all(m, !has(m.dta))'}
  - {name: e, require: 'variables.pod.?volumes.orValue([]).all(v, !has(v.hostpath))'}
  - {name: f, require: '(variables.pod.containers + variables.pod.?initContainers.orValue([])).all(c, has(c.name))'}
  - {name: d, require: \"object.metadata.?labels.anything.orValue('') == ''\"}";
    let output = plan(&format!("{MATCH}{rules}"), WEB, &[])
        .exits(0)
        .logs("rules[0].require: no Deployment has the field spec.template.spec.hostNetwrok; did you mean `hostNetwork`?")
        .logs("spec.template.spec.containers[*].imag; did you mean `image`?")
        .logs("volumes[*].hostpath; did you mean `hostPath`?")
        .logs("no ConfigMap has the field dta");
    assert_eq!(output.stderr.matches("has the field").count(), 4);
}

#[test]
fn a_policy_does_not_pass_what_it_has_not_seen() {
    let config = "match: {apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler}\nrules: [{name: r, require: 'false'}]";
    let older = "{apiVersion: autoscaling/v1, kind: HorizontalPodAutoscaler, metadata: {name: a}}";
    plan(config, older, &[])
        .exits(2)
        .logs("files are not converted");
    plan(config, WEB, &["-o", "json"])
        .exits(0)
        .logs("p has judged no object");
}

#[test]
fn a_mutation_of_a_field_that_no_schema_has_brings_a_warning() {
    let rules = "
rules:
  - name: r
    mutate:
      metadata: {labels: {anything: a}}
      spec: {template: {spec: {hostNetwrok: false, containers: [{name: web, workingDirr: /}]}}}";
    let output = plan(&format!("{MATCH}{rules}"), WEB, &[])
        .logs("rules[0].mutate: no Deployment has the field spec.template.spec.hostNetwrok; did you mean `hostNetwork`?")
        .logs("spec.template.spec.containers[*].workingDirr");
    assert_eq!(output.stderr.matches("has the field").count(), 2);
}

#[test]
fn two_owners_cannot_both_make_one_child() {
    let state = format!("{WEB}\n---{}", WEB.replace("web", "api"));
    let config = |options: &str| {
        let child = "{apiVersion: v1, kind: ConfigMap, metadata: {name: shared}}";
        format!("{MATCH}\nrules: [{{name: r, {options}generate: {child}}}]")
    };
    let scratch = Scratch::default();
    let report = scratch.path("report.xml");
    plan(&config(""), &state, &["--junit", &report])
        .exits(1)
        .logs("ConfigMap default/shared can have one owner, and both Deployment default/api (p) and Deployment default/web (p) would make it")
        .prints("1 write would be refused");
    let report = std::fs::read_to_string(report).unwrap();
    assert!(report.contains(r#"failures="1""#), "{report}");
    plan(&config("createOnly: true, "), &state, &[]).exits(0);
}

#[test]
fn a_manifest_cannot_pass_by_saying_that_it_is_being_deleted() {
    let config = format!("{MATCH}\nrules: [{{name: r, require: 'false'}}]");
    let deleting = |more: &str| {
        let fields = "deletionTimestamp: '2020-01-01T00:00:00Z', finalizers: [x.dev/a]";
        WEB.replace("{name: web}", &format!("{{name: web, {more}{fields}}}"))
    };
    plan(&config, &deleting(""), &[])
        .exits(2)
        .logs("Deployment default/web has a deletionTimestamp and no uid");
    plan(&config, &deleting("uid: u, "), &[])
        .exits(0)
        .logs("p does not judge 1 object being deleted, such as Deployment default/web");
}

#[test]
fn nothing_can_be_created_in_a_namespace_that_is_being_deleted() {
    let config = "match: {apiVersion: v1, kind: Namespace, selector: a=b}
rules: [{name: r, generate: {apiVersion: v1, kind: ConfigMap, metadata: {name: c, namespace: old}}}]";
    let state = |metadata| {
        format!(
            "{{apiVersion: v1, kind: Namespace, metadata: {{name: new, labels: {{a: b}}}}}}\n---\n\
             {{apiVersion: v1, kind: Namespace, metadata: {{name: old, uid: u, {metadata}}}}}"
        )
    };
    plan(config, &state(""), &[]).exits(0).prints("1 to create");
    plan(
        config,
        &state("deletionTimestamp: '2026-01-01T00:00:00Z'"),
        &[],
    )
    .exits(1)
    .prints("namespace old is being terminated");
}
