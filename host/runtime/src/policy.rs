//! What a ReconcileModule in the cluster may ask of the host.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use trimtab_api::Spec;
use trimtab_engine::{Address, Allowed};
use trimtab_loader::Source;
use trimtab_model::Selector;

/// What the cluster's ReconcileModules may ask of the host. The default allows nothing.
///
/// The right to write a ReconcileModule must not be enough to read the host's files and variables,
/// or to reach what the host can reach.
#[derive(Clone, Default)]
pub struct Policy {
    /// The host runs only the ReconcileModules with these labels.
    pub module_selector: Option<Selector>,
    /// The variables that `configFromEnv` may name.
    pub allow_env: Vec<String>,
    /// The targets that `probeTargets` may list, each with what is below it.
    pub allow_probe: Vec<Address>,
    /// The names that `clusters` may use, each with its kubeconfig.
    pub allow_cluster: Vec<(String, PathBuf)>,
}

impl Policy {
    /// Refuses a spec that asks for more, and gives each cluster that it names its kubeconfig.
    pub(crate) fn apply(&self, spec: &mut Spec) -> Result<()> {
        ensure!(
            !matches!(
                Source::parse(&spec.source),
                Source::Path(_) | Source::Unknown
            ),
            "spec.source: in a cluster it is builtin:NAME, oci://HOST/NAME:TAG or \
             configmap://NAME/KEY, and never a path"
        );
        for variable in spec.config_from_env.values() {
            ensure!(
                self.allow_env.contains(variable),
                "spec.configFromEnv: the host lacks --allow-env={variable}"
            );
        }
        let allowed = Allowed(self.allow_probe.as_slice().into());
        for target in trimtab_loader::spec::probe_targets(spec)?.0.iter() {
            ensure!(
                allowed.check(target).is_ok(),
                "spec.probeTargets: the host lacks --allow-probe={target}"
            );
        }
        for (name, cluster) in &mut spec.clusters {
            ensure!(
                cluster.kubeconfig.is_none()
                    && cluster.context.is_none()
                    && cluster.files.is_empty(),
                "spec.clusters.{name}: in a cluster it has no kubeconfig, context or files; \
                 the host's --allow-cluster gives them"
            );
            cluster.kubeconfig = Some(self.kubeconfig_of(name)?);
        }
        Ok(())
    }

    fn kubeconfig_of(&self, cluster: &str) -> Result<PathBuf> {
        let allowed = self.allow_cluster.iter().find(|(name, _)| name == cluster);
        let (_, kubeconfig) = allowed.with_context(|| {
            format!("spec.clusters: the host lacks --allow-cluster={cluster}=KUBECONFIG")
        })?;
        Ok(kubeconfig.clone())
    }
}
