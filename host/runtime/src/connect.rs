//! Connects to the clusters that modules name.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use trimtab_api::ClusterSpec;
use trimtab_kube::{Clusters, Target};
use trimtab_loader::ModuleSet;

/// Makes a client for the cluster `own`, and one for each other cluster that `modules` name.
pub async fn connect(own: &Target, modules: &ModuleSet) -> Result<Clusters> {
    let mut targets = BTreeMap::from([(String::new(), own.clone())]);
    for (name, cluster) in &modules.clusters {
        let target = target_of(cluster, own)
            .with_context(|| format!("spec.clusters.{name} needs a kubeconfig or a context"))?;
        targets.insert(name.clone(), target);
    }
    Ok(Clusters::connect(&targets).await?)
}

/// How to reach another cluster. A context alone is one in the host's own kubeconfig.
///
/// With neither there is no answer. Falling back to the host's own cluster would put the module's
/// objects in the wrong one.
pub fn target_of(cluster: &ClusterSpec, own: &Target) -> Option<Target> {
    if cluster.kubeconfig.is_none() && cluster.context.is_none() {
        return None;
    }
    let kubeconfig = cluster.kubeconfig.as_ref().or(own.kubeconfig.as_ref());
    Some(Target {
        kubeconfig: kubeconfig.cloned(),
        context: cluster.context.clone(),
    })
}
