//! What a preview reads of the host that is installed in a cluster.

use std::sync::Arc;

use trimtab_loader::Loader;
use trimtab_runtime::Sources;

use crate::args::Live;
use crate::commands::setup;

/// `loader`, which with `--live` also reads the ConfigMaps of the host's namespace.
pub fn loader(loader: &Loader, live: &Live) -> Loader {
    if !live.live {
        return loader.clone();
    }
    let plain = loader.clone();
    let connection = live.connection.clone();
    let host_namespace = live.host_namespace.clone();
    loader.with_config_maps(Arc::new(move |name| {
        setup::block_on(async {
            let sources = Sources {
                loader: &plain,
                clusters: &setup::own_cluster(&connection).await?,
                host_namespace: &host_namespace,
            };
            sources.get("ConfigMap", name).await
        })
    }))
}
