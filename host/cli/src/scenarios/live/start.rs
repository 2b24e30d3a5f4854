//! Puts a scenario's starting state on a real cluster, which takes no status, uid or generation as given.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde_json::{Value, json};
use trimtab_memory::Workloads;
use trimtab_model::{Key, Object, Request, Verb};
use trimtab_sdk::rollout::{self, Rollout};

use super::scratch::{MANAGER, Scratch};

pub fn is_definition(key: &Key) -> bool {
    key.kind
        .is("apiextensions.k8s.io", "CustomResourceDefinition")
}

/// Creates the definitions that the cluster lacks. Those that it has are used as they are.
pub async fn define(scratch: &mut Scratch, objects: &[(Key, Value)]) -> Result<()> {
    for (key, value) in objects.iter().filter(|(key, _)| is_definition(key)) {
        if scratch
            .clusters
            .send(&Request::new(MANAGER, key.clone(), Verb::Get))
            .await?
            .is_none()
        {
            scratch
                .send(&Request::new(
                    MANAGER,
                    key.clone(),
                    Verb::Create(plain(value)),
                ))
                .await
                .with_context(|| key.to_string())?;
        }
    }
    Ok(())
}

fn plain(value: &Value) -> Value {
    let mut body = value.clone();
    let set_by_server = [
        "uid",
        "resourceVersion",
        "generation",
        "managedFields",
        "creationTimestamp",
    ];
    body["metadata"]
        .as_object_mut()
        .into_iter()
        .for_each(|meta| meta.retain(|name, _| !set_by_server.contains(&name.as_str())));
    body
}

/// Creates the other objects, namespaces and owners first. Gives the workloads whose status says that they are done.
pub async fn create(scratch: &mut Scratch, objects: &[(Key, Value)]) -> Result<Vec<Object>> {
    let mut waiting: Vec<_> = objects
        .iter()
        .filter(|(key, _)| !is_definition(key))
        .collect();
    waiting.sort_by_key(|(key, _)| !key.kind.is("", "Namespace"));
    let (mut uids, mut done) = (BTreeMap::<String, String>::new(), Vec::new());
    while !waiting.is_empty() {
        let awaits_owner = |value: &Value| {
            let mut owners = value["metadata"]["ownerReferences"]
                .as_array()
                .into_iter()
                .flatten();
            owners.any(|owner| {
                waiting
                    .iter()
                    .any(|(_, other)| other["metadata"]["uid"] == owner["uid"])
            })
        };
        let (key, value) = waiting.remove(
            waiting
                .iter()
                .position(|(_, value)| !awaits_owner(value))
                .unwrap_or(0),
        );
        let mut body: Value = uids
            .iter()
            .fold(plain(value).to_string(), |text, (given, real)| {
                text.replace(given, real)
            })
            .parse()?;
        let request = Request::new(MANAGER, key.clone(), Verb::Create(body.clone()));
        let object = scratch
            .send(&request)
            .await
            .with_context(|| key.to_string())?
            .context("it vanished")?;
        uids.extend(
            value["metadata"]["uid"]
                .as_str()
                .map(|given| (json!(given).to_string(), json!(object.uid()).to_string())),
        );

        let (mut given, generation) = (
            value.clone(),
            value["metadata"]["generation"].as_i64().unwrap_or(1),
        );
        given["metadata"]["generation"] = generation.into();
        let given = trimtab_sdk::Object::new(given, None);
        if Workloads::controls(key) {
            done.extend(
                (given.is("Complete")
                    || (given["kind"] != "Job" && rollout::state(&given) == Rollout::Complete))
                    .then_some(object),
            );
        } else if body["status"].is_object()
            && scratch.clusters.catalog().get(&key.kind).status
            && !key.kind.group().is_empty()
        {
            // The object starts again at generation 1, and what was behind stays behind.
            let behind = |part: &mut Value| {
                part.get_mut("observedGeneration")
                    .into_iter()
                    .for_each(|own| *own = i64::from(own.as_i64() >= Some(generation)).into())
            };
            behind(&mut body["status"]);
            body["status"]
                .get_mut("conditions")
                .and_then(Value::as_array_mut)
                .into_iter()
                .flatten()
                .for_each(behind);
            let patch =
                Verb::JsonPatch(json!([{"op": "add", "path": "/status", "value": body["status"]}]));
            scratch
                .send(&Request {
                    status: true,
                    ..Request::new(MANAGER, key.clone(), patch)
                })
                .await
                .with_context(|| format!("the status of {key}"))?;
        }
    }
    Ok(done)
}
