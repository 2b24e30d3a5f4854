//! What is installed for policies of `rules`.

use std::path::Path;
use std::sync::LazyLock;

use serde_json::json;
use trimtab_loader::{Loader, Resource, Settings};

use super::*;

const RBAC: &str = "rbac.authorization.k8s.io/v1";

/// The loader, and a module that keeps `rules` compiled for all these tests.
static LOADER: LazyLock<(Loader, Loaded)> = LazyLock::new(|| {
    // The tests of the binary keep their compiled code in the same folder.
    let program = std::env::current_exe().unwrap();
    let profile = program.ancestors().nth(2).unwrap();
    let settings = Settings {
        cache: Some(profile.join("compile-cache")),
        ..Settings::default()
    };
    let loader = Loader::new(settings).unwrap();
    let rules = loader.load(Resource::find_one("rules", Path::new("")).unwrap());
    (loader, rules.unwrap())
});

/// A policy with one rule.
fn policy(name: &str, api_version: &str, kind: &str, mut rule: Value) -> Loaded {
    rule["name"] = json!("only");
    let config = json!({"match": {"apiVersion": api_version, "kind": kind}, "rules": [rule]});
    let spec = json!({"source": "builtin:rules", "config": config});
    let resource =
        json!({"apiVersion": "trimtab.dev/v1", "metadata": {"name": name}, "spec": spec});
    let resource = Resource::read(resource, "test", Path::new("")).unwrap();
    LOADER.0.load(resource).unwrap()
}

fn expiry() -> Value {
    json!({"deleteAt": "timestamp('2001-01-01T00:00:00Z')"})
}

/// The objects for a host that is kept to the namespace `lab`.
fn install(modules: &[Loaded]) -> Vec<Value> {
    let installation = Installation {
        host_namespace: NAME.into(),
        image: "registry.example/trimtab".into(),
        replicas: 1,
        shards: 1,
        namespace: Some("lab".into()),
        policy: Policy::default(),
        previous: Vec::new(),
        cosign_key: None,
        registry_ca: None,
        openshift: false,
        plain_http: Vec::new(),
        history_volume: None,
        alerts: false,
    };
    let parts = installation.own_parts(modules);
    installation
        .objects(modules, Catalog::default(), &parts)
        .unwrap()
}

/// The namespace, the names and the verbs of each rule about `plural`.
fn rights(objects: &[Value], plural: &str) -> Value {
    let mut rights = Vec::new();
    for role in objects {
        let rules = role["rules"].as_array().into_iter().flatten();
        for rule in rules.filter(|rule| rule["resources"] == json!([plural])) {
            let namespace = &role["metadata"]["namespace"];
            rights.push(json!([namespace, rule["resourceNames"], rule["verbs"]]));
        }
    }
    rights.into()
}

#[test]
fn a_confined_module_may_delete_only_in_its_namespace() {
    let all = json!(["delete", "get", "list", "watch"]);
    for (api_version, kind, expected) in [
        ("v1", "Secret", json!([["lab", null, all]])),
        // The second rule is the host's own, to see whether a team's namespace is being deleted.
        (
            "v1",
            "Namespace",
            json!([[null, ["lab"], all], ["lab", null, ["get"]]]),
        ),
        (
            RBAC,
            "ClusterRole",
            json!([[null, null, ["get", "list", "watch"]]]),
        ),
    ] {
        let objects = install(&[policy("m", api_version, kind, expiry())]);
        let plural = format!("{}s", kind.to_lowercase());
        assert_eq!(rights(&objects, &plural), expected);
    }
}

#[test]
fn only_a_role_that_the_config_spells_out_may_be_bound() {
    for (role, expected) in [
        ("edit", json!([["lab", ["edit"], ["bind"]]])),
        ("${object.metadata.name}", json!([])),
    ] {
        let role_ref = json!({"kind": "ClusterRole", "name": role});
        let binding = json!({"apiVersion": RBAC, "kind": "RoleBinding", "metadata": {"name": "a"}, "roleRef": role_ref});
        let objects = install(&[policy("m", "v1", "ConfigMap", json!({"generate": binding}))]);
        assert_eq!(rights(&objects, "clusterroles"), expected);
    }
}

#[test]
fn a_policy_may_write_its_own_report_in_either_family() {
    let objects = install(&[policy("m", "v1", "Pod", json!({"require": "true"}))]);
    let own = json!([["lab", ["trimtab-m"], ["create", "delete", "list", "patch"]]]);
    assert_eq!(rights(&objects, "reports"), own);
    assert_eq!(rights(&objects, "policyreports"), own);
    assert_eq!(rights(&objects, "clusterreports"), json!([]));
}

#[test]
fn further_modules_of_one_component_ask_for_no_more_memory() {
    let request = |count| {
        let named = |index| policy(&format!("m{index}"), "v1", "Secret", expiry());
        let objects = install(&Vec::from_iter((0..count).map(named)));
        let pod = &objects.last().unwrap()["spec"]["template"]["spec"];
        let memory = pod["containers"][0]["resources"]["requests"]["memory"].as_str();
        memory.unwrap().to_owned()
    };
    assert_eq!(request(1), request(12));
}
