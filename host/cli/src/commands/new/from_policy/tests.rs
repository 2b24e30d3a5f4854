use serde_json::{Value, json};
use trimtab_cel::{Budget, Program};
use trimtab_conventions::yaml;

use super::{Converted, Resource, convert};

fn builtin(api_version: &str, plural: &str) -> Option<Resource> {
    let (kind, namespaced) = match (api_version, plural) {
        ("v1", "pods") => ("Pod", true),
        ("v1", "nodes") => ("Node", false),
        ("v1", "namespaces") => ("Namespace", false),
        ("apps/v1", "deployments") => ("Deployment", true),
        ("autoscaling/v1" | "autoscaling/v2", "horizontalpodautoscalers") => {
            ("HorizontalPodAutoscaler", true)
        }
        _ => return None,
    };
    let kind = kind.into();
    Some(Resource { kind, namespaced })
}

fn with(mut base: Value, changes: Value) -> Value {
    for (key, value) in changes.as_object().unwrap() {
        base[key] = value.clone();
    }
    base
}

/// A resource rule, which is about all Pods but for `changes`.
fn rule(changes: Value) -> Value {
    let pods = json!({"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"], "operations": ["CREATE", "UPDATE"]});
    with(pods, changes)
}

fn native(changes: Value) -> Value {
    let spec = json!({"matchConstraints": {"resourceRules": [rule(json!({}))]}, "validations": [{"expression": "true"}]});
    json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "ValidatingAdmissionPolicy",
        "metadata": {"name": "team"},
        "spec": with(spec, changes),
    })
}

fn matching(rules: &[Value]) -> Value {
    native(json!({"matchConstraints": {"resourceRules": rules}}))
}

fn kyverno(changes: Value) -> Value {
    with(
        native(changes),
        json!({"apiVersion": "policies.kyverno.io/v1", "kind": "ValidatingPolicy"}),
    )
}

fn binding(changes: Value) -> Value {
    json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "ValidatingAdmissionPolicyBinding",
        "spec": with(json!({"policyName": "team", "validationActions": ["Deny"]}), changes),
    })
}

fn converted(documents: &[Value]) -> Converted {
    convert("own", documents, &builtin).unwrap()
}

fn spec(documents: &[Value]) -> Value {
    yaml::parse(&converted(documents).module).unwrap()[0].value["spec"].clone()
}

fn config(documents: &[Value]) -> Value {
    spec(documents)["config"].clone()
}

#[track_caller]
fn assert_noted(documents: &[Value], part: &str) {
    let notes = converted(documents).notes.join("\n");
    assert!(notes.contains(part), "{notes}");
}

#[track_caller]
fn assert_refused(documents: &[Value], parts: &[&str]) {
    let refusal = convert("own", documents, &builtin)
        .err()
        .unwrap()
        .to_string();
    for part in parts {
        assert!(refusal.contains(part), "no `{part}` in {refusal}");
    }
}

fn evaluate(expression: &Value, variables: Value) -> trimtab_cel::Value {
    let program = Program::compile_with(expression.as_str().unwrap(), &|_| true).unwrap();
    let variables = variables.as_object().unwrap().iter();
    let variables = Vec::from_iter(variables.map(|(name, value)| (name.as_str(), value.into())));
    program
        .evaluate(&variables, &mut Budget::default())
        .unwrap()
}

#[test]
fn a_policy_and_its_binding_become_a_readable_module() {
    let policy = native(json!({
        "failurePolicy": "Ignore",
        "matchConditions": [{"name": "a", "expression": "has(object.spec) // why"}, {"name": "b", "expression": "true"}],
        "variables": [{"name": "labels", "expression": "object.metadata\n  .labels\n"}],
        "validations": [
            {"expression": "'team' in variables.labels", "message": "write ${TEAM}"},
            {"expression": "!has(object.spec.nodeName)", "messageExpression": "'on ' + object.spec.nodeName"},
        ],
    }));
    let binding =
        binding(json!({"matchResources": {"namespaceSelector": {"matchLabels": {"tier": "web"}}}}));
    let expected = "\
# Made from the ValidatingAdmissionPolicy `team`.
apiVersion: trimtab.dev/v1
kind: ReconcileModule
metadata:
  name: own
spec:
  source: builtin:rules
  admission: {violations: deny, failurePolicy: Ignore}
  config:
    match:
      - apiVersion: v1
        kind: Pod
        namespaceSelector:
          matchLabels:
            tier: web
    when: |-
      (has(object.spec) // why
      ) &&
      (true)
    variables:
      - name: labels
        expression: |-
          object.metadata
            .labels
    rules:
      - name: team-1
        require: |-
          'team' in variables.labels
        message: write $${TEAM}
      - name: team-2
        require: |-
          !has(object.spec.nodeName)
        message: ${'on ' + object.spec.nodeName}
";
    assert_eq!(converted(&[policy, binding]).module, expected);
}

#[test]
fn any_message_reads_back() {
    for message in [
        "no",
        "12",
        "a: b",
        "a #b",
        "a\n\n b \nc",
        "a\r\nb",
        "a\u{2028}b",
        "a\n---\nb",
        "\u{1b}[0m",
    ] {
        let policy = native(json!({"validations": [{"expression": "true", "message": message}]}));
        assert_eq!(config(&[policy])["rules"][0]["message"], message);
    }
}

#[test]
fn all_that_cannot_be_carried_is_named_at_once() {
    let rules = [
        rule(json!({"operations": ["DELETE", "*"], "resources": ["pods/exec", "*"]})),
        rule(json!({"apiGroups": ["*"]})),
    ];
    let policy = kyverno(json!({
        "matchConstraints": {"resourceRules": rules},
        "evaluation": {"mode": "JSON"},
        "matchConditions": "true",
        "novelty": 1,
        "variables": [{"name": "a", "expression": "'é' +\n'é' + resource.Get(')', image('x').registry()) + http.Get()"}],
        "validations": [{"expression": "authorizer.path('/').allowed() && params.x && variables.b"}, {"expression": "1 +"}],
    }));
    let parts = [
        "[0].operations: DELETE",
        "`*` includes DELETE",
        "`pods/exec` is a subresource",
        "`*` is a wildcard; name each resource",
        "[1].apiGroups: `*`",
        "spec.evaluation.mode: it is `JSON`",
        "spec.matchConditions: it must be a list",
        "spec.novelty: this field is unknown",
        "spec.variables[0]: unknown function `resource.Get`",
        "`image`",
        "`registry`",
        "`http.Get`",
        "`authorizer.path`",
        "`params`",
        "`variables.b`",
        "spec.validations[1]: column 4",
    ];
    assert_refused(&[policy], &parts);
}

#[test]
fn the_documents_hold_one_policy_and_at_most_its_binding() {
    let policy = || native(json!({}));
    assert_refused(&[], &["gives 0"]);
    assert_refused(
        &[json!({"kind": "List", "items": [policy(), policy()]})],
        &["gives 2"],
    );
    assert_refused(
        &[policy(), binding(json!({})), binding(json!({}))],
        &["several bindings"],
    );
    assert_refused(
        &[policy(), binding(json!({"policyName": "other"}))],
        &["`other`"],
    );
}

#[test]
fn names_and_operations_of_both_policy_and_binding_narrow_when() {
    let deployments = rule(
        json!({"apiGroups": ["", "apps"], "resources": ["deployments"], "resourceNames": ["a", "b"]}),
    );
    let policy = matching(&[rule(json!({})), deployments]);
    let excluded = [
        rule(json!({"apiGroups": ["*"], "resources": ["*"], "resourceNames": ["b"]})),
        rule(json!({"operations": ["UPDATE"]})),
    ];
    let documents = [
        policy,
        binding(json!({"matchResources": {"excludeResourceRules": excluded}})),
    ];
    assert_noted(&documents, "only at admission");

    let when = &config(&documents)["when"];
    for (api_version, kind, name, operation, expected) in [
        ("v1", "Pod", "c", "CREATE", true),
        ("v1", "Pod", "c", "UPDATE", false),
        ("v1", "Pod", "b", "CREATE", false),
        ("apps/v1", "Deployment", "a", "UPDATE", true),
        ("apps/v1", "Deployment", "b", "CREATE", false),
        ("apps/v1", "Deployment", "c", "CREATE", false),
    ] {
        let object = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}});
        let found = evaluate(
            when,
            json!({"object": object, "request": {"operation": operation}}),
        );
        assert_eq!(
            found,
            trimtab_cel::Value::Bool(expected),
            "{operation} {kind}/{name}"
        );
    }
}

#[test]
fn the_names_of_several_rules_add_up() {
    let named = |names| rule(json!({"resourceNames": names}));
    let when = |rules: &[Value]| config(&[matching(rules)])["when"].clone();
    let both = r#"object.metadata.?name.orValue('') in ["a","b"]"#;
    assert_eq!(when(&[named(["a"]), named(["b"])]), both);
    assert_eq!(when(&[named(["a"]), rule(json!({}))]), Value::Null);
}

#[test]
fn a_binding_or_a_scope_leaves_kinds_out() {
    let both = json!({"resources": ["pods", "nodes"]});
    let nodes = json!([{"apiVersion": "v1", "kind": "Node"}]);
    let scoped = matching(&[rule(with(both.clone(), json!({"scope": "Cluster"})))]);
    assert_eq!(config(&[scoped])["match"], nodes);
    let bound = binding(
        json!({"matchResources": {"resourceRules": [rule(json!({"resources": ["nodes"]}))]}}),
    );
    assert_eq!(config(&[matching(&[rule(both)]), bound])["match"], nodes);
}

#[test]
fn namespace_selectors_add_up_and_follow_each_kinds_scope() {
    let policy = native(json!({"matchConstraints": {
        "resourceRules": [rule(json!({"resources": ["pods", "namespaces", "nodes"]}))],
        "namespaceSelector": {"matchLabels": {"tier": "a"}},
        "objectSelector": {},
    }}));
    let binding =
        binding(json!({"matchResources": {"namespaceSelector": {"matchLabels": {"tier": "b"}}}}));
    let both = json!({"matchLabels": {"tier": "a"}, "matchExpressions": [{"key": "tier", "operator": "In", "values": ["b"]}]});
    let expected = json!([
        {"apiVersion": "v1", "kind": "Pod", "namespaceSelector": both},
        {"apiVersion": "v1", "kind": "Namespace", "selector": both},
        {"apiVersion": "v1", "kind": "Node"},
    ]);
    assert_eq!(config(&[policy, binding])["match"], expected);
}

#[test]
fn a_pods_subresources_are_reviewed_only_with_the_pod() {
    assert_noted(
        &[native(json!({}))],
        "pods/ephemeralcontainers and pods/resize",
    );
    let resize = matching(&[rule(json!({"resources": ["pods/resize"]}))]);
    assert_refused(&[resize], &["`pods/resize` is reviewed only together"]);
}

#[test]
fn one_of_several_versions_is_chosen() {
    let scalers = rule(
        json!({"apiGroups": ["autoscaling"], "apiVersions": ["*"], "resources": ["horizontalpodautoscalers"]}),
    );
    let mut documents = [matching(&[scalers])];
    assert_eq!(
        config(&documents)["match"][0]["apiVersion"],
        "autoscaling/v2"
    );
    assert_noted(&documents, "as v2");
    documents[0]["spec"]["matchConstraints"]["matchPolicy"] = "Exact".into();
    assert_refused(&documents, &["matchPolicy"]);
    assert_refused(
        &[matching(&[rule(json!({"apiVersions": ["v9"]}))])],
        &["match no resource"],
    );
}

#[test]
fn a_custom_resource_needs_its_crd() {
    let policy = || {
        matching(&[rule(
            json!({"apiGroups": ["shop.example"], "resources": ["webapps"]}),
        )])
    };
    assert_refused(&[policy()], &["`webapps`", "CRD"]);
    let crd = json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "spec": {"group": "shop.example", "names": {"plural": "webapps", "kind": "WebApp"}, "versions": [{"name": "v1"}]},
    });
    assert_eq!(
        config(&[policy(), crd])["match"],
        json!([{"apiVersion": "shop.example/v1", "kind": "WebApp"}])
    );
}

#[test]
fn a_parameter_becomes_a_variable() {
    let policy = || {
        native(json!({
            "paramKind": {"apiVersion": "v1", "kind": "ConfigMap"},
            "variables": [{"name": "params", "expression": "params.data.params + 'params' + ['!'].map(params, params)[0]"}],
        }))
    };
    let bound = || binding(json!({"paramRef": {"name": "limits", "namespace": "shop"}}));
    let data = json!({"params": "\"3\"\n"});
    let parameter = || json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "limits"}, "data": data});

    let variables = &config(&[policy(), bound(), parameter()])["variables"];
    assert_eq!(variables[0]["name"], "params_");
    assert_eq!(
        evaluate(&variables[0]["expression"], json!({})),
        (&parameter()).into()
    );
    assert_eq!(
        variables[1]["expression"],
        "variables.params_.data.params + 'params' + ['!'].map(params, params)[0]"
    );

    assert_refused(
        &[policy(), bound()],
        &["spec.paramKind: give the ConfigMap `limits`"],
    );
    assert_refused(&[policy(), parameter()], &["needs a binding"]);
    let in_each = binding(json!({"paramRef": {"name": "limits"}}));
    assert_refused(&[policy(), in_each, parameter()], &["each namespace"]);
}

#[test]
fn actions_decide_the_admission() {
    let admission = |changes| spec(&[kyverno(changes)])["admission"].clone();
    let warn = json!({"violations": "warn"});
    assert_eq!(
        admission(json!({})),
        json!({"violations": "deny", "failurePolicy": "Fail"})
    );
    assert_eq!(
        admission(json!({"validationActions": ["Audit", "Warn"]})),
        warn
    );
    assert_eq!(
        admission(json!({"validationActions": ["Audit"]})),
        Value::Null
    );
    assert_eq!(
        admission(json!({"evaluation": {"admission": {"enabled": false}}})),
        Value::Null
    );
    let at_admission = json!([{"expression": "oldObject == null"}]);
    assert_eq!(
        admission(json!({"validationActions": ["Audit"], "validations": at_admission})),
        warn
    );
    assert_eq!(spec(&[native(json!({}))])["admission"], warn);
    assert_noted(&[native(json!({}))], "no binding");
}

#[test]
fn templates_follow_autogen() {
    let has_templates = |policy| config(&[policy])["match"][0]["templates"] == true;
    assert!(has_templates(kyverno(json!({}))));
    assert!(!has_templates(native(json!({}))));
    assert!(!has_templates(kyverno(
        json!({"autogen": {"podControllers": {"controllers": []}}})
    )));
    let more = [rule(
        json!({"resources": ["pods", "pods/ephemeralcontainers"]}),
    )];
    assert!(!has_templates(kyverno(
        json!({"matchConstraints": {"resourceRules": more}})
    )));
}

#[test]
fn a_rule_has_the_policys_severity_and_a_label_value_for_a_name() {
    let name = format!("{}.example.com", "a".repeat(57));
    let metadata = json!({"name": name, "annotations": {"policies.kyverno.io/severity": "High"}});
    let policy = with(kyverno(json!({})), json!({"metadata": metadata}));
    let expected = json!([{"name": "a".repeat(57), "severity": "high", "require": "true"}]);
    assert_eq!(config(&[policy])["rules"], expected);
}
