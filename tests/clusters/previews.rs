//! A live preview shows what the server says.

use serde_json::{Value, json};
use trimtab_testkit::site::{config_map, gate, module, site, template};
use trimtab_testkit::{Live, Output, World, eventually};

use crate::truth::deployment;

fn plan(live: &Live, module: &str, flags: &[&str]) -> Output {
    let command = live.trimtab(&["plan", "--live", "-m", module]);
    command.args(flags).run().exits(0)
}

fn first_write(output: &Output) -> Value {
    let actions = output.json()["decisions"][0]["actions"].take();
    let mut actions = actions.as_array().unwrap().iter();
    actions.find(|own| own["verb"] != "assert").unwrap().clone()
}

#[test]
fn a_refusal_that_only_the_server_knows_is_shown() {
    let Some(mut live) = Live::new() else { return };
    let limits = json!({"spec": {"hard": "${spec.data}"}});
    let module = module(
        &live,
        "gate",
        &gate(&[template("v1", "ResourceQuota", limits)]),
    );
    live.create(&site("a", json!({"data": {"not-a-resource": "1"}})));

    live.trimtab(&["plan", "--live", "-m", &module])
        .run()
        .exits(1)
        .prints("would be refused: ResourceQuota \"a\" is invalid")
        .prints("the rest is sent only once nothing above is refused\n  ~ patch Site");
    assert_eq!(live.writes(), 0);

    let asked = live.requests().len();
    let unasked = first_write(&plan(
        &live,
        &module,
        &["--no-server-dry-run", "-o", "json"],
    ));
    assert!(unasked["refusal"].is_null() && unasked["confirmed"].is_null());
    assert_eq!(live.requests().len(), asked);

    let fixed = "--against-set=children.0.template.spec.hard={pods: '1'}";
    let diff = live
        .trimtab(&["diff", "--live", "-m", &module, fixed])
        .run();
    diff.exits(1).prints("would be refused");
}

#[test]
fn a_warning_is_shown_and_later_logged_and_recorded() {
    let Some(mut live) = Live::new() else { return };
    let label = "pod-security.kubernetes.io/warn=restricted";
    live.kubectl(&["label", "namespace", live.namespace(), label], "");
    let child = deployment(json!({"containers": [{"name": "c", "image": "i:1"}]}));
    let module = module(&live, "gate", &gate(&[child]));
    live.create(&site("a", json!({})));
    let warning = "would violate PodSecurity \"restricted:latest\"";
    eventually("the preview warns", || {
        plan(&live, &module, &[])
            .stdout
            .contains(&format!("warning: {warning}"))
    });

    live.attempt(&["-m", &module], &[]).0.exits(0).logs(warning);
    let events = live.all("Event");
    let event = events
        .iter()
        .find(|own| own["reason"] == "WriteWarning")
        .unwrap();
    assert_eq!(event["involvedObject"]["kind"], "Site");
    assert!(event["message"].as_str().unwrap().contains(warning));
}

#[test]
fn what_admission_adds_is_shown_and_is_no_change_afterwards() {
    let Some(mut live) = Live::new() else { return };
    let spec = json!({"tolerations": [{"key": "k", "operator": "Exists"}], "containers": [{"name": "c", "image": "i:1"}]});
    let module = module(
        &live,
        "gate",
        &gate(&[template("v1", "Pod", json!({"spec": spec}))]),
    );
    live.create(&site("a", json!({})));
    plan(&live, &module, &[]).prints("node.kubernetes.io/not-ready");

    live.reconcile(&module);
    plan(&live, &module, &[]).prints("No changes");
}

#[test]
fn a_write_that_needs_an_earlier_one_is_not_called_refused() {
    let Some(mut live) = Live::new() else { return };
    let name = format!("{}-new", live.namespace());
    let namespace = template("v1", "Namespace", json!({"metadata": {"name": name}}));
    let inside = template("v1", "ConfigMap", json!({"metadata": {"namespace": name}}));
    let mut spec = gate(&[namespace, inside]);
    spec["namespaces"] = json!([live.namespace(), name]);
    let module = module(&live, "gate", &spec);
    live.create(&site("a", json!({})));

    let command = trimtab_testkit::Trimtab::new(["plan", "--live", "-m", &module]);
    let output = command.env("KUBECONFIG", &live.kubeconfig()).run().exits(0);
    let output = output.prints("not confirmed: it depends on an earlier write");
    assert!(!output.stdout.contains("refused"), "{}", output.stdout);
}

#[test]
fn a_reader_gets_the_forecast_and_is_told_so() {
    let Some(mut live) = Live::new() else { return };
    let module = module(&live, "gate", &gate(&[config_map()]));
    live.create(&site("a", json!({"data": {"a": "b"}})));
    let resources = "--resource=configmaps,sites.test.trimtab.dev";
    live.kubectl(&["create", "role", "reader", "--verb=list", resources], "");
    live.kubectl(
        &[
            "create",
            "rolebinding",
            "reader",
            "--role=reader",
            "--group=readers",
        ],
        "",
    );
    live.act_as(&["readers"]);

    let output = plan(&live, &module, &["-o", "json"]).logs("the server has not confirmed");
    let action = first_write(&output);
    assert_eq!(
        (&action["confirmed"], &action["refusal"]),
        (&json!(false), &Value::Null)
    );
}

#[test]
fn the_address_that_a_dry_run_makes_up_is_not_shown() {
    let Some(mut live) = Live::new() else { return };
    let spec = json!({"type": "NodePort", "ports": [{"port": 80}]});
    let service = template("v1", "Service", json!({"spec": spec}));
    let module = module(&live, "gate", &gate(&[service]));
    live.create(&site("a", json!({})));

    let shown = plan(&live, &module, &[]).prints("ipFamilyPolicy").stdout;
    assert!(
        !shown.contains("clusterIP") && !shown.contains("nodePort"),
        "{shown}"
    );
}
