//! A wrong spec, a rollback and a new version of a kind lose nothing.

use serde_json::{Value, json};
use trimtab_testkit::{ControlPlane, Installed, Live, Replica, World, condition, eventually, site};

use crate::{assert_ready, merged};

/// A policy that keeps a Secret for each ConfigMap with the label `owner`, while `when` holds.
fn policy(when: &str, has_password: bool) -> Value {
    let secret = json!({"apiVersion": "v1", "kind": "Secret",
        "metadata": {"name": "${object.metadata.name}"}, "stringData": {"user": "app"}});
    let mut rule = json!({"name": "login", "when": when, "generate": secret});
    if has_password {
        rule["passwords"] = json!([{"key": "password"}]);
    }
    json!({"source": "builtin:rules", "selector": "owner",
        "config": {"match": {"apiVersion": "v1", "kind": "ConfigMap"}, "rules": [rule]}})
}

const WANTED: &str = "object.data.wanted == 'yes'";
const TYPO: &str = "object.data.wanted == 'yse'";

fn install(spec: &Value, owners: usize) -> Option<Installed> {
    let live = Live::on(ControlPlane::second()?);
    let owner = |index| {
        let metadata = json!({"name": format!("o{index}"), "labels": {"owner": ""}});
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"wanted": "yes"}}).to_string()
    };
    live.kubectl(
        &["create", "-f", "-"],
        &String::from_iter((0..owners).map(owner)),
    );
    let module = site::module(&live, "m", spec);
    Some(Installed::confined(live, &["-m", &module]))
}

#[track_caller]
fn await_secrets(installed: &Installed, count: usize) {
    eventually(&format!("there are {count} Secrets"), || {
        installed.live.all("Secret").len() == count
    });
}

/// Applies `spec` as `m`, and waits until it has made `count` Secrets and is no longer new.
#[track_caller]
fn settle(installed: &Installed, spec: &Value, count: usize) {
    installed.apply("m", spec);
    await_secrets(installed, count);
    installed.until("m", |own| {
        let record = &own["status"]["firstDecisions"];
        record.is_object() && record["openShards"].is_null()
    });
}

#[track_caller]
fn await_waiting(installed: &Installed, module: &str, count: usize) -> Value {
    installed.until(module, |own| {
        own["status"]["deletes"]["waitingCount"] == count
    })
}

#[track_caller]
fn await_decisions(replica: &Replica, count: usize) {
    eventually("it has decided", || {
        replica.metric("controller_runtime_reconcile_total") >= count as f64
    });
}

fn release(installed: &Installed, module: &str, resource: &Value) {
    let time = resource["status"]["deletes"]["exceededAt"]
        .as_str()
        .unwrap();
    let release = format!("trimtab.dev/release-deletes={time}");
    installed
        .live
        .kubectl(&["annotate", "rmod", &installed.name(module), &release], "");
}

#[test]
fn a_changed_spec_deletes_ten_and_the_rest_wait_through_a_crash_until_they_are_released() {
    let Some(installed) = install(&policy(WANTED, false), 25) else {
        return;
    };
    let replica = installed.start(&[]);
    settle(&installed, &policy(WANTED, false), 25);

    installed.apply("m", &policy(TYPO, false));
    let module = await_waiting(&installed, "m", 15);
    assert_eq!(condition(&module, "Degraded")["reason"], "DeletesWaiting");
    await_secrets(&installed, 15);

    drop(replica);
    let replica = installed.start(&[]);
    await_decisions(&replica, 25 + 2 * 15);
    assert_eq!(installed.live.all("Secret").len(), 15);

    release(&installed, "m", &module);
    await_secrets(&installed, 0);
    installed.until("m", |own| condition(own, "Degraded")["status"] == "False");
}

#[test]
fn no_password_goes_with_a_typo_and_an_old_spec_has_no_limit_after_a_restart() {
    let Some(installed) = install(&policy(WANTED, true), 12) else {
        return;
    };
    let live = &installed.live;
    let replica = installed.start(&[]);
    settle(&installed, &policy(WANTED, true), 12);
    let passwords = live.all("Secret");

    installed.apply("m", &policy(TYPO, true));
    await_waiting(&installed, "m", 12);
    settle(&installed, &policy(WANTED, true), 12);
    installed.until("m", |own| own["status"]["deletes"].is_null());
    assert_eq!(live.all("Secret"), passwords);

    drop(replica);
    let mut owners = live.all("ConfigMap");
    owners.retain(|owner| owner["data"]["wanted"] == "yes");
    let edited = owners
        .iter()
        .map(|owner| merged(owner, json!({"data": {"wanted": "no"}})).to_string());
    live.kubectl(&["replace", "-f", "-"], &String::from_iter(edited));
    let _replica = installed.start(&[]);
    await_secrets(&installed, 0);
}

#[test]
fn a_rule_that_waits_for_another_does_not_get_past_the_brake() {
    let waiting = |release: &str, name: &str| {
        let metadata = json!({"name": "${object.metadata.name}", "labels": {"release": release}});
        let account = json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata});
        let mut spec = policy(WANTED, true);
        let mut login = spec["config"]["rules"][0].take();
        login["after"] = json!(["account"]);
        login["generate"]["metadata"]["name"] = format!("${{object.metadata.name}}-{name}").into();
        spec["config"]["rules"] = json!([{"name": "account", "generate": account}, login]);
        spec
    };
    let Some(installed) = install(&waiting("1", "login"), 3) else {
        return;
    };
    let replica = installed.start(&[]);
    settle(&installed, &waiting("1", "login"), 3);

    // A child that the new spec has asked for goes at once when its owner no longer wants it.
    let live = &installed.live;
    settle(&installed, &waiting("2", "login"), 3);
    let unwanted = json!({"data": {"wanted": "no"}}).to_string();
    live.kubectl(&["patch", "configmap/o2", "-p", &unwanted], "");
    await_secrets(&installed, 2);

    // The wait lasts through a restart.
    let mut typo = waiting("3", "lgoin");
    typo["config"]["rules"][0]["readyWhen"] = "child.metadata.?labels.ready.hasValue()".into();
    installed.apply("m", &typo);
    eventually("each account has the new release", || {
        let selected = ["get", "serviceaccounts", "-l", "release=3", "-o", "name"];
        live.kubectl(&selected, "").lines().count() == 3
    });
    assert_eq!(replica.host.terminate(), Some(0));
    live.kubectl(&["label", "serviceaccounts", "--all", "ready=yes"], "");
    let _replica = installed.start(&[]);
    await_waiting(&installed, "m", 2);
    assert!(live.get("Secret/o0-login").is_object());
}

#[test]
fn the_passwords_that_a_deleted_canary_has_made_wait_for_a_release() {
    let Some(installed) = install(&policy(TYPO, true), 3) else {
        return;
    };
    let _replica = installed.start(&[]);
    settle(&installed, &policy(TYPO, true), 0);
    let share = json!({"replaces": installed.name("m"), "canary": {"percent": 100}});
    installed.apply("next", &merged(&policy(WANTED, true), share));
    await_secrets(&installed, 3);

    installed
        .live
        .kubectl(&["delete", "rmod", &installed.name("next")], "");
    let stable = await_waiting(&installed, "m", 3);
    assert_eq!(installed.live.all("Secret").len(), 3);
    release(&installed, "m", &stable);
    await_secrets(&installed, 0);
}

#[test]
fn a_canary_is_a_new_spec_also_beside_a_standby_replica() {
    let Some(installed) = install(&policy(WANTED, true), 3) else {
        return;
    };
    let [first, second] = [(); 2].map(|()| installed.start(&["--lease-duration=4s"]));
    settle(&installed, &policy(WANTED, true), 3);

    let share = json!({"replaces": installed.name("m"), "canary": {"percent": 100}});
    installed.apply("next", &merged(&policy(TYPO, true), share));
    let canary = await_waiting(&installed, "next", 3);

    let is_leader = first.metric("controller_runtime_reconcile_total") > 0.0;
    let (leader, standby) = if is_leader {
        (first, second)
    } else {
        (second, first)
    };
    drop(leader);
    await_decisions(&standby, 2 * 3);
    assert_eq!(installed.live.all("Secret").len(), 3);

    release(&installed, "next", &canary);
    await_secrets(&installed, 0);
}

#[test]
fn a_secret_from_before_the_mark_is_taken_to_have_a_generated_value() {
    let Some(installed) = install(&policy(WANTED, false), 2) else {
        return;
    };
    let replica = installed.start(&[]);
    settle(&installed, &policy(WANTED, false), 2);
    assert_eq!(replica.host.terminate(), Some(0));

    // What 0.2.0 leaves: Secrets that are older than the next host, and a status with no record.
    let live = &installed.live;
    let forget = json!({"status": {"firstDecisions": null}}).to_string();
    let name = installed.name("m");
    live.kubectl(
        &[
            "patch",
            "rmod",
            &name,
            "--subresource=status",
            "--type=merge",
            "-p",
            &forget,
        ],
        "",
    );
    // A creation timestamp has whole seconds.
    std::thread::sleep(std::time::Duration::from_secs(1));
    live.kubectl(
        &[
            "patch",
            "configmap/o0",
            "-p",
            r#"{"data": {"wanted": "no"}}"#,
        ],
        "",
    );

    let _replica = installed.start(&[]);
    settle(&installed, &policy(WANTED, false), 1);
    installed.apply("m", &policy(TYPO, false));
    await_waiting(&installed, "m", 1);
}

#[test]
fn a_blank_key_is_refused_however_kubectl_sends_it() {
    let Some(installed) = install(&policy(WANTED, false), 1) else {
        return;
    };
    let live = &installed.live;
    let _replica = installed.start(&[]);
    let ways = [&["create"][..], &["apply"], &["apply", "--server-side"]];
    for (index, way) in ways.into_iter().enumerate() {
        for (key, pointer) in [("selector", "/selector"), ("when", "/config/rules/0/when")] {
            let mut spec = policy(WANTED, false);
            *spec.pointer_mut(pointer).unwrap() = Value::Null;
            let name = format!("{key}-{index}");
            let metadata =
                json!({"name": installed.name(&name), "labels": {"story": live.namespace()}});
            let resource = json!({"apiVersion": "trimtab.dev/v1", "kind": "ReconcileModule", "metadata": metadata, "spec": spec});
            live.kubectl(&[way, &["-f", "-"]].concat(), &resource.to_string());

            let module = installed.until(&name, |own| own["status"]["observedGeneration"] == 1);
            let message = condition(&module, "Ready")["message"].as_str().unwrap();
            assert!(
                message.contains(&format!("{key} is blank")),
                "{way:?}: {message}"
            );
        }
    }
    assert!(live.all("Secret").is_empty());
}

#[test]
fn a_confined_host_reconciles_its_own_namespace_under_its_own_rights() {
    let rule = json!({"name": "mark", "keep": true, "mutate": {"metadata": {"labels": {"confined": "yes"}}}});
    let config = json!({"match": {"apiVersion": "v1", "kind": "Namespace"}, "rules": [rule]});
    let spec = json!({"source": "builtin:rules", "config": config});
    let Some(installed) = install(&spec, 1) else {
        return;
    };
    let live = &installed.live;
    let _replica = installed.start(&[]);
    installed.apply("m", &spec);
    eventually("only its Namespace is marked", || {
        let marked = live.kubectl(&["get", "namespaces", "-l", "confined", "-o", "name"], "");
        marked.trim() == format!("namespace/{}", live.namespace())
    });
    installed.until("m", |own| own["status"]["objects"] == 1);
}

#[test]
fn a_rollback_does_not_bring_a_pause_back() {
    let image = "${object.spec.template.spec.containers[0].image}";
    let note = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "note"}, "data": {"image": image}});
    let spec = json!({"source": "builtin:rules", "config": {
        "match": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"},
        "rules": [{"name": "note", "generate": note}]}});
    let Some(installed) = install(&spec, 1) else {
        return;
    };
    let live = &installed.live;
    let kubectl = |line: &str| live.kubectl(&Vec::from_iter(line.split(' ')), "");
    let await_note = |image: &str| {
        eventually(image, || {
            live.get("ConfigMap/note")["data"]["image"] == image
        });
    };
    let await_sets = |text: &str| {
        eventually(text, || {
            json!(live.all("ReplicaSet")).to_string().contains(text)
        });
    };
    let _replica = installed.start(&[]);
    installed.apply("m", &spec);

    kubectl("create deployment web --image=web:1 --replicas=0");
    await_note("web:1");
    kubectl("annotate deployment/web trimtab.dev/paused=true");
    installed.until("m", |own| own["status"]["paused"] == 1);
    await_sets("trimtab.dev/paused");
    kubectl("annotate deployment/web trimtab.dev/paused-");
    kubectl("set image deployment/web web=web:2");
    await_note("web:2");
    await_sets("web:2");

    kubectl("rollout undo deployment/web");
    let annotations = live.get("Deployment/web")["metadata"]["annotations"].take();
    assert_eq!(annotations["trimtab.dev/paused"], "true");
    await_note("web:1");
}

#[test]
fn a_canary_and_a_swap_to_another_version_of_the_kind_keep_the_children() {
    let Some(plane) = ControlPlane::second() else {
        return;
    };
    let live = Live::on(plane);
    let (home, far) = (
        live.namespace().to_owned(),
        format!("{}-far", live.namespace()),
    );
    let version = |name: &str| {
        let schema = json!({"openAPIV3Schema": {"type": "object"}});
        json!({"name": name, "served": true, "storage": name == "v1", "schema": schema})
    };
    let crd = json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": "parcels.versions.example"},
        "spec": {"group": "versions.example", "scope": "Namespaced", "names": {"kind": "Parcel", "plural": "parcels"},
            "versions": [version("v1beta1"), version("v1")]}});
    let crd = live.scratch().file("crd.yaml", crd.to_string());
    live.kubectl(&["apply", "-f", &crd], "");
    live.kubectl(&["wait", "--for=condition=Established", "-f", &crd], "");
    live.kubectl(&["create", "namespace", &far], "");
    let parcel =
        json!({"apiVersion": "versions.example/v1", "kind": "Parcel", "metadata": {"name": "a"}});
    live.kubectl(&["create", "-f", "-"], &parcel.to_string());

    let spec = |version: &str| {
        let child = json!({"apiVersion": "v1", "kind": "ConfigMap",
            "metadata": {"name": "slip", "namespace": far}, "data": {"by": version}});
        json!({"source": "builtin:rules", "namespaces": [home, far], "config": {
            "match": {"apiVersion": format!("versions.example/{version}"), "kind": "Parcel"},
            "rules": [{"name": "slip", "generate": child}]}})
    };
    let module = site::module(&live, "m", &spec("v1beta1"));
    let installed = Installed::new(live, &["-m", &module, "-f", &crd]);
    let slips = |pointer: &str| {
        let path = format!("jsonpath={{.items[*]{pointer}}}");
        plane.kubectl(
            &[
                "-n",
                &far,
                "get",
                "configmaps",
                "-l",
                "trimtab.dev/child",
                "-o",
                &path,
            ],
            "",
        )
    };
    let await_slip = |version: &str| eventually(version, || slips(".data.by") == version);
    let _replica = installed.start(&[]);
    installed.apply("m", &spec("v1beta1"));
    await_slip("v1beta1");
    let uid = slips(".metadata.uid");

    let share = json!({"replaces": installed.name("m"), "canary": {"percent": 100}});
    installed.apply("next", &merged(&spec("v1"), share));
    await_slip("v1");
    installed.until("m", |own| own["status"]["objects"] == 0);
    installed
        .live
        .kubectl(&["delete", "rmod", &installed.name("next")], "");
    await_slip("v1beta1");

    assert_ready(&installed.apply("m", &spec("v1")), "Running", "");
    await_slip("v1");
    assert_eq!(slips(".metadata.uid"), uid);
    installed
        .live
        .kubectl(&["delete", "parcel/a", "--wait=false"], "");
    await_slip("");
}
