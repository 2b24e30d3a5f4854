//! ReconcileModules from their file to the engine's module, with the bundled components.

use std::path::Path;
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};
use trimtab_engine::{Limits, Module};

use crate::{Loaded, Loader, ModuleList, Resource, Settings, config};

const VERSIONS: &str = "builtin:version-annotation";

/// The loader, and the modules that keep their components compiled for all these tests.
static LOADER: LazyLock<(Loader, [Loaded; 2])> = LazyLock::new(|| {
    // The tests of the binary keep their compiled code in the same folder.
    let program = std::env::current_exe().unwrap();
    let profile = program.ancestors().nth(2).unwrap();
    let settings = Settings {
        cache: Some(profile.join("compile-cache")),
        ..Settings::default()
    };
    let loader = Loader::new(settings).unwrap();
    let find = |name| Resource::find_one(name, Path::new("")).unwrap();
    let held = ["rules", VERSIONS].map(|name| loader.load(find(name)).unwrap());
    (loader, held)
});

/// Loads the file `m.yaml`, which has this text.
fn load(text: &str) -> Result<Module> {
    let folder = tempfile::tempdir()?;
    std::fs::write(folder.path().join("m.yaml"), text)?;
    let resource = Resource::find_one("m.yaml", folder.path())?;
    LOADER.0.load(resource)?.describe(None)
}

/// The ReconcileModule of `version-annotation`, after the merge patch `change` of its spec.
fn resource(change: Value) -> Value {
    let mut spec = json!({"source": VERSIONS});
    json_patch::merge(&mut spec, &change);
    json!({"apiVersion": "trimtab.dev/v1", "kind": "ReconcileModule", "metadata": {"name": "m"}, "spec": spec})
}

fn loaded(change: Value) -> Loaded {
    let resource = Resource::read(resource(change), "test", Path::new("")).unwrap();
    LOADER.0.load(resource).unwrap()
}

#[track_caller]
fn assert_refused<T>(result: Result<T>, parts: &[&str]) {
    let refusal = format!("{:#}", result.err().expect(parts[0]));
    for part in parts {
        assert!(refusal.contains(part), "no `{part}` in: {refusal}");
    }
}

#[test]
fn a_mistake_in_a_spec_is_refused_with_its_file_and_the_nearest_valid_key() {
    let pods = json!({"kinds": [{"apiVersion": "v1", "kind": "Pod"}]});
    let budget = json!({"count": 1, "period": "-1h"});
    for (change, cause) in [
        (
            json!({"config": {"verison": "1"}}),
            "unknown key `verison`; did you mean `version`?",
        ),
        (
            json!({"config": {"operator": {"nmae": "a"}}}),
            "config.operator: unknown key `nmae`; did you mean `name`?",
        ),
        (
            json!({"configFromEnv": {"verison": "UNSET"}}),
            "did you mean `version`?",
        ),
        (json!({"namespace": "a"}), "did you mean `namespaces`?"),
        (json!({"limits": {"memry": 1}}), "did you mean `memory`?"),
        (json!({"limits": {"memory": "lots"}}), "spec.limits.memory"),
        (
            json!({"config": {"version": 4.1}}),
            "config.version must be a string",
        ),
        (json!({"config": pods}), "Pod is not a Deployment"),
        (
            json!({"config": {"cluster": "far"}}),
            "spec.clusters does not name that cluster",
        ),
        (json!({"mode": "dry"}), "spec.mode"),
        (json!({"selector": "a in"}), "spec.selector"),
        (json!({"deleteBudget": budget}), "spec.deleteBudget.period"),
        (
            json!({"replaces": "old"}),
            "needs `mode: shadow` or `canary`",
        ),
        (
            json!({"canary": {"percent": 5}}),
            "spec.canary needs `replaces`",
        ),
        (
            json!({"source": "builtin:version-anotation"}),
            "did you mean `version-annotation`?",
        ),
        (
            json!({"source": "version-annotation"}),
            "write `builtin:version-annotation`",
        ),
        (json!({"source": "ftp://a/b"}), "a source is `builtin:NAME`"),
    ] {
        let text = trimtab_files::yaml::to_string(&resource(change));
        assert_refused(load(&text), &[cause, "m.yaml:"]);
    }
}

/// Each comment is a place where a test can put a line.
const POLICY: &str = "\
apiVersion: trimtab.dev/v1
kind: ReconcileModule
metadata: {name: m}
spec:
  source: builtin:rules
  config:
    match:
      apiVersion: v1
      kind: ConfigMap
      #match
    #config
    rules:
      - name: note
        generate: {apiVersion: v1, kind: Secret, metadata: {name: a, namespace: null}}
        #rule
  #spec
";

#[test]
fn a_blank_key_is_refused_with_its_line() {
    let grant = "grants: [{apiVersion: v1, kind: Secret, namespaces: []}]";
    let read = "reads: {all: {apiVersion: v1, kind: Secret, name: }}";
    for (place, text, key) in [
        ("#match", "selector:", "config.match.selector"),
        ("#match", "selector: ' '", "config.match.selector"),
        ("#match", "selector: {}", "config.match.selector"),
        (
            "#match",
            "selector: {matchLabels: }",
            "config.match.selector",
        ),
        ("#match", "namespace:", "config.match.namespace"),
        ("#match", "name:", "config.match.name"),
        ("#config", "when:", "config.when"),
        ("#config", read, "config.reads.all.name"),
        ("#rule", "when:", "config.rules.0.when"),
        ("#rule", "forEach:", "config.rules.0.forEach"),
        ("#spec", "selector: ''", "spec.selector"),
        ("#spec", "namespaces: []", "spec.namespaces"),
        ("#spec", "deleteBudget:", "spec.deleteBudget"),
        ("#spec", "mode:", "spec.mode"),
        ("#spec", "grants:", "spec.grants"),
        ("#spec", grant, "spec.grants.0.namespaces"),
        (
            "#spec",
            "canary: {percent: 5, selector: }",
            "spec.canary.selector",
        ),
        (
            "#spec",
            "clusters: {far: {namespace: }}",
            "spec.clusters.far.namespace",
        ),
    ] {
        let line = 1 + POLICY.lines().position(|own| own.trim() == place).unwrap();
        assert_refused(
            load(&POLICY.replace(place, text)),
            &[&format!("{key} is blank"), &format!("m.yaml:{line}: ")],
        );
    }
}

#[test]
fn a_label_without_a_value_and_a_null_that_widens_nothing_are_not_blank() {
    for (place, text) in [("#match", "selector: {name: ''}"), ("#spec", "pullSecret:")] {
        let refusal = load(&POLICY.replace(place, text)).err();
        assert_eq!(refusal.map(|error| format!("{error:#}")), None);
    }
}

#[test]
fn a_setting_is_typed_by_the_schema_and_goes_to_the_modules_that_have_its_key() {
    let set = |setting: &str| {
        let mut modules = LOADER.1.clone();
        config::set_from_flag(&mut modules, "--set", &[setting.into()])?;
        Ok(Value::from_iter(modules.map(|module| module.config)))
    };
    for (setting, configs) in [
        ("version=4.10", json!([{}, {"version": "4.10"}])),
        ("names=[a, b]", json!([{}, {"names": ["a", "b"]}])),
        (
            "rules:match.kind=Pod",
            json!([{"match": {"kind": "Pod"}}, {}]),
        ),
    ] {
        assert_eq!(set(setting).unwrap(), configs);
    }
    for (setting, cause) in [
        ("version", "write KEY=VALUE"),
        ("verison=1", "did you mean `version`?"),
        ("rules:version=1", "unknown key `version`"),
        ("rulez:version=1", "did you mean `rules`?"),
    ] {
        assert_refused(set(setting), &[cause, "--set "]);
    }
}

#[test]
fn the_settings_of_a_spec_reach_the_module() {
    let spec = json!({
        "namespaces": ["a", "b"],
        "selector": {"matchLabels": {"app": "web"}},
        "replaces": "old",
        "canary": {"percent": 5},
        "deleteBudget": {"count": 3, "period": "1h"},
    });
    let module = loaded(spec).describe(Some("b")).unwrap();
    let scope = &module.manifest.reconciles[0].scope;
    assert_eq!(scope.namespaces, Some(["b".into()].into()));
    assert_eq!(scope.selector.to_string(), "app=web");
    assert_eq!(module.manager(), "trimtab/old");
    assert_eq!(&**module.stable_name(), "old");
    assert_eq!(
        module.delete_budget.unwrap().period,
        Duration::from_secs(3600)
    );
}

#[test]
fn a_limit_is_a_number_or_a_quantity_and_reads_follow_actions() {
    let limits = |given| loaded(json!({"limits": given})).limits;
    assert_eq!(limits(json!({})), Limits::default());
    assert_eq!(limits(json!({"memory": "128Mi"})).memory, 128 << 20);
    assert_eq!(limits(json!({"actions": 50_000})).reads, 100_000);
    assert_eq!(limits(json!({"actions": 50_000, "reads": 7})).reads, 7);
}

#[test]
fn only_a_change_to_what_a_module_does_makes_a_new_spec() {
    let plain = loaded(json!({}));
    assert!(plain.is_same(&loaded(json!({}))));
    for (change, is_new) in [
        (json!({"suspend": true}), false),
        (json!({"onRemoval": "release"}), false),
        (json!({"config": {"version": "2"}}), true),
        (json!({"namespaces": ["a"]}), true),
    ] {
        let changed = loaded(change.clone());
        assert!(!plain.is_same(&changed), "{change}");
        assert_eq!(
            plain.spec_digest() != changed.spec_digest(),
            is_new,
            "{change}"
        );
    }
}

#[test]
fn two_modules_cannot_share_a_field_manager() {
    let load_list = |names: [&str; 2]| {
        LOADER.0.load_list(&ModuleList {
            modules: names.map(String::from).into(),
            settings: Vec::new(),
        })
    };
    assert_eq!(load_list(["rules", VERSIONS]).unwrap().len(), 2);
    assert_refused(
        load_list(["rules", "builtin:rules"]),
        &["two modules are named rules"],
    );
}
