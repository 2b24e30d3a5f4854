//! Random objects get one verdict from the server's own policy, from the webhook, and offline.

use std::collections::BTreeSet;
use std::path::Path;

use fastrand::Rng;
use serde_json::{Value, json};
use trimtab_loader::{Loader, ModuleSet, Resource, Settings};
use trimtab_memory::Cluster;
use trimtab_model::{Object, Request, Verb};
use trimtab_testkit::example_document;

use super::{BY_WEBHOOK, Door};
use crate::merged;

const OBJECTS: usize = 120;
const NATIVE: &str = "native";
const HOOK: &str = "hook";

/// The restricted level, and what it does not use: selectors, `forEach`, the old object and exceptions.
fn policy(namespace: &str) -> Value {
    let mut spec = example_document("rules/pod-security/restricted.yaml")["spec"].take();
    spec["namespaces"] = json!([namespace]);
    spec["exceptions"] = json!([
        {"rules": ["privileged", "pinned"], "name": "*7", "reason": "by name"},
        {"selector": "trusted in (yes)", "namespace": namespace, "until": "2100-01-01T00:00:00Z", "reason": "by label"},
        {"until": "2020-01-01T00:00:00Z", "reason": "it has ended"},
    ]);
    let config = &mut spec["config"];
    config["match"]["selector"] = "!skip".into();
    config["match"]["namespaceSelector"] = "tier=tenant".into();
    config["rules"].as_array_mut().unwrap().extend([
        json!({"name": "pinned", "forEach": "variables.containers", "when": "item.name != 'free'",
            "require": "!item.image.endsWith(':latest') // a comment", "message": "${item.name} in ${namespaceObject.metadata.labels.tier}"}),
        json!({"name": "owner", "require": "object.metadata.?ownerReferences[0].kind.orValue('') != 'Job' || !has(object.spec.volumes)"}),
        json!({"name": "team", "require": "oldObject == null || object.metadata.?labels.team == oldObject.metadata.?labels.team"}),
    ]);
    if namespace == HOOK {
        config["when"] = BY_WEBHOOK.into();
    }
    spec
}

fn labels(rng: &mut Rng) -> Value {
    let mut labels = json!({"app": "web", "team": if rng.u8(..6) == 0 { "b" } else { "a" }});
    for name in ["skip", "trusted"] {
        if rng.u8(..8) == 0 {
            labels[name] = "yes".into();
        }
    }
    labels
}

/// It meets each rule, but for a few random flaws.
fn template(rng: &mut Rng) -> Value {
    let container = |name| {
        let context = json!({"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}});
        json!({"name": name, "image": "a:1", "securityContext": context})
    };
    let context = json!({"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}});
    let mut spec = json!({"securityContext": context, "containers": [container("a"), container("b"), container("free")]});
    for _ in 0..rng.usize(..3) {
        let own = &mut spec["containers"][rng.usize(..3)];
        match rng.u8(..10) {
            0..=2 => own["image"] = "a:latest".into(),
            3 => own["securityContext"] = json!({"privileged": true}),
            4 => own["securityContext"]["runAsUser"] = rng.u8(..2).into(),
            5 => {
                own["securityContext"]["capabilities"]["add"] =
                    json!([rng.choice(["NET_BIND_SERVICE", "NET_RAW"])])
            }
            6 => spec["hostPID"] = rng.bool().into(),
            7 => spec["volumes"] = json!([{"name": "v", "hostPath": {"path": "/"}}]),
            8 => spec["volumes"] = json!([{"name": "v", "emptyDir": {}}]),
            _ => spec["securityContext"] = json!({}),
        }
    }
    json!({"metadata": {"labels": labels(rng)}, "spec": spec})
}

/// An object, and a later version that the server's validation takes.
fn versions(rng: &mut Rng, index: usize) -> [Value; 2] {
    let metadata = json!({"name": format!("o{index}")});
    let kind = rng.u8(..3);
    let first = template(rng);
    let mut second = template(rng);
    if kind == 0 {
        second["spec"] = first["spec"].clone();
        second["spec"]["containers"][rng.usize(..3)]["image"] =
            ["a:2", "a:latest"][rng.usize(..2)].into();
    }
    [first, second].map(|mut template| match kind {
        0 => merged(&template, json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata})),
        1 => {
            let spec = json!({"replicas": 0, "selector": {"matchLabels": {"app": "web"}}, "template": template});
            json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": metadata, "spec": spec})
        }
        _ => {
            template["spec"]["restartPolicy"] = "Never".into();
            let spec = json!({"schedule": "0 0 1 1 *", "suspend": true, "jobTemplate": {"spec": {"template": template}}});
            json!({"apiVersion": "batch/v1", "kind": "CronJob", "metadata": metadata, "spec": spec})
        }
    })
}

/// The first rule that a refusal names.
fn rule_in(refusal: &str) -> String {
    let cause = refusal
        .split_once("request: ")
        .unwrap_or_else(|| panic!("{refusal}"))
        .1;
    cause.split(':').next().unwrap().into()
}

fn memory_cluster(objects: Vec<Value>) -> Cluster {
    let objects = objects
        .into_iter()
        .map(|own| (Object::key_of("", &own).unwrap(), own));
    Cluster::new(Default::default(), objects, jiff::Timestamp::now())
}

#[test]
fn the_verdict_is_the_same_by_each_way() {
    let specs = [NATIVE, HOOK].map(policy);
    let Some(door) = Door::new(&[(NATIVE, &specs[0]), (HOOK, &specs[1])]) else {
        return;
    };
    let _host = door.start(&[]);
    for (name, spec) in [NATIVE, HOOK].iter().zip(&specs) {
        door.add_namespace(name, json!({"tier": "tenant"}));
        door.enforce(name, spec);
    }
    assert!(door.webhook(NATIVE).is_null());
    assert!(door.registered("ValidatingAdmissionPolicy", HOOK).is_null());

    // Offline, once through the module, and once through the policy that the host has written.
    let namespace = door.plane().get("", &format!("Namespace/{NATIVE}"));
    let mut by_module = memory_cluster(vec![namespace.clone()]);
    let resource =
        json!({"apiVersion": "trimtab.dev/v1", "metadata": {"name": "m"}, "spec": specs[0]});
    let cache = Some(trimtab_testkit::profile().join("compile-cache"));
    let loader = Loader::new(Settings {
        cache,
        ..Settings::default()
    })
    .unwrap();
    let loaded = loader
        .load(Resource::read(resource, "m", Path::new("")).unwrap())
        .unwrap();
    by_module.admit_through(&ModuleSet::new(&[loaded], None).unwrap().modules);
    let written = [
        "ValidatingAdmissionPolicy",
        "ValidatingAdmissionPolicyBinding",
    ]
    .map(|kind| door.registered(kind, NATIVE));
    let mut by_policy = memory_cluster([vec![namespace], written.to_vec()].concat());

    let mut rng = Rng::with_seed(7);
    let mut seen = BTreeSet::new();
    for index in 0..OBJECTS {
        for (version, mut object) in versions(&mut rng, index).into_iter().enumerate() {
            let [native, hook] =
                [NATIVE, HOOK].map(|own| door.plane().try_apply(own, &object).err());
            object["metadata"]["namespace"] = NATIVE.into();
            let apply = Verb::Apply {
                body: object.clone(),
                force: true,
            };
            let request = Request::new("kubectl", Object::key_of("", &object).unwrap(), apply);
            let is_update = version == 1 && by_module.objects().get(&request.target).is_some();
            let [module, policy] = [&mut by_module, &mut by_policy]
                .map(|own| own.handle(&request).err().map(|own| own.message));

            let refusals = [native, hook, module, policy];
            let rules = refusals.each_ref().map(|own| own.as_deref().map(rule_in));
            assert!(
                rules.iter().all(|own| *own == rules[0]),
                "{object:#}\n{refusals:#?}"
            );
            seen.insert((is_update, rules[0].clone()));
        }
    }
    for rule in [
        None,
        Some("pinned".to_owned()),
        Some("host-path-volumes".to_owned()),
    ] {
        assert!(
            seen.contains(&(false, rule.clone())) && seen.contains(&(true, rule)),
            "{seen:?}"
        );
    }
    assert!(seen.contains(&(true, Some("team".into()))), "{seen:?}");
}
