//! Sends seeded random requests to the memory cluster and to a real server, and compares each result.
//!
//! `PARITY_OPERATIONS` sets how many.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::{Value, json};
use trimtab_kube::{Clusters, Target};
use trimtab_model::{
    Guard, Key, Kind, Object, Propagation, RefusalKind, Reply, Request, Verb, write,
};
use trimtab_testkit::{Live, World};

use crate::parity::define_gadgets;
use crate::random_objects::{self, keyed, pick, some, strings, without_allocated_values};

const SEQUENCE: usize = 25;

/// Each gets the same number of sequences.
const KINDS: [(&str, &str); 12] = [
    ("v1", "ConfigMap"),
    ("v1", "Secret"),
    ("v1", "Service"),
    ("apps/v1", "DaemonSet"),
    ("apps/v1", "Deployment"),
    ("apps/v1", "StatefulSet"),
    ("batch/v1", "Job"),
    ("networking.k8s.io/v1", "NetworkPolicy"),
    ("rbac.authorization.k8s.io/v1", "Role"),
    ("rbac.authorization.k8s.io/v1", "RoleBinding"),
    ("apiextensions.k8s.io/v1", CRD),
    ("parity.trimtab.dev/v1", "Gadget"),
];
const CRD: &str = "CustomResourceDefinition";

fn content(rng: &mut Rng, key: &Key, status: bool, is_patch: bool) -> Value {
    let kind = &*key.kind.name;
    if status {
        let conditions = keyed(
            rng,
            ["A", "B", "C"],
            |rng, name| json!({"type": name, "status": pick(rng, ["True", "False"])}),
        );
        let fields = [
            ("conditions", conditions),
            ("observedGeneration", rng.u8(1..3).into()),
        ];
        return json!({"status": some(rng, fields)});
    }
    let finalizers = keyed(rng, ["x.dev/a", "x.dev/b", "x.dev/c"], |_, name| {
        name.into()
    });
    let meta = [
        ("labels", strings(rng, is_patch)),
        ("annotations", strings(rng, is_patch)),
    ];
    let mut body = json!({"metadata": some(rng, meta)});
    if rng.u8(..6) == 0 {
        body["metadata"]["finalizers"] = finalizers;
    }
    match kind {
        "ConfigMap" => body["data"] = strings(rng, is_patch),
        "Gadget" => {
            // The server would store an empty map here, and drop it with the next write.
            body["metadata"]
                .as_object_mut()
                .unwrap()
                .retain(|_, inner| *inner != json!({}) && *inner != json!([]));
            let fields = [
                ("domain", pick(rng, ["a", "b"])),
                ("map", strings(rng, is_patch)),
                ("list", keyed(rng, ["a", "b", "c"], |_, name| name.into())),
            ];
            body["spec"] = some(rng, fields);
        }
        _ => json_patch::merge(&mut body, &random_objects::content(rng, kind, &key.name)),
    }

    // The server gives an empty list of rules an owner, and the memory cluster does not.
    if body["rules"] == json!([]) {
        body.as_object_mut().unwrap().remove("rules");
    }

    // The server fills a Job's empty labels with ones that it generates.
    if kind == "Job" && body["metadata"]["labels"] == json!({}) {
        body["metadata"].as_object_mut().unwrap().remove("labels");
    }

    // On the server a DaemonSet always has an annotation, so adding the first is no change to the map.
    if kind == "DaemonSet" && body["metadata"]["annotations"] == json!({}) {
        let metadata = body["metadata"].as_object_mut().unwrap();
        metadata.remove("annotations");
    }

    // Now and then, a field that cannot change.
    if rng.u8(..8) == 0 {
        match kind {
            "Secret" => body["type"] = "example.com/other".into(),
            "StatefulSet" => body["spec"]["podManagementPolicy"] = "Parallel".into(),
            "RoleBinding" => body["roleRef"]["name"] = "edit".into(),
            "Job" => body["spec"]["completions"] = 2.into(),
            _ => {}
        }
    }
    body
}

/// A request, and which of the versions seen so far guards it: its uid, and perhaps its resourceVersion.
fn request(rng: &mut Rng, key: &Key) -> (Request, Option<(usize, bool)>) {
    let kind = &*key.kind.name;
    // The API server's own controllers write to a CRD, and delete it in their own time.
    let is_crd = kind == CRD;
    let choice = if is_crd { rng.u8(..18) } else { rng.u8(..20) };
    let has_conditions = matches!(kind, "Deployment" | "Gadget");
    let status = has_conditions && (2..17).contains(&choice) && rng.u8(..4) == 0;
    let patch = content(rng, key, status, choice > 11);
    let mut body = write::identity(key);
    json_patch::merge(&mut body, &patch);
    let verb = match choice {
        0..2 => Verb::Create(body),
        2..12 => Verb::Apply {
            body,
            force: rng.u8(..3) == 0,
        },
        12..17 => Verb::MergePatch(patch),
        17 => Verb::JsonPatch(
            json!([{"op": "remove", "path": pick(rng, ["/metadata/labels/a", "/metadata/finalizers"])}]),
        ),
        _ => Verb::Delete(Propagation::Background),
    };
    // The engine guards a status by its version, since the server does not look at its uid.
    let is_guarded = !is_crd && choice >= 2 && rng.u8(..4) == 0;
    let guard = is_guarded.then(|| (rng.usize(..3), status || rng.bool()));
    let manager = ["one", "two", "three"][rng.usize(..3)];
    (
        Request {
            status,
            dry_run: rng.u8(..20) == 0,
            ..Request::new(manager, key.clone(), verb)
        },
        guard,
    )
}

/// What is compared of an object.
fn gist(object: &Option<Object>) -> Value {
    let Some(mut value) = object.as_ref().map(Object::whole) else {
        return Value::Null;
    };
    let meta = &mut value["metadata"];
    let entries = meta["managedFields"]
        .take()
        .as_array()
        .cloned()
        .unwrap_or_default();
    let entry = |own: &Value| {
        (
            format!(
                "{} {} {}",
                own["manager"], own["operation"], own["subresource"]
            ),
            own["fieldsV1"].clone(),
        )
    };
    meta["managedFields"] = entries.iter().map(entry).collect();
    meta["deletionTimestamp"] = (!meta["deletionTimestamp"].is_null()).into();
    meta.as_object_mut()
        .unwrap()
        .retain(|name, _| !["uid", "resourceVersion", "creationTimestamp"].contains(&&**name));
    if value["kind"] == "Gadget" {
        return value;
    }

    if value["kind"] != "Deployment" {
        value.as_object_mut().unwrap().remove("status");
        let entries = value["metadata"]["managedFields"].as_object_mut().unwrap();
        entries.retain(|name, _| !name.contains("kube-apiserver"));
    }
    without_allocated_values(&mut value);
    without_empty_structs(&mut value);
    let entries = value.pointer_mut("/metadata/managedFields").unwrap();
    let entries = entries.as_object_mut().unwrap();
    entries.retain(|_, fields| *fields != json!({}));
    value
}

/// Go writes some structs and times even when they are empty, so nobody comes to own them by adding them.
fn without_empty_structs(value: &mut Value) {
    const ALWAYS: [&str; 18] = [
        "annotations",
        "containers",
        "httpGet",
        "labels",
        "matchLabels",
        "metadata",
        "names",
        "podSelector",
        "resources",
        "roleRef",
        "selector",
        "serviceName",
        "spec",
        "status",
        "strategy",
        "template",
        "updateStrategy",
        "rules",
    ];
    match value {
        Value::Object(map) => {
            map.retain(|name, _| {
                !name.ends_with("lastTransitionTime") && !name.ends_with("lastUpdateTime")
            });
            map.values_mut().for_each(without_empty_structs);
            map.retain(|name, inner| {
                if !ALWAYS.contains(&name.trim_start_matches("f:")) {
                    return true;
                }
                if let Some(fields) = inner.as_object_mut() {
                    fields.remove(".");
                }
                let is_empty = *inner == json!({}) || *inner == "" || inner.is_null();
                let is_atomic = matches!(
                    name.as_str(),
                    "f:selector" | "f:podSelector" | "f:roleRef" | "f:rules"
                );
                is_atomic || !is_empty
            });
        }
        Value::Array(items) => items.iter_mut().for_each(without_empty_structs),
        _ => {}
    }
}

/// One cluster, and the versions of the object that it has shown, newest last.
struct Side<'a> {
    send: &'a mut dyn FnMut(&Request) -> Reply,
    seen: Vec<Object>,
}

impl Side<'_> {
    fn take(&mut self, (request, guard): &(Request, Option<(usize, bool)>)) -> Value {
        let guard = guard.and_then(|(age, versioned)| {
            let old = self.seen.iter().rev().nth(age)?;
            Some(Guard {
                uid: Some(old.uid().into()),
                resource_version: versioned.then(|| old.resource_version().into()),
                absent: false,
            })
        });
        let (guard, read) = (
            guard.unwrap_or_default(),
            Request::new("reader", request.target.clone(), Verb::Get),
        );
        let is_stale = guard
            .broken_by((self.send)(&read).unwrap().as_ref())
            .is_some();
        let reply = (self.send)(&Request {
            guard,
            ..request.clone()
        });
        let after = (self.send)(&read).unwrap();
        // The server has several ways to say that a guard has failed.
        let reply = reply.map_err(|refusal| {
            if is_stale {
                RefusalKind::Conflict.because("")
            } else {
                refusal
            }
        });
        // The server stores a Job's generated labels with its first update, which may change nothing else.
        if let (Some(last), Some(after)) = (self.seen.last_mut(), &after)
            && request.target.kind.is("batch", "Job")
            && last.uid() == after.uid()
            && gist(&Some(last.clone())) == gist(&Some(after.clone()))
        {
            *last = after.clone();
        }
        let is_new = after
            .as_ref()
            .is_some_and(|after| self.seen.last() != Some(after));
        self.seen.extend(after.clone().filter(|_| is_new));
        let outcome = reply.map_or_else(
            |refusal| format!("{:?}", refusal.kind),
            |object| format!("there: {}", object.is_some()),
        );
        let is_new = is_new && &*request.target.kind.name != CRD;
        json!({"outcome": outcome, "is new": is_new, "object": gist(&after)})
    }
}

#[test]
fn random_requests_have_the_same_results() {
    // No controller may touch the Deployments.
    let Some(plane) = trimtab_testkit::ControlPlane::start() else {
        return;
    };
    let live = Live::owning(plane);
    live.plane.control("stop-controllers");
    let kinds = KINDS.map(|(api_version, kind)| Kind::new(api_version, kind));
    let catalog = define_gadgets(live.plane);
    let mut memory = trimtab_memory::Cluster::new(catalog, Vec::new(), jiff::Timestamp::now());
    let (runtime, target) = (
        tokio::runtime::Runtime::new().unwrap(),
        Target {
            kubeconfig: Some(live.kubeconfig().into()),
            context: None,
        },
    );
    let mut real = runtime
        .block_on(Clusters::connect(&BTreeMap::from([(
            String::new(),
            target,
        )])))
        .unwrap();
    runtime.block_on(real.discover(kinds.clone())).unwrap();

    let operations =
        std::env::var("PARITY_OPERATIONS").map_or(1500, |count| count.parse().unwrap());
    let (mut differences, mut outcomes) = (Vec::new(), BTreeMap::<String, usize>::new());
    for seed in 0..operations / SEQUENCE {
        let mut rng = Rng::with_seed(seed as u64);
        let kind = &kinds[seed % kinds.len()];
        let key = match &*kind.name {
            CRD => kind.key("", &format!("things.o{seed}.trimtab.dev")),
            _ => kind.key(live.namespace(), &format!("o{seed}")),
        };
        let mut ours = Side {
            send: &mut |request| memory.handle(request),
            seen: Vec::new(),
        };
        let mut theirs = Side {
            send: &mut |request| runtime.block_on(real.send(request)),
            seen: Vec::new(),
        };
        let mut before = Value::Null;
        for step in 0..SEQUENCE {
            let request = request(&mut rng, &key);
            let (ours, theirs) = (ours.take(&request), theirs.take(&request));
            *outcomes.entry(theirs["outcome"].to_string()).or_default() += 1;
            if ours != theirs {
                let (
                    Request {
                        verb,
                        manager,
                        status,
                        dry_run,
                        ..
                    },
                    guard,
                ) = &request;
                let what = format!(
                    "{} by {manager}, status {status}, dry {dry_run}, guard {guard:?}",
                    verb.name()
                );
                differences.push(format!(
                    "{} {seed}.{step}: {what}\n  memory says {} and lacks {}\n  sent {}\n  before {}",
                    key.kind.name,
                    ours["outcome"],
                    json_patch::diff(&ours, &theirs),
                    json!(verb.body()),
                    before["object"]
                ));
                break;
            }
            before = theirs;
        }
    }
    assert!(
        differences.is_empty(),
        "{} sequences differ:\n{}",
        differences.len(),
        differences[..differences.len().min(14)].join("\n")
    );
    assert_eq!(
        outcomes.len(),
        6,
        "every kind of outcome occurs: {outcomes:?}"
    );
}
