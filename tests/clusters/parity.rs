//! Sends the same requests to the memory cluster and to a real server, and compares what happens.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use trimtab_kube::{Clusters, Target};
use trimtab_model::schema::Catalog;
use trimtab_model::{Guard, Key, Kind, Object, Propagation, Reply, Request, Verb, write};
use trimtab_testkit::{ControlPlane, Live, World, documents};

pub fn gadget_kind() -> Kind {
    Kind::new("parity.trimtab.dev/v1", "Gadget")
}

/// Gives the server the CRD of [`gadget_kind`], and makes a catalog that has it too.
pub fn define_gadgets(plane: &ControlPlane) -> Catalog {
    let crd = include_str!("gadgets.yaml");
    plane.kubectl(&["apply", "-f", "-"], crd);
    plane.kubectl(&["wait", "--for=condition=Established", "-f", "-"], crd);
    let mut catalog = Catalog::default();
    catalog.add_crd("", &documents(crd)[0]);
    catalog
}

/// One cluster's side of the script. Each step notes what it can see of the result.
struct Script<'a> {
    send: &'a mut dyn FnMut(&Request) -> Reply,
    notes: Vec<String>,
}

impl Script<'_> {
    fn step(&mut self, what: &str, mut request: Request, pointers: &[&str]) -> Option<Object> {
        if let Verb::Create(body) | Verb::Apply { body, .. } = &mut request.verb {
            let mut whole = write::identity(&request.target);
            json_patch::merge(&mut whole, body);
            *body = whole;
        }
        let read = Request::new("reader", request.target.clone(), Verb::Get);
        let before = (self.send)(&read).unwrap();
        let reply = (self.send)(&request);
        let after = (self.send)(&read).unwrap();
        let value = after.as_ref().map(Object::value).unwrap_or_default();
        let shown = Vec::from_iter(
            pointers
                .iter()
                .map(|at| value.pointer(at).cloned().unwrap_or_default()),
        );
        let outcome = reply.map_or(
            "refused",
            |object| if object.is_some() { "object" } else { "gone" },
        );
        let changed = before != after;
        self.notes.push(format!(
            "{what}: {outcome}, changed {changed}, generation {}, {}",
            value["metadata"]["generation"],
            json!(shown)
        ));
        after
    }
}

fn play(namespace: &str, send: &mut dyn FnMut(&Request) -> Reply) -> Vec<String> {
    let mut script = Script {
        send,
        notes: Vec::new(),
    };
    let gadget = gadget_kind().key(namespace, "a");
    let by = |manager: &str, key: &Key, verb: Verb| Request::new(manager, key.clone(), verb);
    let guarded = |guard: &Guard, verb: Verb| Request {
        guard: guard.clone(),
        ..by("m", &gadget, verb)
    };
    let status = |request: Request| Request {
        status: true,
        ..request
    };
    let apply = |body: Value| Verb::Apply { body, force: false };
    let domain = |name: &str| json!({"spec": {"domain": name}});
    let delete = Verb::Delete(Propagation::Background);

    let absent = Guard {
        absent: true,
        ..Guard::default()
    };
    let first = script
        .step(
            "apply if absent",
            guarded(&absent, apply(json!({"spec": {}, "status": {"a": 1}}))),
            &["/status"],
        )
        .unwrap();
    script.step(
        "apply if absent again",
        guarded(&absent, apply(domain("b"))),
        &[],
    );
    let uid = Guard {
        uid: Some(first.uid().into()),
        ..Guard::default()
    };
    let version = Guard {
        resource_version: Some(first.resource_version().into()),
        ..uid.clone()
    };
    script.step(
        "apply by uid",
        guarded(&uid, apply(domain("b"))),
        &["/spec"],
    );
    script.step("repeat it", guarded(&uid, apply(domain("b"))), &[]);
    script.step(
        "dry run",
        Request {
            dry_run: true,
            ..guarded(&uid, apply(domain("c")))
        },
        &[],
    );
    let replace = Verb::JsonPatch(json!([{"op": "replace", "path": "/spec/domain", "value": "j"}]));
    let stale_writes = [
        apply(domain("x")),
        Verb::MergePatch(domain("x")),
        replace.clone(),
        delete.clone(),
    ];
    for verb in &stale_writes {
        script.step(
            &format!("{} at an old version", verb.name()),
            guarded(&version, verb.clone()),
            &[],
        );
    }
    script.step(
        "JSON patch",
        Request {
            guard: uid.clone(),
            ..by("kubectl", &gadget, replace)
        },
        &["/spec"],
    );
    script.step(
        "apply over it",
        guarded(&uid, apply(domain("b"))),
        &["/spec"],
    );
    script.step(
        "force it",
        guarded(
            &uid,
            Verb::Apply {
                body: domain("b"),
                force: true,
            },
        ),
        &["/spec"],
    );
    let conditions =
        |kind: &str| apply(json!({"status": {"conditions": [{"type": kind, "status": "True"}]}}));
    script.step(
        "apply a condition",
        status(by("one", &gadget, conditions("A"))),
        &["/status"],
    );
    script.step(
        "another's condition",
        status(by("two", &gadget, conditions("B"))),
        &["/status"],
    );
    script.step(
        "replace the first",
        status(by("one", &gadget, conditions("C"))),
        &["/status/conditions/0/type", "/status/conditions/2"],
    );
    let nulls = json!({"spec": {"list": [{"a": null, "b": 1}]}});
    script.step(
        "a null in a list",
        guarded(&uid, Verb::MergePatch(nulls)),
        &["/spec/list"],
    );
    script.step(
        "add a finalizer",
        guarded(
            &uid,
            Verb::MergePatch(json!({"metadata": {"finalizers": ["x.dev/y"]}})),
        ),
        &[],
    );
    script.step("delete", guarded(&uid, delete.clone()), &[]);
    script.step(
        "release",
        guarded(
            &uid,
            Verb::MergePatch(json!({"metadata": {"finalizers": []}})),
        ),
        &[],
    );
    script.step("resurrect", guarded(&uid, apply(domain("b"))), &[]);
    script.step(
        "a namesake",
        by("m", &gadget, Verb::Create(domain("n"))),
        &[],
    );
    for verb in &stale_writes {
        script.step(
            &format!("{} on a namesake", verb.name()),
            guarded(&uid, verb.clone()),
            &["/spec"],
        );
    }
    script.step(
        "status on a namesake",
        status(guarded(
            &version,
            Verb::MergePatch(json!({"status": {"a": 1}})),
        )),
        &["/status"],
    );
    script.step("delete it", by("m", &gadget, delete), &[]);

    let map = Kind::new("v1", "ConfigMap").key(namespace, "a");
    script.step(
        "create",
        by(
            "m",
            &map,
            Verb::Create(json!({"data": {"a": "1", "b": "2"}})),
        ),
        &["/data"],
    );
    script.step(
        "apply over our own create",
        by("m", &map, apply(json!({"data": {"a": "2"}}))),
        &["/data"],
    );
    script.step(
        "apply more",
        by("m", &map, apply(json!({"data": {"c": "3", "d": "4"}}))),
        &["/data"],
    );
    script.step(
        "drop one",
        by("m", &map, apply(json!({"data": {"c": "3"}}))),
        &["/data"],
    );
    script.step(
        "a wrong type",
        by("m", &map, apply(json!({"data": {"c": 3}}))),
        &["/data"],
    );
    script.step(
        "an unknown field",
        by("m", &map, apply(json!({"date": {}}))),
        &[],
    );
    script.step(
        "no status",
        status(by("m", &map, Verb::MergePatch(json!({"status": {"a": 1}})))),
        &[],
    );
    let pod = json!({"restartPolicy": "Never", "containers": [{"name": "c", "image": "i"}]});
    let job = Verb::Create(json!({"spec": {"suspend": true, "template": {"spec": pod}}}));
    script.step(
        "a long Job name",
        by(
            "m",
            &Kind::new("batch/v1", "Job").key(namespace, &"x".repeat(64)),
            job,
        ),
        &[],
    );
    script.notes
}

#[test]
fn both_clusters_take_and_refuse_the_same_requests() {
    let Some(live) = Live::new() else { return };
    let catalog = define_gadgets(live.plane);
    let mut memory = trimtab_memory::Cluster::new(catalog, Vec::new(), jiff::Timestamp::now());
    let expected = play(live.namespace(), &mut |request| memory.handle(request));

    let runtime = tokio::runtime::Runtime::new().unwrap();
    let target = Target {
        kubeconfig: Some(live.kubeconfig().into()),
        context: None,
    };
    let mut clusters = runtime
        .block_on(Clusters::connect(&BTreeMap::from([(
            String::new(),
            target,
        )])))
        .unwrap();
    runtime
        .block_on(clusters.discover([gadget_kind()]))
        .unwrap();
    let real = play(live.namespace(), &mut |request| {
        runtime.block_on(clusters.send(request))
    });

    real.iter()
        .zip(&expected)
        .for_each(|(real, memory)| assert_eq!(real, memory));
    let guarded = real.iter().filter(|note| {
        ["old version", "on a namesake", "resurrect", "absent again"]
            .iter()
            .any(|what| note.contains(what))
    });
    assert_eq!(
        guarded
            .filter(|note| note.contains("refused, changed false"))
            .count(),
        11
    );
}
