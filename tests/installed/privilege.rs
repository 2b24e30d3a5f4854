//! The host runs under exactly the RBAC that `manifests` prints, and gives a module no more than its grants.

use serde_json::{Value, json};
use trimtab_testkit::{
    ControlPlane, Fate, Installed, Live, Trimtab, World, condition, eventually, example,
    example_document, site,
};

use crate::{act, assert_ready, bind, echo, gate, merged, run_routers, unruly};

fn may(installed: &Installed, what: &str) -> bool {
    let user = format!(
        "--as=system:serviceaccount:{}:trimtab",
        installed.live.namespace()
    );
    installed
        .live
        .plane
        .try_kubectl(
            &Vec::from_iter(["auth", "can-i", &user].into_iter().chain(what.split(' '))),
            "",
        )
        .is_ok()
}

#[test]
fn every_bundled_module_does_its_work_under_the_printed_rbac() {
    let Some(plane) = ControlPlane::start() else {
        return;
    };
    plane.furnish();
    plane.kubectl(&["create", "namespace", "openshift-authentication"], "");
    // What `rules` needs depends wholly on its config, so it has a test of its own.
    let names = trimtab_bundled::MODULES.iter().map(|(name, _)| *name);
    let names = Vec::from_iter(names.filter(|name| *name != "rules"));
    let files = |file| {
        Vec::from_iter(
            names
                .iter()
                .map(|name| example(&format!("{name}/{file}.yaml")))
                .filter(|path| std::fs::exists(path).unwrap()),
        )
    };
    let args = [("-m", files("module")), ("-f", files("crd"))];
    let args = Vec::from_iter(
        args.iter()
            .flat_map(|(flag, paths)| paths.iter().flat_map(|path| [*flag, path])),
    );
    let installed = Installed::new(Live::owning(plane), &args);
    let (replica, plane) = (installed.start(&[]), installed.live.plane);
    // endpoint-health's example would probe a host that is not the test's own.
    for name in names.iter().filter(|name| **name != "endpoint-health") {
        let objects = trimtab_testkit::documents(
            &std::fs::read_to_string(example(&format!("{name}/state.yaml"))).unwrap(),
        );
        // The modules run under other names here, and would not take the example's children for theirs.
        let is_child =
            |object: &Value| object["metadata"]["labels"]["trimtab.dev/child"].is_string();
        for mut object in objects.into_iter().filter(|object| !is_child(object)) {
            let meta = &mut object["metadata"];
            (meta["uid"], meta["resourceVersion"]) = (Value::Null, Value::Null);
            meta["namespace"]
                .as_str()
                .into_iter()
                .for_each(|own| drop(plane.try_kubectl(&["create", "namespace", own], "")));
            plane.kubectl(&["apply", "--server-side", "-f", "-"], &object.to_string());
        }
        assert_ready(
            &installed.apply(
                name,
                &example_document(&format!("{name}/module.yaml"))["spec"],
            ),
            "Running",
            "",
        );
    }
    let all = |kind: &str| {
        plane
            .kubectl(&["get", kind, "-A", "-o", "json"], "")
            .parse::<Value>()
            .unwrap()["items"]
            .take()
    };
    eventually("all the work is done", || {
        let pods = all("pods");
        let pending = pods
            .as_array()
            .unwrap()
            .iter()
            .filter(|pod| pod["status"]["phase"] == "Pending");
        pending.for_each(|pod| installed.live.mark_pod(pod, Fate::Succeed));
        let reasons = plane.kubectl(
            &["get", "events", "-A", "-o", "jsonpath={.items[*].reason}"],
            "",
        );
        [
            "VersionRolledOut",
            "Deployed",
            "RolledOut",
            "UpdateCompleted",
        ]
        .iter()
        .all(|own| reasons.split(' ').any(|reason| reason == *own))
            && condition(&all("ingresscontrollers")[0], "Reconciled")["status"] == "True"
    });
    assert!(
        !replica.host.log().contains("forbidden"),
        "{}",
        replica.host.log()
    );
    assert!(
        may(&installed, "patch daemonsets -A")
            && !may(&installed, "delete daemonsets -A")
            && !may(&installed, "list pods -A")
    );
}

#[test]
fn a_host_that_is_kept_to_one_namespace_can_do_nothing_outside_it() {
    let Some(live) = Live::new() else { return };
    let (installed, spec) = gate(live);
    let (replica, live) = (installed.start(&[]), &installed.live);
    run_routers(&installed, &spec);
    let status = installed.until("routers", |own| own["status"]["objects"] == 1)["status"].take();
    assert!(status["digest"].as_str().unwrap().starts_with("sha256:"));
    let table = live.kubectl(&["get", "rmod", &installed.name("routers")], "");
    assert_eq!(
        Vec::from_iter(table.lines().nth(1).unwrap().split_whitespace())[1..5],
        ["True", "Running", "1", "0"]
    );
    assert!(may(
        &installed,
        &format!("list daemonsets -n {}", live.namespace())
    ));
    assert!(
        !may(&installed, "list daemonsets -n default")
            && !may(&installed, &format!("get secrets -n {}", live.namespace()))
    );

    assert_eq!(
        (replica.page("/healthz").0, replica.page("/readyz").0),
        (200, 200)
    );
    for series in [
        "controller_runtime_reconcile_total",
        "trimtab_fuel_total",
        "trimtab_writes_total",
        "trimtab_swaps_total",
        "leader_election_master_status",
    ] {
        eventually(series, || replica.metric(series) > 0.0);
    }
    assert!(
        replica
            .host
            .log()
            .lines()
            .all(|line| line.parse::<Value>().unwrap()["level"].is_string())
    );
    let version = || installed.until("routers", |_| true)["metadata"]["resourceVersion"].take();
    let (before, renewals) = (version(), || {
        live.plane
            .audit(&format!("{}/leases", live.namespace()))
            .len()
    });
    let start = renewals();
    eventually("some status periods have passed", || renewals() > start + 6);
    assert_eq!(version(), before, "a quiet host writes no status");
}

#[test]
fn a_resource_gets_only_what_it_and_the_hosts_flags_grant() {
    let Some(live) = Live::new() else { return };
    let (installed, spec) = unruly(live);
    let _replica = installed.start(&[]);
    act(&installed.live, "a", "echo");
    assert_ready(
        &installed.apply("m", &merged(&spec, json!({"grants": null}))),
        "NotGranted",
        "kind: ConfigMap",
    );
    assert_ready(&installed.apply("m", &spec), "Running", "");
    for (index, (change, reason, message)) in [
        (
            json!({"grants": [spec["grants"][0]]}),
            "NotGranted",
            r#"kind: Secret, verbs: ["read","apply"]"#,
        ),
        (
            json!({"source": "/etc/passwd"}),
            "NotAllowed",
            "never a path",
        ),
        (
            json!({"configFromEnv": {"key": "HOME"}}),
            "NotAllowed",
            "--allow-env=HOME",
        ),
        (
            json!({"probeTargets": ["tcp://db.example:1"]}),
            "NotAllowed",
            "--allow-probe=tcp://db.example:1",
        ),
        (
            json!({"clusters": {"far": {"namespace": "a"}}}),
            "NotAllowed",
            "--allow-cluster=far",
        ),
        (
            json!({"clusters": {"far": {"kubeconfig": "/etc/passwd"}}}),
            "NotAllowed",
            "no kubeconfig",
        ),
    ]
    .into_iter()
    .enumerate()
    {
        let refused = installed.apply("m", &merged(&spec, change));
        assert_ready(&refused, reason, message);
        assert_ready(&refused, reason, "keeps running");
        echo(&installed.live, "a", &index.to_string());
    }
}

#[test]
fn missing_rbac_is_reported_until_it_is_given_and_other_modules_go_on() {
    let Some(live) = Live::new() else { return };
    let (installed, spec) = unruly(live);
    let (_replica, live) = (installed.start(&[]), &installed.live);
    act(live, "a", "echo");
    installed.apply("m", &spec);
    assert_ready(
        &installed.apply("versions", &json!({"source": "builtin:version-annotation"})),
        "CannotList",
        "forbidden",
    );
    let described = live.kubectl(&["describe", "rmod", &installed.name("versions")], "");
    assert!(described.contains("cannot list resource"), "{described}");
    echo(live, "a", "still");
    live.kubectl(
        &[
            "create",
            "role",
            "more",
            "--verb=get,list,watch,patch",
            "--resource=deployments,daemonsets,statefulsets",
        ],
        "",
    );
    bind(live, "--role=more", "trimtab");
    installed.until("versions", |own| {
        condition(own, "Ready")["status"] == "True"
    });
}

#[test]
fn a_name_everywhere_and_a_whole_namespace_do_not_add_up_to_everything() {
    let Some((live, team)) = Live::new().zip(Live::new()) else {
        return;
    };
    let name = format!("web-{}", live.namespace());
    let source = "builtin:version-annotation";
    let named = json!({"source": source, "config": {"names": [name]}});
    let local = json!({"source": source, "namespaces": [team.namespace()]});
    for (place, name) in [(&live, &*name), (&team, &*name), (&team, "other")] {
        place.kubectl(&["create", "deployment", name, "--image=i"], "");
    }

    let named_file = site::module(&live, "named", &named);
    let local_file = site::module(&live, "local", &local);
    let installed = Installed::new(live, &["-m", &named_file, "-m", &local_file]);
    let _replica = installed.start(&[]);
    for (name, spec) in [("named", named), ("local", local)] {
        installed.apply(name, &spec);
        installed.until(name, |own| own["status"]["objects"] == 2);
    }
    assert!(!may(&installed, "list deployments -A"));
    assert!(!may(&installed, "list deployments -n default"));
}

#[test]
fn a_role_that_the_config_names_may_be_bound_and_no_other() {
    let Some(mut live) = Live::new() else { return };
    let rbac = "rbac.authorization.k8s.io/v1";
    let role = json!({"roleRef": {"kind": "ClusterRole", "name": "edit"}});
    let spec = site::gate(&[site::template(rbac, "RoleBinding", role)]);
    let module = site::module(&live, "gate", &spec);
    live.create(&site::site("a", json!({})));

    let crd = site::definition();
    let installed = Installed::confined(live, &["-m", &module, "-f", &crd]);
    let live = &installed.live;
    let _replica = installed.start(&[]);
    installed.apply("gate", &spec);
    eventually("it is bound", || live.get("RoleBinding/a").is_object());
    let here = live.namespace();
    assert!(!may(
        &installed,
        &format!("bind clusterroles/admin -n {here}")
    ));
    assert!(!may(&installed, "bind clusterroles/edit -n default"));

    let rule = json!({"apiGroups": [""], "resources": ["secrets"], "verbs": ["get"]});
    let spec = site::gate(&[site::template(rbac, "Role", json!({"rules": [rule]}))]);
    let module = site::module(live, "gate", &spec);
    let manifests = Trimtab::new(["manifests", "-m", &module, "-f", &crd]).run();
    let manifests = manifests.exits(0).logs("`escalate`");
    assert!(!manifests.stdout.contains("escalate"));
}

#[test]
fn health_fails_when_the_host_has_lost_its_rights() {
    let Some(live) = Live::new() else { return };
    let (installed, spec) = gate(live);
    let replica = installed.start(&["--watch-period=1s"]);
    run_routers(&installed, &spec);
    assert_eq!(replica.page("/healthz").0, 200);

    installed
        .live
        .kubectl(&["delete", "rolebindings", "--all"], "");
    eventually("health fails", || replica.page("/healthz").0 == 503);
}
