//! An owner says `Applied` only of what the server holds.

use serde_json::{Value, json};
use trimtab_testkit::site::{APPLIED, config_map, gate, module, site, template, verdict};
use trimtab_testkit::{Live, Webhook, World, eventually};

stories!(
    a_key_that_leaves_string_data_leaves_the_secret,
    defaults_and_aliases_follow_the_fields_that_they_came_from,
    a_headless_service_says_that_it_stays_headless,
    a_field_that_is_no_longer_named_is_given_up,
    an_immutable_field_is_refused,
    a_template_follows_its_owners_labels,
);

pub fn deployment(pod: Value) -> Value {
    let labels = json!({"app": "a"});
    let pod_template = json!({"metadata": {"labels": labels}, "spec": pod});
    let spec =
        json!({"replicas": 0, "selector": {"matchLabels": labels}, "template": pod_template});
    template("apps/v1", "Deployment", json!({"spec": spec}))
}

fn secret() -> Value {
    template("v1", "Secret", json!({"stringData": "${spec.data}"}))
}

fn a_key_that_leaves_string_data_leaves_the_secret(world: &mut dyn World) {
    let module = module(world, "gate", &gate(&[secret()]));
    world.create(&site("a", json!({"data": {"user": "u", "token": "old"}})));
    world.reconcile(&module);
    world.patch("Site/a", json!({"spec": {"data": {"token": null}}}));
    world.reconcile(&module);
    assert_eq!(world.get("Secret/a")["data"], json!({"user": "dQ=="}));
}

#[test]
fn a_key_that_was_applied_as_string_data_by_an_earlier_release_leaves_too() {
    let Some(mut live) = Live::new() else { return };
    let module = module(&live, "gate", &gate(&[secret()]));
    let metadata =
        json!({"name": "a", "labels": {"trimtab.dev/child": "true", "trimtab.dev/module": "gate"}});
    let old = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata,
        "stringData": {"user": "u", "token": "old"}});
    let apply = [
        "apply",
        "--server-side",
        "--field-manager=trimtab/gate",
        "-f",
        "-",
    ];
    live.kubectl(&apply, &old.to_string());

    live.create(&site("a", json!({"data": {"user": "u"}})));
    live.reconcile(&module);
    assert_eq!(live.get("Secret/a")["data"], json!({"user": "dQ=="}));
    assert_eq!(live.reconcile(&module), 0);
}

fn defaults_and_aliases_follow_the_fields_that_they_came_from(world: &mut dyn World) {
    let containers = json!([{"name": "c", "image": "${spec.image}"}]);
    let mut child =
        deployment(json!({"serviceAccountName": "${spec.account}", "containers": containers}));
    child["spec"]["strategy"] = "${spec.strategy}".into();
    let module = module(world, "gate", &gate(&[child]));
    world.create(&site("a", json!({"account": "admin", "image": "i:latest"})));
    world.reconcile(&module);

    let edit = json!({"account": null, "image": "i:1", "strategy": {"type": "Recreate"}});
    world.patch("Site/a", json!({"spec": edit}));
    world.reconcile(&module);
    let child = world.get("Deployment/a");
    let pod = &child["spec"]["template"]["spec"];
    assert_eq!(child["spec"]["strategy"], json!({"type": "Recreate"}));
    assert_eq!(pod["containers"][0]["imagePullPolicy"], "IfNotPresent");
    assert!(pod["serviceAccountName"].is_null() && pod["serviceAccount"].is_null());
    assert_eq!(verdict(world, "a"), APPLIED);
    assert_eq!(world.reconcile(&module), 0);
}

fn a_headless_service_says_that_it_stays_headless(world: &mut dyn World) {
    let spec = json!({"clusterIP": "${spec.ip}", "ports": [{"port": 80}]});
    let service = template("v1", "Service", json!({"spec": spec}));
    let module = module(world, "gate", &gate(&[service]));
    world.create(&site("a", json!({"ip": "None"})));
    world.reconcile(&module);

    world.patch("Site/a", json!({"spec": {"ip": null}}));
    world.attempt(&["-m", &module], &[]).0.exits(1);
    let verdict = verdict(world, "a");
    assert!(
        verdict.contains("spec.clusterIP would stay None"),
        "{verdict}"
    );
}

fn a_field_that_is_no_longer_named_is_given_up(world: &mut dyn World) {
    let module = module(world, "gate", &gate(&[config_map()]));
    world.create(&site("a", json!({"data": {"own": "y"}})));
    world.reconcile(&module);
    world.patch("ConfigMap/a", json!({"data": {"shared": "x"}}));
    world.patch(
        "Site/a",
        json!({"spec": {"data": {"shared": "x", "own": "z"}}}),
    );
    world.reconcile(&module);

    world.patch("Site/a", json!({"spec": {"data": {"shared": null}}}));
    world.reconcile(&module);
    let child = world.get("ConfigMap/a");
    let entries = child["metadata"]["managedFields"].as_array().unwrap();
    let own = entries
        .iter()
        .find(|entry| entry["manager"] == "trimtab/gate");
    assert_eq!(own.unwrap()["fieldsV1"]["f:data"], json!({"f:own": {}}));
    assert_eq!(child["data"]["shared"], "x");
}

fn an_immutable_field_is_refused(world: &mut dyn World) {
    let role = json!({"kind": "ClusterRole", "name": "${spec.role}"});
    let children = [
        template("v1", "Secret", json!({"type": "${spec.type}"})),
        template(
            "rbac.authorization.k8s.io/v1",
            "RoleBinding",
            json!({"roleRef": role}),
        ),
    ];
    let module = module(world, "gate", &gate(&children));
    world.create(&site("a", json!({"role": "view"})));
    world.reconcile(&module);

    world.patch(
        "Site/a",
        json!({"spec": {"role": "edit", "type": "example.com/other"}}),
    );
    let (output, _) = world.attempt(&["-m", &module], &[]);
    output.exits(1).logs("roleRef").logs("is immutable");
    assert!(verdict(world, "a").starts_with("WriteRefused"));
}

fn a_template_follows_its_owners_labels(world: &mut dyn World) {
    let data = json!({"team": r#"${metadata.labels.team | default "none"}"#, "port": "${spec.port | text}"});
    let child = template("v1", "ConfigMap", json!({"data": data}));
    let module = module(world, "gate", &gate(&[child]));
    world.create(&site("a", json!({"port": 8080})));
    world.reconcile(&module);
    assert_eq!(
        world.get("ConfigMap/a")["data"],
        json!({"team": "none", "port": "8080"})
    );

    world.patch("Site/a", json!({"metadata": {"labels": {"team": "net"}}}));
    world.reconcile(&module);
    assert_eq!(world.get("ConfigMap/a")["data"]["team"], "net");
}

#[test]
fn an_adopted_child_from_kubectl_apply_loses_only_what_the_module_drops() {
    let Some(mut live) = Live::new() else { return };
    let with_env =
        |env: Value| deployment(json!({"containers": [{"name": "c", "image": "i:1", "env": env}]}));
    let mut existing =
        with_env(json!([{"name": "A", "value": "1"}, {"name": "DEBUG", "value": "1"}]));
    existing["metadata"]["name"] = "a".into();
    live.kubectl(&["apply", "-f", "-"], &existing.to_string());
    live.patch("Deployment/a", json!({"spec": {"minReadySeconds": 7}}));

    let mut spec = gate(&[with_env("${spec.env}".into())]);
    spec["adopt"] = true.into();
    let module = module(&live, "gate", &spec);
    live.create(&site("a", json!({"env": [{"name": "A", "value": "1"}]})));
    let plan = live.trimtab(&["plan", "--live", "-m", &module]).run();
    plan.exits(0).prints("it is taken over");
    live.reconcile(&module);

    live.patch("Site/a", json!({"spec": {"env": []}}));
    live.reconcile(&module);
    let spec = live.get("Deployment/a")["spec"].take();
    let env = &spec["template"]["spec"]["containers"][0]["env"];
    assert_eq!(*env, json!([{"name": "DEBUG", "value": "1"}]));
    assert_eq!(spec["minReadySeconds"], 7, "another manager's field stays");
}

/// The model takes both for no value. The server stores the first, and drops the second.
#[test]
fn an_empty_text_is_written_where_the_server_stores_it() {
    let Some(mut live) = Live::new() else { return };
    let volumes = json!([{"name": "v", "csi": {"driver": "d", "fsType": "${spec.empty}"}}]);
    let containers = json!([{"name": "c", "image": "i:1", "workingDir": "${spec.empty}"}]);
    let child = deployment(json!({"volumes": volumes, "containers": containers}));
    let module = module(&live, "gate", &gate(&[child]));
    let fs_type = |live: &Live| {
        live.get("Deployment/a")["spec"]["template"]["spec"]["volumes"][0]["csi"]["fsType"].take()
    };
    live.create(&site("a", json!({})));
    live.reconcile(&module);

    for value in [json!(""), Value::Null, json!("")] {
        live.patch("Site/a", json!({"spec": {"empty": value}}));
        live.reconcile(&module);
        assert_eq!(fs_type(&live), value);
        assert_eq!(live.reconcile(&module), 0);
    }
}

#[test]
fn a_field_that_a_childs_crd_gains_is_written_without_a_restart() {
    let Some(mut live) = Live::new() else { return };
    let group = format!("{}.trimtab.dev", live.namespace());
    let define = |properties: Value| {
        let spec = json!({"type": "object", "properties": properties});
        let schema = json!({"type": "object", "properties": {"spec": spec}});
        let version = json!({"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}});
        json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("parts.{group}")},
            "spec": {"group": group, "scope": "Namespaced", "names": {"kind": "Part", "plural": "parts"}, "versions": [version]}})
        .to_string()
    };
    let text = json!({"type": "string"});
    live.kubectl(&["apply", "-f", "-"], &define(json!({"old": text})));
    let child = template(&format!("{group}/v1"), "Part", json!({"spec": "${spec}"}));
    let module = module(&live, "gate", &gate(&[child]));
    live.create(&site("a", json!({"old": "1"})));
    let _host = live.trimtab(&["run", "-m", &module]).spawn();
    eventually("it is applied", || verdict(&live, "a") == APPLIED);

    live.kubectl(
        &["apply", "-f", "-"],
        &define(json!({"old": text, "new": text})),
    );
    live.patch("Site/a", json!({"spec": {"new": "2"}}));
    eventually("the child has the new field", || {
        live.all(&format!("parts.{group}"))[0]["spec"]["new"] == "2"
    });
}

#[test]
fn a_write_that_a_webhook_undid_is_made_once_the_webhook_is_gone() {
    let Some(mut live) = Live::new() else { return };
    let module = module(&live, "gate", &gate(&[config_map()]));
    live.create(&site("a", json!({"data": {"value": "mine"}})));
    let webhook = Webhook::start(&live, "rewrite");
    let _host = live.trimtab(&["run", "-m", &module]).spawn();
    let value = || live.get("ConfigMap/a")["data"]["value"].take();
    eventually("it has asked by dry run", || {
        live.requests().iter().any(|uri| uri.contains("dryRun"))
    });
    assert_eq!(value(), "rewritten");
    let plan = live.trimtab(&["plan", "--live", "-m", &module]).run();
    plan.exits(0).prints("No changes");

    drop(webhook);
    eventually("the value is the template's", || value() == "mine");
}

#[test]
fn what_only_the_server_knows_is_asked_once_by_dry_run() {
    let Some(mut live) = Live::new() else { return };
    let module = module(&live, "gate", &gate(&[config_map()]));
    let _webhook = Webhook::start(&live, "rewrite");
    live.create(&site("a", json!({"data": {"value": "mine"}})));
    live.reconcile(&module);

    let before = live.requests().len();
    let host = live.trimtab(&["run", "-v", "-m", &module]).spawn();
    let decided = || host.log().matches("generation 1 is applied").count();
    for round in 1..4 {
        let so_far = decided();
        live.patch("Site/a", json!({"status": {"round": round}}));
        eventually("it has decided again", || decided() > so_far);
    }
    let asked = live.requests().split_off(before);
    assert!(
        asked.len() == 1 && asked[0].contains("dryRun=All"),
        "{asked:#?}"
    );
}
