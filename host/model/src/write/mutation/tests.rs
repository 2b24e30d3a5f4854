//! Each story runs a mutation on the model of the server, and ends with the object that its users wrote.

use serde_json::{Value, json};
use trimtab_conventions::marks::MUTATIONS;

use super::{Conflict, Mutation};
use crate::schema::Catalog;
use crate::write::{Stored, identity, perform};
use crate::{Key, Kind, Request, Verb};

const MODULE: &str = "trimtab/m";
const RECORD: &str = "mutations.trimtab.dev/m";

#[derive(Clone)]
struct Story {
    key: Key,
    object: Value,
}

fn containers(list: Value) -> Value {
    json!({"spec": {"template": {"spec": {"containers": list}}}})
}

fn web() -> Value {
    let mut body = containers(json!([
        {"name": "app", "image": "app:1", "resources": {"limits": {"memory": "1Gi"}}},
        {"name": "proxy", "image": "proxy:1"},
    ]));
    body["spec"]["replicas"] = 5.into();
    body["spec"]["template"]["spec"]["nodeSelector"] = json!({"disk": "ssd"});
    body["spec"]["template"]["spec"]["tolerations"] = json!([{"key": "own"}]);
    body
}

impl Story {
    fn new(api_version: &str, kind: &str, mut body: Value) -> Self {
        let key = Kind::new(api_version, kind).key("ns", "web");
        json_patch::merge(&mut body, &identity(&key));
        let request = Request::new("gitops", key.clone(), Verb::Apply { body, force: true });
        let info = Catalog::default().get(&key.kind);
        let mut object = perform(&info, None, &request).unwrap().object;
        object["metadata"]["uid"] = "1".into();
        Self { key, object }
    }

    fn deployment() -> Self {
        Self::new("apps/v1", "Deployment", web())
    }

    fn send(&mut self, manager: &str, verb: Verb) {
        let info = Catalog::default().get(&self.key.kind);
        let request = Request::new(manager, self.key.clone(), verb);
        self.object = perform(&info, Some(&self.object), &request).unwrap().object;
    }

    fn apply(&mut self, manager: &str, mut body: Value) {
        json_patch::merge(&mut body, &identity(&self.key));
        self.send(manager, Verb::Apply { body, force: true });
    }

    fn edit(&mut self, patch: Value) {
        self.send("kubectl-edit", Verb::MergePatch(patch));
    }

    /// Patches until nothing is left to do, and gives the keys that were refused.
    fn mutate(&mut self, layers: &[Value]) -> Vec<String> {
        let info = Catalog::default().get(&self.key.kind);
        for _ in 0..3 {
            let mut mutation = Mutation::new(&info, &self.object, MODULE, RECORD).unwrap();
            mutation.take_over_applied();
            let outcome = mutation.plan(layers, &[]);
            match outcome.patch {
                Some(patch) => self.send(MODULE, Verb::MergePatch(patch)),
                None => return outcome.refused_keys,
            }
        }
        panic!("it does not settle: {:#}", self.object);
    }

    /// As [`Self::mutate`], for one of several modules. `layer` is given the object without that one's changes.
    fn mutate_as(
        &mut self,
        module: &str,
        living: &[&str],
        layer: impl Fn(&Value) -> Value,
    ) -> Vec<Conflict> {
        let info = Catalog::default().get(&self.key.kind);
        let (manager, record) = (format!("trimtab/{module}"), MUTATIONS.name(module));
        for _ in 0..3 {
            let mut mutation = Mutation::new(&info, &self.object, &manager, &record).unwrap();
            for other in MUTATIONS.modules_on(&self.object) {
                if other != module {
                    mutation.add_neighbour(other, &MUTATIONS.name(other), !living.contains(&other));
                }
            }
            let layers = [layer(&mutation.original())];
            let outcome = mutation.plan(&layers, &[]);
            match outcome.patch {
                Some(patch) => self.send(&manager, Verb::MergePatch(patch)),
                None => return outcome.conflicts,
            }
        }
        panic!("it does not settle: {:#}", self.object);
    }

    fn pod(&self) -> &Value {
        &self.object["spec"]["template"]["spec"]
    }

    fn content(&self) -> Value {
        let mut content = Stored::of(self.object.clone()).value;
        content["metadata"]["generation"] = Value::Null;
        content
    }

    /// Ends the mutation. The object must then equal `twin`, in its owners too.
    #[track_caller]
    fn ends_as(mut self, twin: &Self) {
        self.mutate(&[]);
        assert_eq!(self.content(), twin.content());
        let owners = |story: &Self| story.object["metadata"]["managedFields"].clone();
        assert_eq!(owners(&self), owners(twin));
    }
}

#[test]
fn every_kind_of_change_is_undone() {
    let pod = |spec: Value| json!({"spec": {"template": {"spec": spec}}});
    for layer in [
        json!({"spec": {"replicas": 0}}),
        json!({"metadata": {"labels": {"a": "b"}, "annotations": {"c": "d"}}}),
        json!({"metadata": {"finalizers": ["x.dev/y"]}}),
        containers(json!([{"name": "app", "env": [{"name": "A", "value": "b"}]}])),
        containers(json!([{"name": "app", "resources": {"limits": {"memory": "2048Mi"}}}])),
        containers(json!([{"name": "app", "livenessProbe": {"httpGet": {"port": 80}}}])),
        containers(json!([{"name": "app", "ports": [{"containerPort": 80}]}])),
        containers(json!([{"name": "agent", "image": "agent:1"}])),
        pod(json!({"volumes": [{"name": "v", "emptyDir": {}}]})),
        pod(json!({"nodeSelector": {"disk": "hdd", "zone": "a"}})),
        pod(json!({"tolerations": [{"key": "other"}]})),
        pod(json!({"securityContext": {"runAsNonRoot": true}})),
    ] {
        let twin = Story::deployment();
        let mut story = twin.clone();
        story.mutate(std::slice::from_ref(&layer));
        assert!(story.object["metadata"]["annotations"][RECORD].is_string());
        story.ends_as(&twin);
    }
}

#[test]
fn lists_merge_by_the_keys_of_their_schema() {
    let mount = |path| {
        containers(json!([{"name": "app", "volumeMounts": [{"name": "v", "mountPath": path}]}]))
    };
    let mut story = Story::deployment();
    story.mutate(&[mount("/a"), mount("/b")]);
    assert_eq!(
        story.pod()["containers"][0]["volumeMounts"],
        json!([{"name": "v", "mountPath": "/a"}, {"name": "v", "mountPath": "/b"}])
    );
}

#[test]
fn the_latest_value_of_a_user_comes_back() {
    let asleep = [json!({"spec": {"replicas": 0}})];
    let mut twin = Story::deployment();
    let mut story = twin.clone();
    story.mutate(&asleep);
    for own in [&mut story, &mut twin] {
        own.edit(json!({"spec": {"replicas": 7}}));
    }
    story.mutate(&asleep);
    assert_eq!(story.object["spec"]["replicas"], 0);
    story.ends_as(&twin);
}

#[test]
fn a_value_that_the_author_comes_to_share_stays() {
    let mut agreed = web();
    agreed["spec"]["replicas"] = 0.into();
    let mut twin = Story::deployment();
    let mut story = twin.clone();
    story.mutate(&[json!({"spec": {"replicas": 0}})]);
    for own in [&mut story, &mut twin] {
        own.apply("gitops", agreed.clone());
    }
    story.ends_as(&twin);
}

#[test]
fn the_author_can_remove_an_item_that_was_changed() {
    let mut story = Story::deployment();
    story.mutate(&[containers(
        json!([{"name": "proxy", "env": [{"name": "TZ", "value": "UTC"}]}]),
    )]);
    story.apply(
        "gitops",
        containers(json!([{"name": "app", "image": "app:1"}])),
    );
    story.mutate(&[]);
    assert_eq!(story.pod()["containers"].as_array().unwrap().len(), 1);
}

#[test]
fn an_item_that_a_user_adds_to_an_atomic_list_stays() {
    let list = |keys: &[&str]| {
        let items = Vec::from_iter(keys.iter().map(|key| json!({"key": key})));
        json!({"spec": {"template": {"spec": {"tolerations": items}}}})
    };
    let mut twin = Story::deployment();
    let mut story = twin.clone();
    story.mutate(&[list(&["rule"])]);
    story.edit(list(&["rule", "more"]));
    twin.edit(list(&["own", "more"]));
    story.ends_as(&twin);
}

#[test]
fn the_value_of_a_secret_is_never_recorded() {
    let twin = Story::new("v1", "Secret", json!({"data": {"old": "c2VjcmV0"}}));
    let mut story = twin.clone();
    let refused = story.mutate(&[json!({"stringData": {"old": "x", "new": "password"}})]);
    assert_eq!(refused, ["old"]);
    assert_eq!(story.object["data"]["old"], "c2VjcmV0");
    assert_eq!(story.object["data"]["new"], "cGFzc3dvcmQ=");
    let metadata = story.object["metadata"].to_string();
    assert!(!metadata.contains("c2VjcmV0") && !metadata.contains("cGFzc3dvcmQ"));
    story.ends_as(&twin);
}

#[test]
fn what_was_applied_is_taken_over_as_it_is() {
    let layer = containers(json!([
        {"name": "app", "env": [{"name": "A", "value": "b"}]},
        {"name": "agent", "image": "agent:1"},
    ]));
    let twin = Story::deployment();
    let mut story = twin.clone();
    story.apply(MODULE, layer.clone());
    let applied = story.object["spec"].clone();
    story.mutate(&[layer]);
    assert_eq!(story.object["spec"], applied);
    story.ends_as(&twin);
}

#[test]
fn a_restored_object_is_judged_by_its_values() {
    let layers = [json!({"spec": {"replicas": 0, "minReadySeconds": 9}})];
    let mut story = Story::deployment();
    story.mutate(&layers);
    let mut restored = Story::new("apps/v1", "Deployment", story.content());
    restored.object["metadata"]["uid"] = "2".into();
    restored.mutate(&layers);
    restored.mutate(&[]);
    assert_eq!(restored.object["spec"], Story::deployment().object["spec"]);
}

#[test]
fn a_record_that_an_undo_of_a_rollout_brings_back_is_stale() {
    let mut story = Story::deployment();
    story.mutate(&[json!({"spec": {"replicas": 0}})]);
    let old = story.object["metadata"]["annotations"].clone();
    story.mutate(&[]);
    story.edit(json!({"spec": {"replicas": 0}}));
    story.edit(json!({"metadata": {"annotations": old}}));
    story.mutate(&[]);
    assert_eq!(story.object["spec"]["replicas"], 0);
    assert!(story.object["metadata"]["annotations"].is_null());
}

#[test]
fn what_the_server_changes_with_a_field_goes_back_too() {
    let mut deployment = web();
    deployment["spec"]["strategy"] = json!({"type": "Recreate"});
    let deployment = Story::new("apps/v1", "Deployment", deployment);
    let service = json!({"spec": {
        "type": "LoadBalancer",
        "externalTrafficPolicy": "Local",
        "healthCheckNodePort": 30099,
        "sessionAffinity": "ClientIP",
        "sessionAffinityConfig": {"clientIP": {"timeoutSeconds": 60}},
        "ports": [{"port": 80, "nodePort": 30080}],
    }});
    let service = Story::new("v1", "Service", service);
    let source = json!({"name": "A", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}});
    let mut with_variable = deployment.clone();
    with_variable.edit(containers(json!([{"name": "app", "env": [{"name": "A"}]}])));

    for (twin, layer) in [
        (
            &deployment,
            json!({"spec": {"strategy": {"type": "RollingUpdate"}}}),
        ),
        (
            &deployment,
            json!({"spec": {"template": {"spec": {"serviceAccountName": "mesh"}}}}),
        ),
        (
            &with_variable,
            containers(json!([{"name": "app", "env": [source]}])),
        ),
        (&service, json!({"spec": {"type": "ClusterIP"}})),
        (
            &service,
            json!({"spec": {"externalTrafficPolicy": "Cluster"}}),
        ),
        (&service, json!({"spec": {"sessionAffinity": "None"}})),
    ] {
        let mut story = twin.clone();
        story.mutate(std::slice::from_ref(&layer));
        assert_ne!(story.object["spec"], twin.object["spec"], "{layer}");
        story.mutate(&[]);
        assert_eq!(story.content(), twin.content(), "{layer}");
    }
}

#[test]
fn arguments_are_told_apart_by_their_places() {
    let arguments = |text: &str| {
        let list = Vec::from_iter(text.split(' '));
        containers(json!([{"name": "app", "args": list}]))
    };
    for (before, mutated, edited, after) in [
        ("-a 1", "-a 1 -m 1", "-u 1 -a 1 -m 1", "-u 1 -a 1"),
        ("-s a", "-s a -s m", "-s a -s m -s u", "-s a -s u"),
        ("-a -b", "-a -m", "-a -m -u", "-a -b -u"),
        ("-a 1 -b 1", "-a 1 -b 1 -m 1", "1 1 -b 1", "1 1 -b 1"),
        ("-a", "-a -v debug", "-a -v warn", "-a -v warn"),
    ] {
        let mut story = Story::deployment();
        story.edit(arguments(before));
        story.mutate(&[arguments(mutated)]);
        story.edit(arguments(edited));
        story.mutate(&[]);
        let wanted = Vec::from_iter(after.split(' '));
        assert_eq!(story.pod()["containers"][0]["args"], json!(wanted));
    }
}

#[test]
fn a_manifest_that_was_applied_before_claims_nothing() {
    let variable =
        |value| containers(json!([{"name": "app", "env": [{"name": "A", "value": value}]}]));
    let mut manifest = variable("1");
    manifest["spec"]["replicas"] = 1.into();
    let annotations =
        json!({"kubectl.kubernetes.io/last-applied-configuration": manifest.to_string()});
    let mut twin = Story::deployment();
    twin.edit(json!({"metadata": {"annotations": annotations}}));

    let mut story = twin.clone();
    story.mutate(&[variable("9"), json!({"spec": {"replicas": 1}})]);
    story.mutate(&[]);
    assert_eq!(story.content(), twin.content());
}

#[test]
fn a_probe_that_a_user_has_tuned_goes_whole() {
    let probe = |probe| containers(json!([{"name": "app", "livenessProbe": probe}]));
    let mut story = Story::deployment();
    story.mutate(&[probe(json!({"httpGet": {"port": 80}}))]);
    let mut tuned = story.pod()["containers"].clone();
    tuned[0]["livenessProbe"]["initialDelaySeconds"] = 5.into();
    story.edit(containers(tuned));
    story.ends_as(&Story::deployment());
}

#[test]
fn a_default_does_not_replace_a_value_that_was_dropped() {
    let config = json!({"clientIP": {"timeoutSeconds": 60}});
    let spec = json!({"sessionAffinity": "ClientIP", "sessionAffinityConfig": config});
    let mut story = Story::new("v1", "Service", json!({"spec": spec}));
    story.mutate(&[json!({"spec": {"sessionAffinity": "None"}})]);
    story.edit(json!({"spec": {"sessionAffinity": "ClientIP"}}));
    story.mutate(&[]);
    assert_eq!(story.object["spec"]["sessionAffinityConfig"], config);
}

type Rule = fn(&Value) -> Value;

fn mirrored(object: &Value) -> Value {
    let image = &object["spec"]["template"]["spec"]["containers"][0]["image"];
    containers(json!([{"name": "app", "image": format!("mirror/{}", image.as_str().unwrap())}]))
}

fn tolerating(object: &Value) -> Value {
    let mut list = object["spec"]["template"]["spec"]["tolerations"].clone();
    list.as_array_mut().unwrap().push(json!({"key": "spot"}));
    json!({"spec": {"template": {"spec": {"tolerations": list}}}})
}

#[test]
fn a_rename_changes_no_field_and_leaves_the_old_module_nothing_to_undo() {
    let balancer = json!({"spec": {"type": "LoadBalancer", "allocateLoadBalancerNodePorts": false, "ports": [{"port": 80}]}});
    let cases: [(Story, Rule); 3] = [
        (Story::deployment(), mirrored),
        (Story::deployment(), tolerating),
        (
            Story::new("v1", "Service", balancer),
            |_| json!({"spec": {"type": "NodePort"}}),
        ),
    ];
    for (twin, layer) in cases {
        let mut story = twin.clone();
        story.mutate_as("old", &[], layer);
        let mutated = story.object["spec"].clone();

        for living in [&["old"][..], &[]] {
            story.mutate_as("new", living, layer);
            assert_eq!(story.object["spec"], mutated);
        }
        assert_eq!(MUTATIONS.modules_on(&story.object), ["new"]);
        story.mutate_as("new", &[], |_| json!({}));
        assert_eq!(story.content(), twin.content());
    }
}

#[test]
fn a_value_is_kept_by_the_first_module_that_changed_it() {
    let twin = Story::deployment();
    let mut story = twin.clone();
    let both = ["a", "b"];
    let conflict = |field: &str| Conflict {
        field: format!(".spec.template.spec.{field}"),
        module: "a".into(),
    };
    let first = |object: &Value| {
        let mut layer = mirrored(object);
        json_patch::merge(&mut layer, &tolerating(object));
        layer
    };
    let second = |_: &Value| {
        let mut layer = containers(json!([{"name": "app", "image": "b:1"}]));
        layer["spec"]["template"]["spec"]["tolerations"] = json!([{"key": "b"}]);
        layer["spec"]["replicas"] = 2.into();
        layer
    };
    story.mutate_as("a", &both, first);
    let pod = story.pod().clone();

    assert_eq!(
        story.mutate_as("b", &both, second),
        [
            conflict(r#"containers[{"name":"app"}].image"#),
            conflict("tolerations")
        ]
    );
    assert_eq!(
        (story.pod(), &story.object["spec"]["replicas"]),
        (&pod, &json!(2))
    );

    story.mutate_as("a", &both, |_| json!({}));
    assert_eq!(story.mutate_as("b", &both, second), []);
    assert_eq!(story.pod()["containers"][0]["image"], "b:1");
    story.mutate_as("b", &both, |_| json!({}));
    assert_eq!(story.content(), twin.content());
}

#[test]
fn a_mutation_is_undone_after_the_server_has_merged_its_manager_with_others() {
    for (edit, replicas) in [(json!({}), 5), (json!({"spec": {"replicas": 2}}), 2)] {
        let mut story = Story::deployment();
        story
            .mutate(&[json!({"metadata": {"labels": {"asleep": "yes"}}, "spec": {"replicas": 0}})]);
        story.edit(edit);
        let entries = story.object["metadata"]["managedFields"].as_array_mut();
        for entry in entries.unwrap().iter_mut() {
            if entry["operation"] == "Update" {
                entry["manager"] = "ancient-changes".into();
            }
        }

        story.mutate(&[]);
        assert_eq!(story.object["spec"]["replicas"], replicas);
        assert_eq!(story.object["metadata"]["labels"]["asleep"], Value::Null);
    }
}
