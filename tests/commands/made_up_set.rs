//! `trimtab check` on several modules, and beside the cluster's own policies.

use serde_json::{Value, json};
use trimtab_testkit::{Output, Scratch, Trimtab, example};

use crate::{fails_test_too, resource};

const DEPLOYMENTS: &str = "rules/disruption-budget/state.yaml";
const LIMITED: &str =
    "object.spec.template.spec.containers.all(c, c.?resources.limits.memory.hasValue())";

fn policy(scratch: &Scratch, name: &str, admission: Value, rule: Value) -> String {
    let mut rule = rule;
    rule["name"] = "rule".into();
    let config = json!({"match": {"apiVersion": "apps/v1", "kind": "Deployment"}, "rules": [rule]});
    let mut spec = json!({"source": "builtin:rules", "config": config});
    if !admission.is_null() {
        spec["admission"] = admission;
    }
    resource(scratch, name, spec)
}

fn check(scratch: &Scratch, modules: &[&str], files: &[&str]) -> Output {
    let mut check = Trimtab::new(["check", "--depth=0"]).folder(scratch.path(""));
    for (flag, values) in [("-m", modules), ("-f", files)] {
        check = check.args(values.iter().flat_map(|value| [flag, value]));
    }
    check.run()
}

fn check_web_app(scratch: &Scratch, modules: &[&str], files: &[&str]) -> Output {
    let [module, crd, state] =
        ["module", "crd", "state"].map(|name| example(&format!("rules/web-app/{name}.yaml")));
    check(
        scratch,
        &[&[&*module], modules].concat(),
        &[&[&*crd, &*state], files].concat(),
    )
}

fn server_policy(scratch: &Scratch, expression: &str) -> String {
    let rules = json!([{"apiGroups": ["apps"], "apiVersions": ["v1"], "resources": ["deployments"], "operations": ["CREATE", "UPDATE"]}]);
    let object = |kind, spec| json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": "guard"}, "spec": spec});
    let policy = json!({"matchConstraints": {"resourceRules": rules}, "validations": [{"expression": expression, "message": "not here"}]});
    let binding = json!({"policyName": "guard", "validationActions": ["Deny"]});
    let objects = [
        object("ValidatingAdmissionPolicy", policy),
        object("ValidatingAdmissionPolicyBinding", binding),
    ];
    scratch.file("guard.json", crate::list(&objects))
}

#[test]
fn a_child_that_a_policy_refuses_names_both_sides() {
    let scratch = Scratch::default();
    let [deny, audit] = [
        ("deny", json!({"violations": "deny"})),
        ("audit", Value::Null),
    ]
    .map(|(name, admission)| {
        policy(
            &scratch,
            name,
            admission,
            json!({"require": LIMITED, "message": "no limit"}),
        )
    });
    let guard = server_policy(&scratch, LIMITED);
    for (modules, files, objection) in [
        (
            &[&*deny][..],
            &[][..],
            "\"deny.trimtab.dev\" denied the request",
        ),
        (&[&*audit], &[], "audit reports rule: no limit"),
        (&[], &[&*guard], "ValidatingAdmissionPolicy 'guard'"),
    ] {
        let output = check_web_app(&scratch, modules, files)
            .exits(1)
            .prints("a policy refuses a child")
            .prints("web-app writes Deployment default/shop")
            .prints(objection)
            .prints(&format!("the rule requires {LIMITED}"));
        fails_test_too(&scratch, &output);
    }
}

#[test]
fn a_sample_that_admission_lets_nobody_edit_is_an_error() {
    let scratch = Scratch::default();
    let module = example("rules/disruption-budget/module.yaml");
    check(
        &scratch,
        &[&module],
        &[&example(DEPLOYMENTS), &server_policy(&scratch, LIMITED)],
    )
    .exits(2)
    .logs("Deployment shop/web cannot be edited, so nothing would be checked");
}

#[test]
fn a_policy_that_refuses_only_made_up_values_is_no_failure() {
    let scratch = Scratch::default();
    let require =
        "object.spec.template.spec.containers.all(c, c.image.startsWith('registry.example/'))";
    let registry = policy(
        &scratch,
        "registry",
        json!({"violations": "deny"}),
        json!({"require": require}),
    );
    check_web_app(&scratch, &[&registry], &[]).exits(0);
}

#[test]
fn a_mutation_that_breaks_a_rule_names_both_sides_and_the_field() {
    let scratch = Scratch::default();
    let require = "!object.spec.template.spec.?hostNetwork.orValue(false)";
    let mutate = json!({"mutate": {"spec": {"template": {"spec": {"hostNetwork": true}}}}});
    let [late, early] = [("late", Value::Null), ("early", json!({"mutate": true}))]
        .map(|(name, admission)| policy(&scratch, name, admission, mutate.clone()));
    let [deny, audit] = [
        ("deny", json!({"violations": "deny"})),
        ("audit", Value::Null),
    ]
    .map(|(name, admission)| policy(&scratch, name, admission, json!({"require": require})));
    let (state, guard) = (example(DEPLOYMENTS), server_policy(&scratch, require));
    for (modules, files, told) in [
        (&[&*late, &*audit][..], &[&*state][..], "- without late"),
        (
            &[&*late, &*deny],
            &[&*state],
            "late would change /spec/template/spec/hostNetwork",
        ),
        (
            &[&*early, &*deny],
            &[&*state],
            "+ spec.template.spec.hostNetwork: true",
        ),
        (&[&*early], &[&*state, &*guard], "- without early"),
    ] {
        check(&scratch, modules, files)
            .exits(1)
            .prints("a mutation breaks a rule")
            .prints(told)
            .prints(&format!("the rule requires {require}"));
    }
    check(&scratch, &[&audit, &deny], &[&state]).exits(0);
}

#[test]
fn mutations_that_depend_on_their_order_are_found() {
    let scratch = Scratch::default();
    let default_label = |name: &str, label: &str| {
        let rule = json!({"keep": true, "when": format!("!object.metadata.?labels.{label}.hasValue()"),
            "mutate": {"metadata": {"labels": {label: name}}}});
        policy(&scratch, name, Value::Null, rule)
    };
    let [gold, silver, other] = [("gold", "tier"), ("silver", "tier"), ("other", "team")]
        .map(|(name, label)| default_label(name, label));
    let state = example(DEPLOYMENTS);
    check(&scratch, &[&gold, &silver], &[&state])
        .exits(1)
        .prints("Deployment shop/web differs (- with gold first, + with silver first):")
        .prints("- metadata.labels.tier: \"gold\"")
        .prints("The oracle is anyOrder.");
    check(&scratch, &[&gold, &other], &[&state]).exits(0);
}

#[test]
fn a_fight_with_an_applier_fails_if_the_object_has_its_mark() {
    let scratch = Scratch::default();
    let mutate = json!({"mutate": {"spec": {"replicas": 5}}});
    let scale = policy(&scratch, "scale", Value::Null, mutate.clone());
    let told = "Deployment shop/web differs (- in its manifest, + as scale writes it):";
    check(&scratch, &[&scale], &[&example(DEPLOYMENTS)])
        .exits(0)
        .prints("WARN the samples settle")
        .prints(told);

    let mark = "namespace: shop, annotations: {argocd.argoproj.io/tracking-id: shop}";
    let marked = crate::changed_example(&scratch, DEPLOYMENTS, "namespace: shop", mark);
    let output = check(&scratch, &[&scale], &[&marked]).exits(1).prints(told);
    let output = output
        .prints("- spec.replicas: 2")
        .prints("Argo CD would put");
    fails_test_too(&scratch, &output);

    // The applier's own write comes out with the policy's value.
    let early = policy(&scratch, "early", json!({"mutate": true}), mutate);
    check(&scratch, &[&early], &[&marked]).exits(0);
}
