//! Puts a scenario's starting state on a real cluster, which takes no status, uid or generation as given.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};
use tokio::time::Instant;
use trimtab_conventions::object::is_condition_true;
use trimtab_conventions::rollout::{self, Rollout};
use trimtab_memory::Workloads;
use trimtab_model::{Key, Kind, Object, Request, Verb};
use trimtab_scenario::Script;

use crate::controllers::{is_crd, is_job};
use crate::mirror::Mirror;
use crate::scratch::{MANAGER, Scratch};
use crate::watches::Watches;

const SET_BY_SERVER: [&str; 5] = [
    "uid",
    "resourceVersion",
    "generation",
    "managedFields",
    "creationTimestamp",
];

/// How long to wait for an event before looking again whether the watches have started.
const SYNC_INTERVAL: Duration = Duration::from_millis(10);

/// A starting state that is on the server, and is being watched.
pub struct Start {
    pub watches: Watches,
    pub mirror: Mirror,
    pub workloads: Workloads,
}

pub async fn start(script: &Script, scratch: &mut Scratch, timeout: Duration) -> Result<Start> {
    create_crds(scratch, &script.objects).await?;
    let mut watches = discover(script, scratch).await?;

    let mut workloads = Workloads::new(script.scenario.course);
    create_objects(scratch, &script.objects, &mut workloads).await?;

    let mirror = fill_mirror(scratch, &mut watches, timeout).await?;
    Ok(Start {
        watches,
        mirror,
        workloads,
    })
}

/// Creates the CRDs that the cluster lacks. Those that it has are used as they are.
async fn create_crds(scratch: &Scratch, objects: &[(Key, Value)]) -> Result<()> {
    for (key, value) in objects.iter().filter(|(key, _)| is_crd(key)) {
        let get = Request::new(MANAGER, key.clone(), Verb::Get);
        if scratch.clusters.send(&get).await?.is_some() {
            continue;
        }

        let create = Verb::Create(without_server_fields(value));
        let request = Request::new(MANAGER, key.clone(), create);
        scratch
            .send(&request)
            .await
            .with_context(|| key.to_string())?;
    }
    Ok(())
}

/// Asks the server about the script's kinds, and returns their watches, which have not started yet.
async fn discover(script: &Script, scratch: &mut Scratch) -> Result<Watches> {
    let mut kinds = script.kinds_in_use();
    for (key, _) in script.objects.iter() {
        if !is_crd(key) {
            kinds.insert(key.kind.clone());
        }
    }

    let modules: Vec<_> = script.all_modules().cloned().collect();
    let mut defined_by_modules = BTreeSet::new();
    for module in &modules {
        defined_by_modules.extend(module.manifest.defines.iter().cloned());
    }

    scratch.clusters.discover_for(&modules).await?;
    let unknown: Vec<Kind> = kinds
        .difference(&defined_by_modules)
        .filter(|kind| !scratch.clusters.knows(kind))
        .cloned()
        .collect();
    scratch.clusters.discover(unknown).await?;

    Ok(Watches::new(kinds, defined_by_modules))
}

/// Creates all but the CRDs: Namespaces first, and owners before their dependents.
async fn create_objects(
    scratch: &Scratch,
    objects: &[(Key, Value)],
    workloads: &mut Workloads,
) -> Result<()> {
    let mut waiting: Vec<_> = objects.iter().filter(|(key, _)| !is_crd(key)).collect();
    waiting.sort_by_key(|(key, _)| !key.kind.is("", "Namespace"));

    let mut real_uids = BTreeMap::new();
    while !waiting.is_empty() {
        let ready = waiting
            .iter()
            .position(|(_, value)| !has_owner_among(value, &waiting));
        // In a circle of owners, one has to go first.
        let (key, given) = waiting.remove(ready.unwrap_or(0));

        let body = with_real_uids(&without_server_fields(given), &real_uids)?;
        let created = create(scratch, key, body.clone()).await?;
        if let Some(uid) = given["metadata"]["uid"].as_str() {
            real_uids.insert(uid.to_owned(), created.uid().to_owned());
        }

        let generation = given["metadata"]["generation"].as_i64().unwrap_or(1);
        if !Workloads::controls(key) {
            restore_status(scratch, key, body["status"].clone(), generation).await?;
        } else if is_complete(key, given, generation) {
            // Its real controller writes its status, so it has to get there again.
            workloads.complete(&key.into(), &[created]);
        }
    }
    Ok(())
}

async fn create(scratch: &Scratch, key: &Key, body: Value) -> Result<Object> {
    let request = Request::new(MANAGER, key.clone(), Verb::Create(body));
    let created = scratch
        .send(&request)
        .await
        .with_context(|| key.to_string())?;
    created.context("it vanished")
}

fn without_server_fields(object: &Value) -> Value {
    let mut body = object.clone();
    if let Some(metadata) = body["metadata"].as_object_mut() {
        for field in SET_BY_SERVER {
            metadata.remove(field);
        }
    }
    body
}

fn has_owner_among(object: &Value, others: &[&(Key, Value)]) -> bool {
    let Some(owners) = object["metadata"]["ownerReferences"].as_array() else {
        return false;
    };
    let is_among = |uid: &Value| {
        others
            .iter()
            .any(|(_, other)| other["metadata"]["uid"] == *uid)
    };
    owners.iter().any(|owner| is_among(&owner["uid"]))
}

/// Replaces each string that is a given uid, wherever it stands.
fn with_real_uids(object: &Value, real_uids: &BTreeMap<String, String>) -> Result<Value> {
    let mut text = object.to_string();
    for (given, real) in real_uids {
        text = text.replace(&json!(given).to_string(), &json!(real).to_string());
    }
    Ok(text.parse()?)
}

/// Whether the given status of a workload or Job says that it is done.
fn is_complete(key: &Key, given: &Value, generation: i64) -> bool {
    let mut given = given.clone();
    given["metadata"]["generation"] = generation.into();

    let is_rolled_out = !is_job(key) && rollout::state(&given) == Rollout::Complete;
    is_rolled_out || is_condition_true(&given, "Complete")
}

/// Writes the status that a create has dropped. That of a core kind is left to the cluster.
async fn restore_status(
    scratch: &Scratch,
    key: &Key,
    mut status: Value,
    generation: i64,
) -> Result<()> {
    let has_subresource = scratch.clusters.catalog().get(&key.kind).status;
    if !status.is_object() || !has_subresource || key.kind.group().is_empty() {
        return Ok(());
    }

    rebase_observed_generation(&mut status, generation);
    if let Some(Value::Array(conditions)) = status.get_mut("conditions") {
        for condition in conditions {
            rebase_observed_generation(condition, generation);
        }
    }

    let patch = Verb::JsonPatch(json!([{"op": "add", "path": "/status", "value": status}]));
    let mut request = Request::new(MANAGER, key.clone(), patch);
    request.status = true;
    scratch
        .send(&request)
        .await
        .with_context(|| format!("the status of {key}"))?;
    Ok(())
}

/// The object starts again at generation 1. What had observed the given generation observes that, and
/// what was behind stays behind.
fn rebase_observed_generation(part: &mut Value, given_generation: i64) {
    if let Some(observed) = part.get_mut("observedGeneration") {
        let was_current = observed.as_i64() >= Some(given_generation);
        *observed = if was_current { json!(1) } else { json!(0) };
    }
}

async fn fill_mirror(
    scratch: &Scratch,
    watches: &mut Watches,
    timeout: Duration,
) -> Result<Mirror> {
    let started = Instant::now();
    watches.start_missing(scratch);

    let mut mirror = Mirror::default();
    while !watches.are_current() {
        if started.elapsed() > timeout {
            match watches.outage() {
                Some(error) => return Err(error.into()),
                None => bail!("the cluster has not answered a list or a watch within --timeout"),
            }
        }

        let deadline = Instant::now() + SYNC_INTERVAL;
        if let Some((watch, event)) = watches.next(scratch, deadline).await? {
            mirror.handle_event(&watch, event);
        }
    }
    Ok(mirror)
}
