//! What a ReconcileModule in the cluster may ask of the host. Whoever can write one must not thereby read
//! the host's files and variables, or reach what the host can.

use anyhow::{Context, Result, anyhow, ensure};
use trimtab_api::Spec;
use trimtab_engine::Allowed;

use crate::args::Policy;

/// Refuses what the host's flags do not allow, and gives each named cluster its kubeconfig.
pub fn apply(policy: &Policy, spec: &mut Spec) -> Result<()> {
    ensure!(
        ["builtin:", trimtab_oci::SCHEME, "configmap://"]
            .iter()
            .any(|start| spec.source.starts_with(start)),
        "spec.source: in a cluster it is builtin:NAME, oci://HOST/NAME:TAG or configmap://NAME/KEY, and never a path"
    );
    for variable in spec.config_from_env.values() {
        ensure!(
            policy.allow_env.contains(variable),
            "spec.configFromEnv: the host lacks --allow-env={variable}"
        );
    }
    let allowed = Allowed(policy.allow_probe.as_slice().into());
    for target in trimtab_loader::spec::probe_targets(spec)?.0.iter() {
        allowed
            .check(target)
            .map_err(|_| anyhow!("spec.probeTargets: the host lacks --allow-probe={target}"))?;
    }
    for (name, cluster) in &mut spec.clusters {
        ensure!(
            cluster.kubeconfig.is_none() && cluster.context.is_none() && cluster.files.is_empty(),
            "spec.clusters.{name}: in a cluster it has no kubeconfig, context or files; the host's --allow-cluster gives them"
        );
        let known = policy.allow_cluster.iter().find(|(own, _)| own == name);
        cluster.kubeconfig = Some(
            known
                .with_context(|| {
                    format!("spec.clusters: the host lacks --allow-cluster={name}=KUBECONFIG")
                })?
                .1
                .clone(),
        );
    }
    Ok(())
}
