//! After any edits, a child is what a new owner with that spec would get.
//!
//! `EDIT_ROUNDS` sets how often each owner is edited.

use fastrand::Rng;
use serde_json::{Value, json};
use trimtab_testkit::site::{gate, module, site, template};
use trimtab_testkit::{ControlPlane, Live, World};

use crate::random_objects::{content, without_allocated_values};

const OWNERS: usize = 6;
/// Each kind, with its top-level fields.
const KINDS: [(&str, &str, &[&str]); 10] = [
    ("v1", "ConfigMap", &["data"]),
    ("v1", "Secret", &["data", "stringData"]),
    ("v1", "Service", &["spec"]),
    ("apps/v1", "DaemonSet", &["spec"]),
    ("apps/v1", "Deployment", &["spec"]),
    ("apps/v1", "StatefulSet", &["spec"]),
    ("batch/v1", "CronJob", &["spec"]),
    ("networking.k8s.io/v1", "NetworkPolicy", &["spec"]),
    ("rbac.authorization.k8s.io/v1", "Role", &["rules"]),
    (
        "rbac.authorization.k8s.io/v1",
        "RoleBinding",
        &["roleRef", "subjects"],
    ),
];

/// Each child is whatever its owner's spec has under its kind.
fn templates() -> Vec<Value> {
    let mut templates = Vec::new();
    for (api_version, kind, fields) in KINDS {
        let mut references = json!({});
        for field in fields {
            references[field] = format!("${{spec.{kind}.{field}}}").into();
        }
        templates.push(template(api_version, kind, references));
    }
    templates
}

fn gist(children: &[Value], name: &str) -> Value {
    let found = children.iter().find(|own| own["metadata"]["name"] == name);
    let mut child = found.expect("each owner has one").clone();
    let fields = child.as_object_mut().unwrap();
    fields.retain(|name, _| name != "metadata" && name != "status");
    without_allocated_values(&mut child);
    child
}

#[test]
fn random_edits_leave_what_a_new_owner_gets() {
    // With no controller, nothing else writes, and no Pods are made.
    let Some(plane) = ControlPlane::start() else {
        return;
    };
    plane.furnish();
    let mut live = Live::owning(plane);
    live.plane.control("stop-controllers");
    let module = module(&live, "gate", &gate(&templates()));

    let rounds = std::env::var("EDIT_ROUNDS").map_or(5, |count| count.parse().unwrap());
    let mut rng = Rng::with_seed(1);
    for round in 0..=rounds {
        let mut owners = Vec::new();
        for index in 0..OWNERS {
            let mut spec = json!({});
            for (_, kind, _) in KINDS {
                spec[kind] = content(&mut rng, kind, "");
            }
            owners.push(site(&format!("edited-{index}"), spec.clone()));
            owners.push(site(&format!("new-{index}-{round}"), spec));
        }
        live.kubectl(&["apply", "--server-side", "-f", "-"], &owners.join("\n"));
        live.reconcile(&module);

        for (_, kind, _) in KINDS {
            let children = live.all(kind);
            for index in 0..OWNERS {
                let edited = gist(&children, &format!("edited-{index}"));
                let new = gist(&children, &format!("new-{index}-{round}"));
                let lacks = json_patch::diff(&edited, &new);
                assert!(
                    lacks.is_empty(),
                    "round {round}: {kind} {index} lacks {lacks}\n{edited}"
                );
            }
        }
    }

    let before = live.requests().len();
    assert_eq!(live.reconcile(&module), 0);
    let dry_runs = live.requests().split_off(before);
    let distinct = std::collections::BTreeSet::from_iter(&dry_runs);
    assert_eq!(
        distinct.len(),
        dry_runs.len(),
        "a restart asks once about an object"
    );
    let plan = live.trimtab(&["plan", "--live", "-m", &module]).run();
    plan.exits(0).prints("No changes");
}
