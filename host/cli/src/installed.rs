//! What a preview reads of the host that is installed in a cluster.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use serde_json::Value;
use trimtab_api::{ReconcileModule, Status};
use trimtab_engine::{Watch, module_name, split_module_name};
use trimtab_loader::{Loaded, Loader, Resource};
use trimtab_model::Object;
use trimtab_runtime::Sources;

use crate::args::Live;
use crate::commands::setup;

/// `loader`, which with `--live` also reads ConfigMaps from the cluster, and guesses no team's namespace.
pub fn loader(loader: &Loader, live: &Live) -> Loader {
    if !live.live {
        return loader.clone();
    }
    let plain = loader.clone();
    let connection = live.connection.clone();
    let host_namespace = live.host_namespace.clone();
    let loader = loader.with_default_namespace(None);
    loader.with_config_maps(Arc::new(move |namespace, name| {
        setup::block_on(async {
            let sources = Sources {
                loader: &plain,
                clusters: &setup::own_cluster(&connection).await?,
                namespace: namespace.unwrap_or(&host_namespace),
            };
            sources.get("ConfigMap", name).await
        })
    }))
}

/// The installed modules with these names, and their canaries, as the host runs them.
pub fn modules(loader: &Loader, live: &Live, names: &BTreeSet<&str>) -> Result<Vec<Loaded>> {
    let mut modules = Vec::new();
    let namespaces = names.iter().map(|name| split_module_name(name).0);
    for object in list(live, namespaces.collect())? {
        let namespace = &object.key().namespace;
        let name = &*module_name(namespace, &object.key().name);
        let mut value = object.value();
        let status = Status::of(&value);
        let replaced = value["spec"]["replaces"].as_str().unwrap_or_default();
        let is_canary_of_one = value["spec"]["canary"].is_object()
            && status.stopped.is_none()
            && names.contains(&*module_name(namespace, replaced));
        if !names.contains(name) && !is_canary_of_one {
            continue;
        }

        use_running_spec(&mut value, &status);
        let module = loader.load(Resource::read(value, "in the cluster", Path::new(""))?)?;
        if let Some(running) = status.digest.filter(|digest| *digest != module.digest) {
            tracing::warn!(
                "the host runs {name} as {running}, but here its source gives {}",
                module.digest
            );
        }
        modules.push(module);
    }
    Ok(modules)
}

/// The modules of `namespaces`, of which an empty one stands for the ReconcileModules.
fn list(live: &Live, namespaces: BTreeSet<&str>) -> Result<Vec<Object>> {
    setup::block_on(async {
        let mut clusters = setup::own_cluster(&live.connection).await?;
        let mut modules = Vec::new();
        for namespace in namespaces {
            let kind = ReconcileModule::kind_in(namespace);
            clusters.discover([kind.clone()]).await.context(
                "no host is installed, so give the old side with -m and the new one with --against",
            )?;
            let listed = clusters.list(&Watch::all(kind, namespace)).await;
            modules.extend(listed.context("cannot list the installed modules")?);
        }
        Ok(modules)
    })
}

/// Under a spec that does not load, the host goes on with the last one that did.
fn use_running_spec(resource: &mut Value, status: &Status) {
    if status.running_spec.is_object() {
        let suspend = resource["spec"]["suspend"].take();
        resource["spec"] = status.running_spec.clone();
        resource["spec"]["suspend"] = suspend;
    }
}
