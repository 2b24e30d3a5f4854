//! The native peer: both jobs on kube's runtime, with the writes that Trimtab's modules make.
//!
//! As kube's guide advises, it has typed objects, prunes managedFields from its cache, and bounds its concurrency.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::StreamExt;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{ConfigMap, ObjectReference};
use kube::api::{Api, ApiResource, DynamicObject, GroupVersionKind, Patch, PatchParams};
use kube::runtime::controller::{Action, Config, Controller};
use kube::runtime::events::{Event, EventType, Recorder};
use kube::runtime::reflector::{ObjectRef, Store};
use kube::runtime::{WatchStreamExt, reflector, watcher};
use kube::{Client, Resource, ResourceExt, Result};
use serde_json::json;
use trimtab_sdk::patterns::generation_gate::CHILD_LABEL;
use trimtab_sdk::patterns::version_annotation::DESIRED;

const RESYNC: Duration = Duration::from_secs(600);
/// As many as Trimtab has in flight for a module.
const CONCURRENCY: u16 = 16;

struct Context {
    client: Client,
    namespace: String,
    key: String,
    owners: ApiResource,
    recorder: Recorder,
    children: Store<ConfigMap>,
    /// The children that it has written, and has yet to see in its cache.
    expected: Mutex<HashSet<String>>,
}

impl Context {
    async fn announce(
        &self,
        about: &ObjectReference,
        reason: &str,
        note: String,
    ) -> Result<Action> {
        let event = Event {
            type_: EventType::Normal,
            reason: reason.into(),
            note: Some(note),
            action: "Reconcile".into(),
            secondary: None,
        };
        self.recorder
            .publish(&event, about)
            .await
            .map(|()| Action::requeue(RESYNC))
    }
}

fn is_rolled_out(deployment: &Deployment) -> bool {
    deployment
        .spec
        .as_ref()
        .zip(deployment.status.as_ref())
        .is_some_and(|(spec, status)| {
            let mut conditions = status.conditions.iter().flatten();
            status.observed_generation >= deployment.metadata.generation
                && [
                    status.replicas,
                    status.updated_replicas,
                    status.available_replicas,
                ] == [spec.replicas; 3]
                && conditions.any(|own| own.reason.as_deref() == Some("NewReplicaSetAvailable"))
        })
}

async fn versions(deployment: Arc<Deployment>, cx: Arc<Context>) -> Result<Action> {
    let [desired, running] = [DESIRED, &cx.key].map(|name| deployment.annotations().get(name));
    let Some(desired) = desired.filter(|_| desired != running && is_rolled_out(&deployment)) else {
        return Ok(Action::requeue(RESYNC));
    };
    let patch = json!({"metadata": {"resourceVersion": deployment.resource_version(), "annotations": {&cx.key: desired}}});
    let api = Api::<Deployment>::namespaced(cx.client.clone(), &cx.namespace);
    api.patch(
        &deployment.name_any(),
        &PatchParams::default(),
        &Patch::Merge(patch),
    )
    .await?;
    cx.announce(
        &deployment.object_ref(&()),
        "VersionRolledOut",
        format!("version {desired} is rolled out"),
    )
    .await
}

/// Applies the child if it is missing or has drifted.
async fn keep_child(owner: &DynamicObject, cx: &Context) -> Result<()> {
    let name = owner.name_any();
    let domain = &owner.data["spec"]["ingressDomain"];
    let cached = cx
        .children
        .get(&ObjectRef::new(&name).within(&cx.namespace));
    let found = cached
        .as_ref()
        .and_then(|child| child.data.as_ref()?.get("domain"));
    if found.is_some_and(|found| domain == found) {
        cx.expected.lock().unwrap().remove(&name);
        return Ok(());
    }
    if !cx.expected.lock().unwrap().insert(name.clone()) {
        return Ok(());
    }

    let child = json!({"apiVersion": "v1", "kind": "ConfigMap", "data": {"domain": domain},
        "metadata": {"name": name, "labels": {CHILD_LABEL: "true"}, "ownerReferences": [owner.controller_owner_ref(&cx.owners)]}});
    let children = Api::<ConfigMap>::namespaced(cx.client.clone(), &cx.namespace);
    let force = PatchParams::apply("native").force();
    if let Err(error) = children.patch(&name, &force, &Patch::Apply(child)).await {
        cx.expected.lock().unwrap().remove(&name);
        return Err(error);
    }
    Ok(())
}

async fn owners(owner: Arc<DynamicObject>, cx: Arc<Context>) -> Result<Action> {
    keep_child(&owner, &cx).await?;

    let name = owner.name_any();
    let generation = owner.metadata.generation;
    let plain = PatchParams::default();
    // Trimtab reads its own writes. Here the event of the first could start the others again.
    if owner.data["status"]["observedGeneration"].as_i64() == generation
        || owner.annotations().contains_key(&cx.key)
    {
        return Ok(Action::requeue(RESYNC));
    }
    let api = Api::<DynamicObject>::namespaced_with(cx.client.clone(), &cx.namespace, &cx.owners);
    let record = json!({"metadata": {"annotations": {&cx.key: owner.data["spec"].to_string()}}});
    api.patch(&name, &plain, &Patch::Merge(record)).await?;
    let condition = json!({"type": "Reconciled", "status": "True", "reason": "Applied", "message": "every child is applied"});
    let status = json!({"status": {"observedGeneration": generation, "conditions": [condition]}});
    api.patch_status(&name, &plain, &Patch::Merge(status))
        .await?;
    cx.announce(
        &owner.object_ref(&cx.owners),
        "SpecApplied",
        "new spec".into(),
    )
    .await
}

#[tokio::main]
pub async fn run(job: &str, namespace: &str, key: &str) {
    let client = Client::try_default().await.unwrap();
    let kind = ApiResource::from_gvk(&GroupVersionKind::gvk(
        "ingress.openshift.io",
        "v1alpha1",
        "ClusterIngress",
    ));
    let recorder = Recorder::new(client.clone(), "native".into());
    let (children, children_writer) = reflector::store();
    let cx = Arc::new(Context {
        children,
        expected: Mutex::default(),
        client: client.clone(),
        namespace: namespace.into(),
        key: key.into(),
        owners: kind.clone(),
        recorder,
    });
    let (config, all, retry) = (
        Config::default().concurrency(CONCURRENCY),
        watcher::Config::default,
        || Action::requeue(Duration::from_secs(1)),
    );
    if job == "versions" {
        let (reader, writer) = reflector::store();
        let events =
            watcher(Api::<Deployment>::namespaced(client, namespace), all()).default_backoff();
        let stream = events
            .modify(|object| object.metadata.managed_fields = None)
            .reflect(writer)
            .applied_objects();
        let controller = Controller::for_stream(stream, reader).with_config(config);
        controller
            .run(versions, |_, _, _| retry(), cx)
            .for_each(|_| async {})
            .await;
    } else {
        let writer = reflector::store::Writer::new(kind.clone());
        let reader = writer.as_reader();
        let api = Api::<DynamicObject>::namespaced_with(client.clone(), namespace, &kind);
        let stream = watcher(api, all())
            .default_backoff()
            .modify(|object| object.metadata.managed_fields = None)
            .reflect(writer)
            .applied_objects();
        let api = Api::<ConfigMap>::namespaced(client, namespace);
        let children = watcher(api, all().labels(CHILD_LABEL))
            .default_backoff()
            .modify(|object| object.metadata.managed_fields = None)
            .reflect(children_writer)
            .touched_objects();
        let controller = Controller::for_stream_with(stream, reader, kind)
            .owns_stream(children)
            .with_config(config);
        controller
            .run(owners, |_, _, _| retry(), cx)
            .for_each(|_| async {})
            .await;
    }
}
