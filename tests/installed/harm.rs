//! What a running host leaves when owners, canaries and modules go.

use serde_json::{Value, json};
use trimtab_testkit::site::{self, module, site};
use trimtab_testkit::{Fate, Installed, Live, Mishap, Proxy, Replica, Trimtab, World, eventually};

fn generate(name: &str, api_version: &str, kind: &str, mut fields: Value) -> Value {
    fields["apiVersion"] = api_version.into();
    fields["kind"] = kind.into();
    fields["metadata"]["name"] = "${object.metadata.name}".into();
    json!({"name": name, "generate": fields})
}

fn settings() -> Value {
    let data = json!({"data": {"v": "${string(object.spec.size)}"}});
    generate("settings", "v1", "ConfigMap", data)
}

fn account() -> Value {
    generate("account", "v1", "ServiceAccount", json!({}))
}

fn size() -> Value {
    json!({"name": "size", "mutate": {"spec": {"size": 9}}})
}

fn policy(rules: &[Value]) -> Value {
    let sites = json!({"apiVersion": site::API_VERSION, "kind": "Site"});
    json!({"source": "builtin:rules", "config": {"match": sites, "rules": rules}})
}

/// A host with the rights for every rule here, and the Site `a` of size 1.
fn install() -> Option<(Installed, Replica)> {
    let mut live = Live::new()?;
    live.create(&site("a", json!({"size": 1})));
    let widest = module(&live, "all", &policy(&[settings(), account(), size()]));
    let installed = Installed::confined(live, &["-m", &widest, "-f", &site::definition()]);
    let replica = installed.start(&[]);
    Some((installed, replica))
}

fn delete(installed: &Installed, module: &str) {
    let name = installed.name(module);
    installed
        .live
        .kubectl(&["delete", "rmod", &name, "--wait=false"], "");
    installed.until(module, Value::is_null);
}

/// Runs a module that is not kept to the story's namespace, until it is quiet.
#[track_caller]
fn run_once(live: &Live, module: &str) {
    let run = Trimtab::new(["run", "--once", "-m", module]);
    run.env("KUBECONFIG", &live.kubeconfig()).run().exits(0);
}

#[track_caller]
fn await_state(live: &Live, size: i64, has_account: bool) {
    eventually(&format!("the size is {size}"), || {
        live.get("Site/a")["spec"]["size"] == size
            && live.get("ServiceAccount/a").is_object() == has_account
    });
}

#[test]
fn a_deleted_canary_takes_its_children_and_its_fields_along() {
    let Some((installed, _replica)) = install() else {
        return;
    };
    installed.apply("stable", &policy(&[settings()]));
    let mut canary = policy(&[settings(), account(), size()]);
    canary["replaces"] = installed.name("stable").into();
    canary["canary"] = json!({"percent": 100});
    installed.apply("canary", &canary);
    await_state(&installed.live, 9, true);

    delete(&installed, "canary");
    await_state(&installed.live, 1, false);
}

#[test]
fn a_kind_that_was_dropped_while_no_host_ran_is_pruned() {
    let Some((installed, replica)) = install() else {
        return;
    };
    installed.apply("m", &policy(&[settings(), account()]));
    await_state(&installed.live, 1, true);
    drop(replica);

    let patch = json!({"spec": policy(&[settings()])}).to_string();
    let name = installed.name("m");
    let live = &installed.live;
    live.kubectl(&["patch", "rmod", &name, "--type=merge", "-p", &patch], "");
    let _replica = installed.start(&[]);
    await_state(live, 1, false);
    assert!(live.get("ConfigMap/a").is_object());
}

#[test]
fn a_renamed_module_loses_nothing_and_its_removal_undoes_its_fields() {
    let Some((installed, _replica)) = install() else {
        return;
    };
    let live = &installed.live;
    let mut spec = policy(&[account(), size()]);
    installed.apply("old", &spec);
    await_state(live, 9, true);
    let generation = live.get("Site/a")["metadata"]["generation"].take();
    let uid = live.get("ServiceAccount/a")["metadata"]["uid"].take();

    spec["onRemoval"] = "cleanUp".into();
    installed.apply("new", &spec);
    delete(&installed, "old");
    let child = live.get("ServiceAccount/a");
    assert_eq!(child["metadata"]["uid"], uid);
    let labels = &child["metadata"]["labels"];
    assert_eq!(labels["trimtab.dev/module"], installed.name("new"));
    assert_eq!(live.get("Site/a")["metadata"]["generation"], generation);

    delete(&installed, "new");
    assert!(live.get("ServiceAccount/a").is_null());
    let owner = live.get("Site/a");
    assert_eq!(owner["spec"]["size"], 1);
    assert!(!owner["metadata"].to_string().contains("trimtab/"));
}

#[test]
fn a_rename_applies_no_rule_twice_and_remakes_no_child() {
    let Some((installed, _replica)) = install() else {
        return;
    };
    let live = &installed.live;
    let grow = json!({"name": "grow", "mutate": {"spec": {"size": "${object.spec.size + 8}"}}});
    let mut spec = policy(&[account(), grow]);
    spec["onRemoval"] = "cleanUp".into();
    installed.apply("first", &spec);
    await_state(live, 9, true);
    let marks = || {
        [
            live.get("Site/a")["metadata"]["generation"].take(),
            live.get("ServiceAccount/a")["metadata"]["uid"].take(),
        ]
    };
    let before = marks();

    installed.apply("second", &spec);
    let error = |own: &Value| own["status"]["lastError"].to_string();
    installed.until("second", |own| error(own).contains("-first"));
    delete(&installed, "first");
    assert_eq!(marks(), before);

    // With no mutation, only its children make it wait for a successor.
    spec["config"]["rules"] = json!([account()]);
    installed.apply("second", &spec);
    await_state(live, 1, true);
    installed.apply("third", &spec);
    delete(&installed, "second");
    assert_eq!(marks()[1], before[1]);
}

#[test]
fn a_narrower_match_undoes_the_fields_of_those_that_it_leaves_out() {
    let Some((installed, _replica)) = install() else {
        return;
    };
    let mut spec = policy(&[size()]);
    installed.apply("m", &spec);
    await_state(&installed.live, 9, false);
    spec["config"]["match"]["name"] = "b".into();
    installed.apply("m", &spec);
    await_state(&installed.live, 1, false);
}

#[test]
fn a_cascade_reaches_children_in_any_namespace() {
    let Some(mut live) = Live::new() else { return };
    let far = Live::on(live.plane);
    let held = json!({"metadata": {"finalizers": ["test.trimtab.dev/slow"]}});
    let near = generate("near", "v1", "ConfigMap", held.clone());
    let mut remote = generate("far", "v1", "ConfigMap", held);
    remote["generate"]["metadata"]["namespace"] = far.namespace().into();
    let mut spec = policy(&[near, remote]);
    spec["namespaces"] = json!([live.namespace(), far.namespace()]);
    let run = Trimtab::new(["run", "-m", &module(&live, "m", &spec)]);
    let _host = run.env("KUBECONFIG", &live.kubeconfig()).spawn();
    for name in ["orphan", "near-last", "far-last"] {
        live.create(&site(name, json!({})));
    }
    eventually("each has its children", || {
        [&live, &far].map(|place| place.all("ConfigMap").len()) == [3, 3]
    });

    live.kubectl(&["delete", "site", "orphan", "--cascade=orphan"], "");
    for place in [&live, &far] {
        let metadata = place.get("ConfigMap/orphan")["metadata"].take();
        assert!(metadata["deletionTimestamp"].is_null(), "{metadata}");
    }

    let free = json!({"metadata": {"finalizers": null}}).to_string();
    for (name, places) in [("near-last", [&far, &live]), ("far-last", [&live, &far])] {
        let args = [
            "delete",
            "site",
            name,
            "--cascade=foreground",
            "--wait=false",
        ];
        live.kubectl(&args, "");
        for place in places {
            let child = format!("ConfigMap/{name}");
            eventually("the child is being deleted", || {
                place.get(&child)["metadata"]["deletionTimestamp"].is_string()
            });
            assert!(live.get(&format!("Site/{name}")).is_object());
            place.kubectl(&["patch", &child, "--type=merge", "-p", &free], "");
        }
        eventually("the owner goes", || {
            live.get(&format!("Site/{name}")).is_null()
        });
    }
}

#[test]
fn an_orphaning_that_no_host_saw_keeps_the_remote_children_too() {
    let Some(mut live) = Live::new() else { return };
    let far = Live::on(live.plane);
    let mut remote = generate("far", "v1", "ConfigMap", json!({}));
    remote["generate"]["metadata"]["namespace"] = far.namespace().into();
    let mut spec = policy(&[generate("near", "v1", "ConfigMap", json!({})), remote]);
    spec["namespaces"] = json!([live.namespace(), far.namespace()]);
    let path = module(&live, "m", &spec);
    for name in ["orphan", "background"] {
        live.create(&site(name, json!({})));
    }
    run_once(&live, &path);

    for name in ["orphan", "background"] {
        live.kubectl(
            &[
                "delete",
                "site",
                name,
                &format!("--cascade={name}"),
                "--wait=false",
            ],
            "",
        );
    }
    eventually("no finalizer tells of it", || {
        live.get("Site/orphan")["metadata"]["finalizers"] == json!(["children.trimtab.dev/m"])
    });
    run_once(&live, &path);
    assert!(live.all("Site").is_empty());
    assert!(far.get("ConfigMap/orphan").is_object() && far.get("ConfigMap/background").is_null());
}

#[test]
fn a_namespace_stays_with_the_retained_child_in_it() {
    let Some(mut live) = Live::alone() else {
        return;
    };
    let mut password = generate(
        "password",
        "v1",
        "Secret",
        json!({"metadata": {"namespace": "${object.metadata.name}"}}),
    );
    password["retain"] = true.into();
    password["when"] = "object.spec.size > 0".into();
    password["after"] = json!(["home"]);
    let spec = policy(&[generate("home", "v1", "Namespace", json!({})), password]);
    let path = module(&live, "m", &spec);
    live.create(&site("kept", json!({"size": 1})));
    live.create(&site("empty", json!({"size": 0})));
    run_once(&live, &path);

    live.kubectl(&["delete", "sites", "--all", "--wait=false"], "");
    run_once(&live, &path);
    assert!(live.all("Site").is_empty());
    let phase = |name: &str| live.get(&format!("Namespace/{name}"))["status"]["phase"].take();
    assert_eq!(phase("kept"), "Active");
    assert_ne!(phase("empty"), "Active");
}

#[test]
fn no_write_lands_on_a_child_whose_owner_was_paused_meanwhile() {
    let Some(mut live) = Live::new() else { return };
    let gate = module(&live, "gate", &site::gate(&[site::config_map()]));
    live.create(&site("a", json!({"data": {"v": "module"}})));
    live.reconcile(&gate);

    // The host then holds a plan that it made before the pause.
    let proxy = Proxy::start(live.plane);
    proxy.set(|line| {
        let is_owner = line.starts_with("GET") && line.contains("/sites/a");
        is_owner.then_some(Mishap::Status(503, 0))
    });
    let run = live.trimtab(&["run", "-m", &gate]);
    let _host = run.env("KUBECONFIG", &proxy.kubeconfig()).spawn();
    live.patch("ConfigMap/a", json!({"data": {"v": "hand"}}));
    eventually("it asks about the owner", || {
        proxy.heads().iter().any(|head| head.contains("/sites/a"))
    });
    let pause = json!({"metadata": {"annotations": {"trimtab.dev/paused": "true"}}});
    live.patch("Site/a", pause);
    proxy.set(|_| None);
    live.create(&site("b", json!({"data": {}})));
    eventually("it works again", || live.get("ConfigMap/b").is_object());
    assert_eq!(live.get("ConfigMap/a")["data"]["v"], "hand");
}

#[test]
fn a_restore_of_etcd_repeats_no_job() {
    let Some(mut live) = Live::alone() else {
        return;
    };
    let pod = json!({"restartPolicy": "Never", "containers": [{"name": "c", "image": "i:1"}]});
    let mut job = generate(
        "job",
        "batch/v1",
        "Job",
        json!({"spec": {"template": {"spec": pod}}}),
    );
    job["when"] = "object.spec.size > 1".into();
    let rules = module(&live, "m", &policy(&[job, settings()]));
    let _host = live.trimtab(&["run", "-m", &rules]).spawn();
    let resize = |live: &mut Live, size: i64| {
        live.patch("Site/a", json!({"spec": {"size": size}}));
        let text = size.to_string();
        eventually("the host has seen it", || {
            live.get("ConfigMap/a")["data"]["v"] == text
        });
    };
    live.create(&site("a", json!({"size": 0})));
    resize(&mut live, 1);

    live.plane.control("back-up");
    resize(&mut live, 2);
    live.progress(Fate::Succeed);
    eventually("the result is on record", || {
        live.get("Site/a")["metadata"]["annotations"]["jobs.trimtab.dev/m"].is_string()
    });
    live.plane.control("restore");

    resize(&mut live, 2);
    resize(&mut live, 3);
    assert!(live.all("Job").is_empty());
}
