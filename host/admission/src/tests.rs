use std::sync::Arc;

use serde_json::{Value, json};
use trimtab_engine::{
    Access, Admission, Enforcement, Fault, Input, Limits, Logic, Manifest, Module, Plan, Policy,
    PolicyRule, Scope, Snapshot, View,
};
use trimtab_model::{Kind, Object, Request, Verb};

use super::*;

struct Idle;

impl Logic for Idle {
    fn reconcile(&self, _: &Input, view: View) -> (Result<Plan, Fault>, View) {
        (Ok(Plan::default()), view)
    }
}

/// It denies ConfigMaps by one rule for each of `requirements`.
fn module(requirements: &[&str]) -> Module {
    let rule = |(index, require): (usize, &&str)| PolicyRule {
        name: format!("r{index}"),
        require: require.to_string(),
        ..PolicyRule::default()
    };
    let variables = [
        ("late", "variables.time > timestamp(0)"),
        ("time", "now"),
        ("data", "object.data"),
    ];
    let manifest = Manifest {
        reconciles: vec![Access {
            scope: Scope::all(Kind::new("v1", "ConfigMap")),
            writes: Default::default(),
        }],
        reports_violations: true,
        policy: Some(Arc::new(Policy {
            variables: variables
                .map(|(name, text)| (name.into(), text.into()))
                .into(),
            rules: requirements.iter().enumerate().map(rule).collect(),
            ..Policy::default()
        })),
        ..Manifest::default()
    };
    let mut module = Module::new("m", Arc::new(Idle), manifest, Limits::default());
    module.admission = Some(Admission {
        violations: Some(Enforcement::Deny),
        mutates: false,
        fails_closed: true,
    });
    module
}

fn map(data: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a", "namespace": "shop"}, "data": data})
}

/// The refusal or the warnings that the policies among `objects` give a write of the ConfigMap.
fn verdict(
    objects: &[Value],
    old: Option<&Value>,
    new: Option<&Value>,
) -> Result<Vec<String>, String> {
    let mut snapshot = Snapshot::default();
    for value in objects {
        let object = Object::new("", value.clone()).unwrap();
        snapshot.set(&object.key().clone(), Some(object));
    }
    let attempt = Attempt {
        request: &Request::new(
            "user",
            Kind::new("v1", "ConfigMap").key("shop", "a"),
            Verb::Get,
        ),
        old,
        catalog: &Default::default(),
        objects: &snapshot,
        now: Default::default(),
    };
    Chain::default()
        .validate(&attempt, new)
        .map_err(|own| own.message)
}

#[test]
fn a_rule_needs_the_webhook_for_what_it_reaches_through_variables() {
    let cases = [
        ("size(variables.data) > 0", None),
        ("[1].all(now, now > 0)", None),
        ("variables.late", Some(Obstacle::Variable("now".into()))),
        ("variables['data'] != null", Some(Obstacle::WholeVariables)),
        ("[2, 1].sort() == [1, 2]", Some(Obstacle::Function("sort"))),
    ];
    let module = module(&cases.each_ref().map(|(require, _)| *require));
    for (route, (require, obstacle)) in routes(&module, &Default::default()).iter().zip(cases) {
        assert_eq!(route.obstacle, obstacle, "{require}");
    }
}

#[test]
fn the_native_policy_refuses_only_what_is_new_and_renames_only_its_own_variables() {
    let module = module(&["variables.data.v != 'object' && ['x'].all(object, object == 'x')"]);
    let catalog = Default::default();
    let objects = Registration::new(&module, &[], &catalog, None)
        .native(Default::default())
        .unwrap();
    let [good, bad, broken] = [json!({"v": "fine"}), json!({"v": "object"}), json!({})].map(map);
    let worse = map(json!({"v": "object", "more": ""}));
    for (old, new, is_allowed) in [
        (None, &good, true),
        (None, &bad, false),
        (None, &broken, false),
        (Some(&good), &bad, false),
        (Some(&bad), &worse, true),
        (Some(&bad), &broken, false),
        (Some(&broken), &broken, true),
    ] {
        let verdict = verdict(&objects, old, Some(new));
        assert_eq!(verdict.is_ok(), is_allowed, "{old:?} to {new}: {verdict:?}");
    }
}

#[test]
fn a_webhook_that_only_warns_fails_open() {
    let mut module = module(&["true", "true"]);
    let policy = Arc::make_mut(module.manifest.policy.as_mut().unwrap());
    policy.rules[1].warn = true;
    let catalog = Default::default();
    let registration = Registration::new(&module, &[], &catalog, None);
    let address = Address::Url("https://host.example/prefix".into());
    for (has_native, failure_policy) in [(true, "Ignore"), (false, "Fail")] {
        let configuration = registration
            .webhook(Phase::Validate, has_native, &address, "")
            .unwrap();
        let webhook = &configuration["webhooks"][0];
        assert_eq!(webhook["failurePolicy"], failure_policy);
        let endpoint = Endpoint::Review {
            module: "m".into(),
            phase: Phase::Validate,
            has_native,
        };
        assert_eq!(
            Endpoint::of_path(webhook["clientConfig"]["url"].as_str().unwrap()),
            Some(endpoint)
        );
    }
}

#[test]
fn a_clusters_own_policy_follows_its_binding_and_its_parameters() {
    let object = |kind, spec| json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": "p"}, "spec": spec});
    let rule = json!({"apiGroups": ["*"], "apiVersions": ["*"], "resources": ["configmaps"], "operations": ["CREATE"]});
    let policy = json!({
        "paramKind": {"apiVersion": "v1", "kind": "ConfigMap"},
        "matchConstraints": {"resourceRules": [rule]},
        "validations": [{"expression": "object.data.v == params.data.v", "messageExpression": "'not ' + params.data.v"}],
    });
    let binding =
        json!({"policyName": "p", "validationActions": ["Deny"], "paramRef": {"name": "limits"}});
    let mut params = map(json!({"v": "1"}));
    params["metadata"]["name"] = "limits".into();

    let unselected =
        json!({"matchResources": {"namespaceSelector": {"matchLabels": {"tier": "a"}}}});
    let asks =
        json!({"validations": [{"expression": "authorizer.path('/').check('get').allowed()"}]});
    let fails =
        json!({"failurePolicy": "Ignore", "validations": [{"expression": "object.nothing"}]});
    for (to_policy, to_binding, expected) in [
        (
            json!({}),
            json!({}),
            "Err(\"ValidatingAdmissionPolicy 'p' with binding 'p' denied request: not 1",
        ),
        (
            json!({}),
            json!({"validationActions": ["Warn"]}),
            "Ok([\"Validation failed",
        ),
        (
            json!({}),
            json!({"paramRef": {"name": "none"}}),
            "no params found",
        ),
        (
            json!({}),
            json!({"paramRef": {"name": "none", "parameterNotFoundAction": "Allow"}}),
            "Ok([])",
        ),
        (json!({}), unselected, "Ok([])"),
        (
            json!({"matchConditions": [{"expression": "false"}]}),
            json!({}),
            "Ok([])",
        ),
        (fails, json!({}), "Ok([])"),
        (asks, json!({}), "cannot be evaluated offline"),
    ] {
        let (mut policy, mut binding) = (policy.clone(), binding.clone());
        json_patch::merge(&mut policy, &to_policy);
        json_patch::merge(&mut binding, &to_binding);
        let objects = [
            object("ValidatingAdmissionPolicy", policy),
            object("ValidatingAdmissionPolicyBinding", binding),
            params.clone(),
        ];
        let new = map(json!({"v": "2"}));
        let verdict_of_create = format!("{:?}", verdict(&objects, None, Some(&new)));
        assert!(
            verdict_of_create.contains(expected),
            "{to_policy} {to_binding}: {verdict_of_create}"
        );
        assert_eq!(verdict(&objects, Some(&new), None), Ok(Vec::new()));
    }
}
