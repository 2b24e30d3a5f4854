//! A manifest, in both spellings.

use serde_json::json;

use super::*;
use crate::json;
use crate::testing::merged;

fn secrets(more: Value) -> Value {
    merged(json!({"apiVersion": "v1", "kind": "Secret"}), more)
}

/// The manifest of a JSON module that reconciles Secrets, after the merge patch `change`.
fn of_json(change: Value) -> Result<engine::Manifest, String> {
    let given = merged(json!({"reconciles": [secrets(json!({}))]}), change);
    let manifest = json::manifest(&json!({"ok": given}).to_string());
    let checked = manifest.map_err(|fault| fault.message)?.check("m");
    checked.map_err(|cause| cause.to_string())
}

/// The manifest of a typed module that reconciles Secrets, and has these options.
fn of_options(options: Value) -> Result<engine::Manifest, Invalid> {
    let mut manifest = Manifest::of_options(Options::read(Some(&options.to_string()))?)?;
    let kind = KindRef::of(&Kind::new("v1", "Secret"));
    manifest.reconciles.push(Access::to(kind, &[]));
    manifest.check("m")
}

fn crd(name: &str) -> Value {
    json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": name}})
}

#[test]
fn a_key_and_the_option_of_its_name_mean_the_same() {
    let kinds = json!([secrets(json!({"cluster": "edge"}))]);
    for given in [
        json!({"defines": kinds}),
        json!({"optional": kinds}),
        json!({"reportsReady": true}),
        json!({"reportsViolations": true}),
        json!({"mutates": true}),
        json!({"crds": [crd("orders.example.com")]}),
        json!({"history": {"kinds": kinds, "fields": ["/spec"], "outlive": kinds}}),
    ] {
        let manifest = of_options(given.clone()).unwrap();
        assert_ne!(manifest, of_options(json!({})).unwrap(), "{given}");
        assert_eq!(manifest, of_json(given).unwrap());
    }

    let beside = of_options(json!({"fields": [secrets(json!({"paths": ["type"]}))]})).unwrap();
    let within = of_json(json!({"reconciles": [secrets(json!({"fields": ["type"]}))]})).unwrap();
    assert_eq!(beside.fields.len(), 1);
    assert_eq!(beside, within);
}

#[test]
fn only_the_json_interface_gets_access_to_its_children_unasked() {
    let children = json!({"children": {"kinds": [secrets(json!({}))], "otherNamespaces": true}});
    let typed = of_options(children.clone()).unwrap();
    let json = of_json(children).unwrap();
    assert!(typed.access.is_empty());
    let writes = [Permission::Apply, Permission::Patch, Permission::Delete];
    assert_eq!(json.access[0].writes, writes.into());
    assert_eq!(typed.children, json.children);
    assert!(json.children.unwrap().other_namespaces);
}

#[test]
fn an_empty_list_and_a_resync_of_zero_set_no_limit() {
    let access = secrets(json!({"namespaces": ["shop"], "names": []}));
    let manifest = of_json(json!({"uses": [access], "resyncSeconds": 0})).unwrap();
    let scope = &manifest.access[0].scope;
    assert_eq!(scope.namespaces, Some(["shop".into()].into()));
    assert_eq!((&scope.names, manifest.resync), (&None, None));
}

#[test]
fn a_manifest_that_breaks_the_contract_is_refused() {
    let uses = |more| json!({"uses": [secrets(more)]});
    let list = merged(crd("a.example.com"), json!({"items": []}));
    for (change, cause) in [
        (json!({"reconciles": []}), "reconciles nothing"),
        (json!({"finalizer": "orphan"}), "is Kubernetes' own"),
        (json!({"finalizer": "a b"}), "must have the form"),
        (json!({"fields": []}), "unknown field `fields`"),
        (uses(json!({"kind": "a/b"})), "is not a valid kind"),
        (uses(json!({"apiVersion": "../v1"})), "is not a valid kind"),
        (uses(json!({"namespaces": ["a/b"]})), "`a/b` is not a valid"),
        (uses(json!({"names": [".."]})), "`..` is not a valid"),
        (uses(json!({"selector": "a in"})), "a in"),
        (uses(json!({"verbs": ["escalate"]})), "uses[0].verbs[0]: "),
        (
            uses(json!({"namespace": ["shop"]})),
            "uses[0]: unknown field `namespace`",
        ),
        (json!({"crds": [secrets(json!({}))]}), "must be a named"),
        (json!({"crds": [list]}), "must be a named"),
        (json!({"crds": [crd("a.trimtab.dev")]}), "host's own CRD"),
        (
            json!({"history": {"fields": ["spec"]}}),
            "not a JSON pointer",
        ),
    ] {
        let refusal = of_json(change.clone()).unwrap_err();
        assert!(refusal.contains(cause), "{change}: {refusal}");
    }
}

#[test]
fn an_option_that_is_unknown_or_misspelt_inside_is_refused_by_name() {
    let kinds = json!([secrets(json!({"clustr": "edge"}))]);
    let fields = json!([secrets(json!({"paths": [], "clustr": "edge"}))]);
    let misspelt = "unknown field `clustr`";
    for (options, cause) in [
        (json!([]), "`options` must be a JSON object"),
        (json!({"magic": null}), "does not know the option `magic`"),
        (
            json!({"mutates": "true"}),
            "the option `mutates` is not valid",
        ),
        (json!({"fields": fields}), misspelt),
        (json!({"children": {"kinds": kinds}}), misspelt),
        (json!({"defines": kinds}), misspelt),
        (json!({"history": {"outlive": kinds}}), misspelt),
    ] {
        let refusal = of_options(options).unwrap_err().to_string();
        assert!(refusal.contains(cause), "{refusal}");
        assert!(!refusal.contains(" at line "), "{refusal}");
    }
}
