use serde_json::{Value, json};
use trimtab_testkit::{
    ControlPlane, Fate, Live, World, condition, eventually, example, example_document,
};

const DEPLOYMENT: &str = "Deployment/oauth-openshift";
const INPUTS: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: oauth-config}}
---
{apiVersion: v1, kind: Secret, metadata: {name: oauth-session}}";

stories!(
    generations_are_recorded_and_the_writes_stop,
    it_settles_beside_the_version_annotation
);

/// The operator resource is cluster-scoped, so each story names its own after its namespace.
pub fn operator(world: &dyn World) -> String {
    format!("Authentication/{}", world.namespace())
}

pub fn module(world: &dyn World, change: &dyn Fn(&mut Value)) -> String {
    world.variant("workload", &|spec| {
        spec["config"]["operator"]["name"] = world.namespace().into();
        spec["config"]["deployment"]["metadata"]["namespace"] = world.namespace().into();
        spec["config"]["version"] = "4.18.0".into();
        change(spec);
    })
}

pub fn set_up(world: &mut dyn World) {
    let resource = json!({"apiVersion": "operator.openshift.io/v1", "kind": "Authentication",
        "metadata": {"name": world.namespace()}, "spec": {"managementState": "Managed", "logLevel": "Normal"}});
    world.create(&format!("{INPUTS}\n---\n{resource}"));
}

fn recorded(world: &dyn World) -> Value {
    world.get(&operator(world))["status"]["generations"][0]["lastGeneration"].clone()
}

fn generations_are_recorded_and_the_writes_stop(world: &mut dyn World) {
    set_up(world);
    let (module, operator) = (module(world, &|_| {}), operator(world));
    world.reconcile(&module);
    world.progress(Fate::Succeed);
    world.reconcile(&module);
    let says = |world: &dyn World, kind| condition(&world.get(&operator), kind)["status"].clone();
    assert_eq!(
        (
            recorded(world),
            says(world, "Available"),
            says(world, "Progressing")
        ),
        (json!(1), json!("True"), json!("False"))
    );

    world.patch(DEPLOYMENT, json!({"spec": {"template": {"spec": {"containers": [{"name": "oauth-openshift", "image": "edited"}]}}}}));
    world.reconcile(&module);
    let image = &world.get(DEPLOYMENT)["spec"]["template"]["spec"]["containers"][0]["image"];
    assert_eq!(
        (recorded(world), image),
        (json!(3), &json!("registry.example/oauth-server:4.18.0"))
    );

    world.patch(DEPLOYMENT, json!({"spec": {"replicas": 2}}));
    world.progress(Fate::Succeed);
    world.reconcile(&module);
    assert_eq!(
        (recorded(world), &world.get(DEPLOYMENT)["spec"]["replicas"]),
        (json!(4), &json!(2))
    );
    assert_eq!(world.reconcile(&module), 0);

    world.patch("Secret/oauth-session", json!({"data": {"key": "bmV3"}}));
    world.reconcile(&module);
    assert_eq!(
        (recorded(world), says(world, "Progressing")),
        (json!(5), json!("True"))
    );

    world.create("{apiVersion: v1, kind: Secret, metadata: {name: oauth-login-page}}");
    world.reconcile(&module);
    assert_eq!(
        recorded(world),
        6,
        "an optional input that appears rolls the Pods"
    );

    world.patch(&operator, json!({"spec": {"managementState": "Removed"}}));
    world.reconcile(&module);
    assert_eq!(
        (world.get(DEPLOYMENT), says(world, "Available")),
        (Value::Null, json!("False"))
    );
}

fn it_settles_beside_the_version_annotation(world: &mut dyn World) {
    set_up(world);
    let both = [
        "-m",
        &module(world, &|_| {}),
        "-m",
        &example("version-annotation/module.yaml"),
    ];
    for _ in 0..2 {
        world.attempt(&both, &[]).0.exits(0);
        world.progress(Fate::Succeed);
    }
    world.attempt(&both, &[]).0.exits(0);
    assert_eq!(
        world.get(DEPLOYMENT)["metadata"]["annotations"]["release.openshift.io/version"],
        "4.18.0"
    );
    assert_eq!(
        (recorded(world), world.attempt(&both, &[]).1),
        (json!(2), 0)
    );
}

#[test]
fn one_plan_creates_the_deployment_and_records_its_generation() {
    let Some(mut live) = Live::new() else { return };
    set_up(&mut live);
    let log = live
        .attempt(&["-m", &module(&live, &|_| {})], &[])
        .0
        .exits(0)
        .stderr;
    let first = log
        .lines()
        .find(|line| line.contains("create Deployment"))
        .unwrap();
    assert!(
        first.contains("apply Deployment") && first.contains("patch status of Authentication"),
        "{first}"
    );
    assert_eq!(
        recorded(&live),
        live.get(DEPLOYMENT)["metadata"]["generation"]
    );
}

#[test]
fn the_same_holds_across_two_control_planes() {
    let (Some(mut guest), Some(mut management)) =
        (Live::new(), ControlPlane::second().map(Live::on))
    else {
        return;
    };
    set_up(&mut guest);
    management.create(INPUTS);
    let across = |spec: &mut Value| {
        spec["config"]["cluster"] = "management".into();
        spec["clusters"] = json!({"management": {"kubeconfig": management.kubeconfig(), "namespace": management.namespace()}});
    };
    let both = [
        "-m",
        &module(&guest, &across),
        "-m",
        &guest.variant("version-annotation", &across),
    ];
    let host = guest.trimtab(&["run"]).args(both).spawn();
    // Each write of version-annotation's makes a generation too.
    let reaches = |management: &mut Live, least: i64| {
        eventually("the generation is recorded and rolled out", || {
            management.progress(Fate::Succeed);
            let deployment = management.get(DEPLOYMENT);
            let generation = &deployment["metadata"]["generation"];
            let notes = &deployment["metadata"]["annotations"];
            let image = &deployment["spec"]["template"]["spec"]["containers"][0]["image"];
            generation.as_i64() >= Some(least)
                && image != "edited"
                && notes["release.openshift.io/version"] == "4.18.0"
                && notes["revision.trimtab.dev/version-annotation"]
                    == notes["deployment.kubernetes.io/revision"]
                && recorded(&guest) == *generation
                && condition(&guest.get(&operator(&guest)), "Progressing")["status"] == "False"
        });
    };
    reaches(&mut management, 2);
    management.kubectl(&["set", "image", DEPLOYMENT, "oauth-openshift=edited"], "");
    reaches(&mut management, 4);
    management.patch(DEPLOYMENT, json!({"spec": {"replicas": 2}}));
    reaches(&mut management, 5);
    assert_eq!(host.terminate(), Some(0));

    let (deployment, before) = (management.get(DEPLOYMENT), management.writes());
    assert_eq!(
        deployment["metadata"]["annotations"]["release.openshift.io/version"],
        "4.18.0"
    );
    assert_eq!(
        (&deployment["spec"]["replicas"], guest.get(DEPLOYMENT)),
        (&json!(2), Value::Null)
    );
    assert_eq!(
        (guest.attempt(&both, &[]).1, management.writes()),
        (0, before)
    );
}

#[test]
fn others_entries_stay_whether_or_not_the_lists_are_keyed() {
    let Some(mut live) = Live::new() else { return };
    // The second CRD keys nothing.
    let mut crd = example_document("workload/crd.yaml");
    (crd["metadata"]["name"], crd["spec"]["group"]) =
        (json!("plains.plain.example"), json!("plain.example"));
    crd["spec"]["names"] = json!({"kind": "Plain", "plural": "plains"});
    let lists = &mut crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["status"]
        ["properties"];
    let text = json!({"type": "string"});
    lists["conditions"] = json!({"type": "array", "items": {"type": "object",
        "properties": {"type": text, "status": text, "reason": text, "message": text, "lastTransitionTime": text}}});
    lists["generations"] = json!({"type": "array", "items": lists["generations"]["items"]});
    live.create(&crd.to_string());
    live.kubectl(
        &[
            "wait",
            "--for=condition=Established",
            "crd/plains.plain.example",
        ],
        "",
    );
    set_up(&mut live);
    live.create(
        &json!({"apiVersion": "plain.example/v1", "kind": "Plain", "metadata": {"name": live.namespace()}, "spec": {}})
            .to_string(),
    );

    let theirs = json!({"conditions": [{"type": "Upgradeable", "status": "True", "lastTransitionTime": "2020-01-01T00:00:00Z"}],
        "generations": [{"group": "apps", "resource": "daemonsets", "namespace": "n", "name": "x", "lastGeneration": 7, "hash": "h"}]});
    for (api_version, kind) in [
        ("operator.openshift.io/v1", "Authentication"),
        ("plain.example/v1", "Plain"),
    ] {
        let object = format!("{kind}/{}", live.namespace());
        live.patch(&object, json!({"status": theirs}));
        let module = module(&live, &|spec| {
            (
                spec["config"]["operator"]["apiVersion"],
                spec["config"]["operator"]["kind"],
            ) = (json!(api_version), json!(kind));
        });
        live.reconcile(&module);
        live.progress(Fate::Succeed);
        live.reconcile(&module);
        let status = &live.get(&object)["status"];
        assert_eq!(
            (&status["conditions"][0], &status["generations"][0]),
            (&theirs["conditions"][0], &theirs["generations"][0])
        );
        assert_eq!(
            status["generations"][1]["lastGeneration"],
            live.get(DEPLOYMENT)["metadata"]["generation"]
        );
        assert_eq!(live.reconcile(&module), 0, "{kind}");
    }
}

#[test]
fn wait_follows_prefixed_conditions() {
    let Some(mut live) = Live::new() else { return };
    set_up(&mut live);
    let module = module(&live, &|spec| {
        spec["config"]["conditionPrefix"] = "OAuthServer".into()
    });
    let wait = |live: &Live| {
        live.trimtab(&["wait", &operator(live), "--timeout", "0"])
            .run()
    };
    live.attempt(&["-m", &module], &[])
        .0
        .logs("ends with a failing condition: OAuthServerAvailable is False");
    wait(&live).exits(1).logs("timed out");
    live.progress(Fate::Succeed);
    assert!(
        !live
            .attempt(&["-m", &module], &[])
            .0
            .stderr
            .contains("failing condition")
    );
    wait(&live).exits(0).prints("OAuthServerAvailable is True");
}
