//! Admission offline: in scenarios, in `plan` and in `inspect`.

use serde_json::{Value, json};
use trimtab_testkit::{Output, Scratch, Trimtab, example_document, root};

use crate::{NOW, list, resource};

fn map(name: &str, data: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "namespace": "default"}, "data": data})
}

fn policy(kind: &str, admission: Value, rules: Value) -> Value {
    let config = json!({"match": {"apiVersion": "v1", "kind": kind}, "rules": rules});
    json!({"source": "builtin:rules", "admission": admission, "config": config})
}

fn deny() -> Value {
    json!({"violations": "deny"})
}

fn test(specs: &[&Value], objects: &[Value], steps: Value) -> Output {
    let scratch = Scratch::default();
    let file = |(index, spec): (usize, &&Value)| {
        resource(&scratch, &format!("m{index}"), Value::clone(spec))
    };
    let modules = Vec::from_iter(specs.iter().enumerate().map(file));
    let scenario = json!({"apiVersion": "trimtab.dev/v1", "kind": "Scenario", "modules": modules, "objects": objects, "steps": steps});
    Trimtab::new(["test", &scratch.file("scenario.json", scenario.to_string())]).run()
}

fn plan(specs: &[&Value], objects: &[Value]) -> Output {
    let scratch = Scratch::default();
    for (index, spec) in specs.iter().enumerate() {
        resource(&scratch, &format!("m{index}"), Value::clone(spec));
    }
    Trimtab::new(["plan", "--now", NOW, "-f", "-", "-m", &scratch.path("")])
        .stdin(list(objects))
        .run()
}

#[test]
fn only_a_new_violation_is_refused_and_a_pause_does_not_help() {
    let rule = json!({"name": "short", "forEach": "object.data.map(key, key)", "require": "size(object.data[item]) < 3", "message": "${object.data[item]} is long"});
    let spec = policy("ConfigMap", deny(), json!([rule]));
    let mut paused = map("new", json!({"a": "long"}));
    paused["metadata"]["annotations"] = json!({"trimtab.dev/paused": "true"});
    let mut system = map("system", json!({"a": "long"}));
    system["metadata"]["namespace"] = "kube-system".into();
    let steps = json!([
        {"apply": paused},
        {"apply": map("old", json!({"a": "other", "b": "second"}))},
        {"expect": {"refused": ["default/new: admission webhook", "second is long"], "absent": ["ConfigMap/new"]}},
        {"apply": map("old", json!({"a": "other", "b": "ok"}))},
        {"apply": system},
        {"expect": {"violations": [{"object": "ConfigMap/old"}, {"object": "ConfigMap/kube-system/system"}]}},
    ]);
    let old = [map("old", json!({"a": "long"}))];
    test(&[&spec], &old, steps).exits(0);

    let unexpected =
        json!([{"apply": map("new", json!({"a": "long"}))}, {"expect": {"refused": ["another"]}}]);
    test(&[&spec], &old, unexpected)
        .exits(1)
        .prints("short: long is long");
    let unmet =
        json!([{"apply": map("new", json!({"a": "ok"}))}, {"expect": {"refused": ["short"]}}]);
    test(&[&spec], &old, unmet)
        .exits(1)
        .prints("nothing was refused with these words");
}

#[test]
fn a_rule_that_uses_the_request_holds_only_at_admission() {
    let mut spec = policy(
        "ConfigMap",
        deny(),
        json!([{"name": "admins", "require": "variables.admin"}]),
    );
    spec["config"]["variables"] =
        json!([{"name": "admin", "expression": "'ops' in request.userInfo.groups"}]);
    let old = [map("old", json!({}))];
    let edit = map("old", json!({"a": "1"}));
    let steps = json!([
        {"apply": edit},
        {"expect": {"refused": ["admins"], "violations": []}},
        {"apply": edit, "user": {"username": "a", "groups": ["ops"]}},
    ]);
    test(&[&spec], &old, steps).exits(0);
    plan(&[&spec], &old).exits(0);
}

#[test]
fn a_failing_rule_refuses_by_its_failure_policy_and_lets_an_old_objects_finalizers_be_edited() {
    let rules =
        json!([{"name": "needs", "require": "object.data.b != '' && object.data.a == '1'"}]);
    let steps = |refused: &[&str], errors: &[&str]| {
        json!([
            {"patch": {"kind": "ConfigMap", "metadata": {"name": "old", "finalizers": ["example.com/a"]}}},
            {"expect": {"errors": ["default/old"]}},
            {"apply": map("old", json!({"b": "2"}))},
            {"apply": map("new", json!({"b": "2"}))},
            {"expect": {"refused": refused, "errors": errors}},
        ])
    };
    let old = [map("old", json!({"b": "1"}))];
    let closed = policy("ConfigMap", deny(), rules.clone());
    test(
        &[&closed],
        &old,
        steps(
            &["old: admission webhook", "new: admission webhook"],
            &["default/old"],
        ),
    )
    .exits(0);
    let open = policy(
        "ConfigMap",
        json!({"violations": "deny", "failurePolicy": "Ignore"}),
        rules,
    );
    test(&[&open], &old, steps(&[], &["default/old", "default/new"])).exits(0);
}

#[test]
fn an_exception_ends_at_its_time_in_reports_and_at_admission() {
    let mut spec = policy(
        "ConfigMap",
        deny(),
        json!([{"name": "never", "require": "false"}]),
    );
    spec["exceptions"] = json!([{"rules": ["never"], "name": "old-*", "until": "2026-01-02T00:00:00Z", "reason": "r"}]);
    let steps = json!([
        {"apply": map("old-a", json!({}))},
        {"apply": map("other", json!({}))},
        {"expect": {"refused": ["default/other"], "violations": []}},
        {"advance": "25h"},
        {"apply": map("old-b", json!({}))},
        {"expect": {"refused": ["default/old-b"], "violations": [{"object": "ConfigMap/old-a"}]}},
    ]);
    test(&[&spec], &[], steps).exits(0);
    plan(&[&spec], &[map("old-a", json!({}))]).exits(0);
}

#[test]
fn a_templates_violation_is_reported_on_the_topmost_object_and_a_pods_own_on_the_pod() {
    let rules = json!([
        {"name": "pinned", "require": "object.spec.containers[0].image != 'latest'"},
        {"name": "alone", "require": "size(object.spec.containers) == 1"},
    ]);
    let mut spec = policy("Pod", deny(), rules);
    spec["config"]["match"]["templates"] = true.into();
    let main = json!({"name": "main", "image": "latest"});
    let metadata = |name: &str, (kind, owner): (&str, &str)| {
        let reference = json!({"apiVersion": "apps/v1", "kind": kind, "name": owner, "uid": owner, "controller": true});
        json!({"name": name, "uid": name, "ownerReferences": [reference]})
    };
    let workload = |kind, name, owner, replicas: u8, containers: Value| {
        let spec = json!({"replicas": replicas, "template": {"spec": {"containers": containers}}});
        json!({"apiVersion": "apps/v1", "kind": kind, "metadata": metadata(name, owner), "spec": spec})
    };
    let pod = |name, owner, containers: Value| json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata(name, owner), "spec": {"containers": containers}});
    let two = json!([main, {"name": "proxy", "image": "proxy"}]);
    let objects = [
        workload(
            "Deployment",
            "web",
            ("ReplicaSet", "web-1"),
            1,
            json!([main]),
        ),
        workload(
            "ReplicaSet",
            "web-1",
            ("Deployment", "web"),
            1,
            json!([main]),
        ),
        workload("ReplicaSet", "web-0", ("Deployment", "web"), 0, two.clone()),
        pod("injected", ("ReplicaSet", "web-1"), two),
        pod("forged", ("ReplicaSet", "nothing"), json!([main])),
    ];
    let output = plan(&[&spec], &objects).exits(1).prints("; 3 violations.");
    for lines in [
        "Deployment default/web (m0)\n  ! violates pinned",
        "Pod default/injected (m0)\n  ! violates alone",
        "Pod default/forged (m0)\n  ! violates pinned",
    ] {
        assert!(output.stdout.contains(lines), "{lines}\n{}", output.stdout);
    }
}

#[test]
fn a_namespace_selector_needs_the_namespace() {
    let mut spec = policy(
        "ConfigMap",
        deny(),
        json!([{"name": "never", "require": "false", "message": "${namespaceObject.metadata.labels.tier}"}]),
    );
    spec["config"]["match"]["namespaceSelector"] = "tier=tenant".into();
    let namespace = |tier| json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "default", "labels": {"tier": tier}}});
    let object = map("a", json!({}));
    plan(&[&spec], &[object.clone(), namespace("tenant")])
        .exits(1)
        .prints("never: tenant");
    plan(&[&spec], &[object.clone(), namespace("system")]).exits(0);
    plan(&[&spec], &[object])
        .exits(1)
        .prints("the Namespace default, which is missing");
}

#[test]
fn plan_shows_a_child_that_a_policy_would_refuse() {
    let child =
        json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "robot"}});
    let maker = policy(
        "ConfigMap",
        Value::Null,
        json!([{"name": "account", "generate": child}]),
    );
    let guard = policy(
        "ServiceAccount",
        deny(),
        json!([{"name": "no-robots", "require": "object.metadata.name != 'robot'"}]),
    );
    let owner = map("a", json!({}));
    plan(&[&maker, &guard], std::slice::from_ref(&owner))
        .exits(1)
        .prints(
            "would be refused: admission webhook \"m1.trimtab.dev\" denied the request: no-robots",
        );
    let steps = json!([{"apply": owner}, {"expect": {"refused": ["no-robots"], "absent": ["ServiceAccount"]}}]);
    test(&[&maker, &guard], &[], steps).exits(0);

    let native = |kind, spec| json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": "p"}, "spec": spec});
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "resources": ["serviceaccounts"], "operations": ["CREATE"]});
    let objects = [
        owner,
        native(
            "ValidatingAdmissionPolicy",
            json!({"matchConstraints": {"resourceRules": [rule]}, "validations": [{"expression": "false", "message": "no more"}]}),
        ),
        native(
            "ValidatingAdmissionPolicyBinding",
            json!({"policyName": "p", "validationActions": ["Deny"]}),
        ),
    ];
    plan(&[&maker], &objects)
        .exits(1)
        .prints("denied request: no more");
    let account =
        json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "given"}});
    plan(&[&guard], &[&objects[..], &[account]].concat())
        .exits(0)
        .logs("default/given could not be created");
}

#[test]
fn plan_judges_a_manifest_as_admission_would_leave_it() {
    let proxy = json!({"spec": {"containers": [{"name": "proxy", "image": "proxy:1"}]}});
    let rules = json!([{"name": "inject", "mutate": proxy}, {"name": "meshed", "require": "size(object.spec.containers) == 2"}]);
    let spec = policy("Pod", json!({"violations": "deny", "mutate": true}), rules);
    let mut pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}, "spec": {"containers": [{"name": "a", "image": "a"}]}});
    plan(&[&spec], std::slice::from_ref(&pod))
        .exits(0)
        .prints("at admission: rules: inject")
        .prints("proxy:1");
    pod["metadata"]["resourceVersion"] = "77".into();
    plan(&[&spec], &[pod])
        .exits(1)
        .prints("No changes, from 1 decision; 1 violation.");
}

#[test]
fn a_secrets_value_reaches_the_sender_neither_in_a_refusal_nor_in_a_patch() {
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "stringData": {"key": "correct-horse"}});
    let reading = |admission, rule| {
        let mut spec = policy("ConfigMap", admission, json!([rule]));
        spec["config"]["reads"] = json!({"s": {"apiVersion": "v1", "kind": "Secret", "name": "s"}});
        spec
    };
    let objects = [secret, map("a", json!({}))];
    let value = "${reads.s.data.key}";
    let tells = reading(
        deny(),
        json!({"name": "tell", "require": "false", "message": value}),
    );
    let steps =
        json!([{"apply": map("b", json!({}))}, {"expect": {"refused": ["tell: <redacted>"]}}]);
    test(&[&tells], &objects, steps).exits(0);

    let copies = reading(
        json!({"mutate": true}),
        json!({"name": "copy", "mutate": {"data": {"key": value}}}),
    );
    let output = plan(&[&copies], &objects).exits(0).prints("1 to change");
    assert!(!output.stdout.contains("at admission"), "{}", output.stdout);
}

#[test]
fn a_module_that_the_last_release_compiled_changes_an_object_before_it_is_stored() {
    let source = root().join("tests/frozen/0.2.0/typescript/module.wasm");
    let spec =
        json!({"source": source, "config": {"team": "platform"}, "admission": {"mutate": true}});
    let labelled =
        json!({"kind": "ConfigMap", "metadata": {"name": "a", "labels": {"team": "platform"}}});
    let steps = json!([{"apply": map("a", json!({}))}, {"expect": {"objects": [labelled], "noWrites": true}}]);
    test(&[&spec], &[], steps).exits(0);
}

#[test]
fn inspect_says_which_way_each_rule_goes() {
    let rules = json!([
        {"name": "plain", "require": "true"},
        {"name": "timed", "require": "now > timestamp(0)"},
        {"name": "soft", "require": "oldObject == null", "warn": true},
    ]);
    let scratch = Scratch::default();
    Trimtab::new(["inspect", &resource(&scratch, "m", policy("Pod", deny(), rules))])
        .run()
        .exits(0)
        .prints("plain: a ValidatingAdmissionPolicy\n")
        .prints("timed: the webhook, since it uses `now`, which only the host has")
        .prints("soft: the webhook, since it only warns, and the module's policy refuses; it holds only at admission");
}

#[test]
fn settings_that_would_do_nothing_or_too_much_are_refused() {
    let child =
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "${request.name}"}});
    let pods = json!({"apiVersion": "v1", "kind": "Pod", "templates": true});
    for (change, cause) in [
        (
            json!({"admission": {"violations": null}}),
            "needs `violations: deny`",
        ),
        (
            json!({"admission": {"violations": "Deny"}}),
            "spec.admission.violations",
        ),
        (
            json!({"admission": {"violations": null, "mutate": true}}),
            "nothing to do there",
        ),
        (
            json!({"admission": null, "config": {"when": "oldObject == null"}}),
            "so it would never hold",
        ),
        (json!({"exceptions": [{"name": "a"}]}), "reason"),
        (
            json!({"exceptions": [{"name": "", "reason": "r"}]}),
            "spec.exceptions.0.name is blank",
        ),
        (
            json!({"exceptions": [{"rules": [], "reason": "r"}]}),
            "spec.exceptions.0.rules is blank",
        ),
        (
            json!({"exceptions": [{"rules": ["nevr"], "reason": "r"}]}),
            "did you mean `never`",
        ),
        (
            json!({"exceptions": [{"until": "2027-06-01", "reason": "r"}]}),
            "write a time with its zone",
        ),
        (
            json!({"config": {"match": {"templates": true}}}),
            "`templates` goes with each match of the kind Pod",
        ),
        (
            json!({"config": {"match": [pods, {"apiVersion": "batch/v1", "kind": "Job"}]}}),
            "cannot also reconcile Job",
        ),
        (
            json!({"config": {"rules": [{"name": "r", "generate": child}]}}),
            "which only `require` and `mutate` can",
        ),
    ] {
        let mut spec = policy(
            "ConfigMap",
            deny(),
            json!([{"name": "never", "require": "false"}]),
        );
        json_patch::merge(&mut spec, &change);
        plan(&[&spec], &[map("a", json!({}))]).exits(2).logs(cause);
    }
}

#[test]
fn the_restricted_level_has_every_rule_of_the_baseline() {
    let [baseline, restricted] = ["baseline", "restricted"].map(|level| {
        example_document(&format!("rules/pod-security/{level}.yaml"))["spec"]["config"].take()
    });
    for key in ["variables", "rules"] {
        let (some, all) = (
            baseline[key].as_array().unwrap(),
            restricted[key].as_array().unwrap(),
        );
        assert!(all.starts_with(some), "{key}");
    }
}

fn pod(spec: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}, "spec": spec})
}

fn job(spec: Value) -> Value {
    json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "a"}, "spec": {"template": {"spec": spec}}})
}

#[test]
fn a_change_that_cannot_be_undone_is_made_again_only_where_an_update_takes_it_back() {
    let spec = |image: &str| json!({"restartPolicy": "Never", "containers": [{"name": "a", "image": image}]});
    let mirror = |path: &str| spec(&format!("mirror/${{object.{path}.containers[0].image}}"));
    let mutate = json!({"mutate": true});
    let pods = policy(
        "Pod",
        mutate.clone(),
        json!([{"name": "mirror", "mutate": {"spec": mirror("spec")}}]),
    );
    let template = json!({"spec": {"template": {"spec": mirror("spec.template.spec")}}});
    let mut jobs = policy(
        "Job",
        mutate,
        json!([{"name": "mirror", "mutate": template}]),
    );
    jobs["config"]["match"]["apiVersion"] = "batch/v1".into();
    let steps = json!([
        {"apply": pod(spec("x:1"))},
        {"apply": job(spec("x:1"))},
        {"apply": pod(spec("x:1"))},
        {"apply": job(spec("x:1"))},
        {"patch": {"kind": "Pod", "metadata": {"name": "a", "labels": {"b": "c"}}}},
        {"expect": {"objects": [pod(spec("mirror/x:1")), job(spec("mirror/x:1"))], "noWrites": true}},
        {"apply": pod(spec("x:2"))},
        {"expect": {"objects": [pod(spec("mirror/x:2"))]}},
    ]);
    test(&[&pods, &jobs], &[], steps).exits(0);
}

#[test]
fn the_template_of_a_deployments_replica_set_is_never_mutated() {
    let fields = json!({"metadata": {"labels": {"seen": "yes"}}, "spec": {"template": {"spec": {"hostname": "h"}}}});
    let mut spec = policy(
        "ReplicaSet",
        json!({"mutate": true}),
        json!([{"name": "r", "mutate": fields}]),
    );
    spec["config"]["match"]["apiVersion"] = "apps/v1".into();
    let owner = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web", "uid": "1", "controller": true});
    let metadata = json!({"name": "web-1", "ownerReferences": [owner]});
    let set = [
        json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "metadata": metadata, "spec": {"template": {"spec": {}}}}),
    ];
    for admission in [spec["admission"].clone(), Value::Null] {
        spec["admission"] = admission;
        let output = plan(&[&spec], &set).prints("seen");
        assert!(!output.stdout.contains("hostname"), "{}", output.stdout);
    }
}

#[test]
fn a_rule_sees_the_defaults_of_a_pod_and_the_owner_of_a_templates_pods() {
    let require = "object.spec.serviceAccountName == 'default' && object.spec.containers[0].resources.requests.cpu == '1'";
    let mut spec = policy("Pod", deny(), json!([{"name": "r", "require": require}]));
    spec["config"]["match"]["templates"] = true.into();
    spec["config"]["when"] =
        "!object.metadata.?ownerReferences.orValue([]).exists(o, o.kind == 'Job')".into();
    let limited =
        json!({"containers": [{"name": "a", "image": "a", "resources": {"limits": {"cpu": 1}}}]});
    plan(&[&spec], &[pod(limited.clone()), job(limited)]).exits(0);
}

#[test]
fn a_canary_takes_a_workload_together_with_its_pods() {
    let mut stable = policy("Pod", deny(), json!([{"name": "r", "require": "true"}]));
    stable["config"]["match"]["templates"] = true.into();
    let mut canary = stable.clone();
    canary["replaces"] = "m0".into();
    canary["canary"] = json!({"percent": 50});
    canary["config"]["rules"][0]["require"] = "false".into();
    let mut objects = Vec::new();
    for index in 0..20 {
        for mut object in [pod(json!({})), job(json!({}))] {
            object["metadata"]["namespace"] = format!("n{index}").into();
            objects.push(object);
        }
    }
    let output = plan(&[&stable, &canary], &objects).exits(1).stdout;
    let taken = |kind| {
        Vec::from_iter((0..20).map(|index| output.contains(&format!("{kind} n{index}/a (m1)"))))
    };
    assert_eq!(taken("Pod"), taken("Job"));
    assert!(taken("Pod").contains(&false));
}
