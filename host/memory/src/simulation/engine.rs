//! Makes an engine for the memory cluster, and fills its caches.

use std::sync::Arc;

use trimtab_engine::{Engine, Module, Query, Settings, Snapshot, Watch, WatchEvent};

use crate::Cluster;

/// An engine whose caches hold what `cluster` does. The random values in Secrets follow from `seed`.
pub fn start(cluster: &Cluster, modules: Vec<Arc<Module>>, seed: u64) -> Engine {
    let mut engine = with_empty_caches(cluster, modules, seed);
    for (id, watch) in watches(&engine).iter() {
        let listed = list(watch, cluster.objects(), cluster.revision());
        engine.handle_event(*id, listed);
    }
    engine
}

pub(super) fn with_empty_caches(cluster: &Cluster, modules: Vec<Arc<Module>>, seed: u64) -> Engine {
    let mut entropy = [0; 32];
    entropy[..8].copy_from_slice(&seed.to_le_bytes());

    let settings = Settings {
        decisions: 1,
        // Two, so that one object can be decided in the middle of another's plan.
        plans: 2,
        seed: 0,
        entropy,
        brake: false,
        fair: false,
    };
    Engine::new(modules, cluster.catalog().clone(), settings)
}

/// The watches of `engine`, each with its number there.
pub(super) fn watches(engine: &Engine) -> Arc<[(usize, Watch)]> {
    engine
        .watches()
        .map(|(id, watch)| (id, watch.clone()))
        .collect()
}

/// What a list request for `watch` returns from a cluster that holds `objects` at `revision`.
pub(super) fn list(watch: &Watch, objects: &Snapshot, revision: u64) -> WatchEvent {
    let query = Query::within(watch.kind.clone(), &watch.namespace);
    let mut listed = objects.list(&query);
    listed.retain(|object| watch.matches(object));
    WatchEvent::Listed(listed, Some(revision))
}
