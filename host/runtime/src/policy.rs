//! What a ReconcileModule in the cluster may ask of the host.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use trimtab_api::Spec;
use trimtab_engine::{Address, Allowed};
use trimtab_loader::Source;
use trimtab_model::{Object, Selector};

use crate::teams::TeamLimits;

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
    /// The registries that teams may pull from: `HOST`, or `HOST/PATH` for the repositories below that.
    pub team_registries: Vec<String>,
    /// What each team may use.
    pub team_limits: TeamLimits,
}

impl Policy {
    /// Whether this host is the one to run a module of either kind.
    pub(crate) fn selects(&self, resource: &Object) -> bool {
        let selector = self.module_selector.as_ref();
        selector.is_none_or(|selector| selector.matches(resource))
    }

    /// Refuses a team's registry that is not listed, and holds its limits to their caps.
    pub(crate) fn apply_to_team(&self, spec: &mut Spec) -> Result<()> {
        if let Some(reference) = spec.source.strip_prefix("oci://") {
            let covers = |allowed: &String| {
                let rest = reference.strip_prefix(allowed.as_str());
                // After a host, a colon starts a port. After a path, it starts a tag.
                let ends = if allowed.contains('/') { "/:@" } else { "/" };
                rest.is_some_and(|rest| rest.starts_with(|next| ends.contains(next)))
            };
            let (host, _) = reference.split_once('/').unwrap_or((reference, ""));
            ensure!(
                self.team_registries.iter().any(covers),
                "spec.source: the host lacks --team-registry={host}, or one with a path that leads to this module"
            );
        }
        self.team_limits.apply(spec)
    }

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

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// The spec with `key`, after a host that allows one variable, one target and one cluster has seen it.
    fn apply(key: &str, value: &Value) -> Result<Spec> {
        let policy = Policy {
            allow_env: vec!["VERSION".into()],
            allow_probe: vec!["http://web.example/health".parse().unwrap()],
            allow_cluster: vec![("edge".into(), "edge.yaml".into())],
            ..Policy::default()
        };
        let mut spec = json!({"source": "builtin:rules"});
        spec[key] = value.clone();
        let mut spec = serde_json::from_value(spec).unwrap();
        policy.apply(&mut spec).map(|()| spec)
    }

    #[test]
    fn a_spec_may_ask_for_what_the_flags_allow() {
        for (key, value) in [
            ("source", json!("oci://registry.example/a:1")),
            ("source", json!("configmap://a/b")),
            ("configFromEnv", json!({"version": "VERSION"})),
            ("probeTargets", json!(["http://web.example/health/db"])),
        ] {
            assert!(apply(key, &value).is_ok(), "{value}");
        }
        let spec = apply("clusters", &json!({"edge": {}})).unwrap();
        assert_eq!(spec.clusters["edge"].kubeconfig, Some("edge.yaml".into()));
    }

    #[test]
    fn a_team_pulls_only_from_below_a_listed_registry() {
        let policy = Policy {
            team_registries: vec!["a.example".into(), "b.example/teams".into()],
            ..Policy::default()
        };
        for (source, is_allowed) in [
            ("oci://a.example/m:1", true),
            ("oci://a.example.org/m:1", false),
            ("oci://a.example:5000/m:1", false),
            ("oci://a.example@b.example/m:1", false),
            ("oci://b.example/teams/m:1", true),
            ("oci://b.example/teams:1", true),
            ("oci://b.example/teams-secret/m:1", false),
            ("oci://b.example/m:1", false),
            ("builtin:rules", true),
        ] {
            let mut spec = serde_json::from_value(json!({"source": source})).unwrap();
            assert_eq!(
                policy.apply_to_team(&mut spec).is_ok(),
                is_allowed,
                "{source}"
            );
        }
    }

    #[test]
    fn a_spec_that_asks_for_more_is_told_the_flag() {
        for (key, value, cause) in [
            ("source", json!("./a.wasm"), "never a path"),
            ("source", json!("file:///a.wasm"), "never a path"),
            ("configFromEnv", json!({"a": "OTHER"}), "--allow-env=OTHER"),
            (
                "probeTargets",
                json!(["http://web.example/"]),
                "--allow-probe=",
            ),
            ("clusters", json!({"far": {}}), "--allow-cluster=far="),
            (
                "clusters",
                json!({"edge": {"kubeconfig": "a"}}),
                "no kubeconfig",
            ),
            (
                "clusters",
                json!({"edge": {"context": "a"}}),
                "no kubeconfig",
            ),
            (
                "clusters",
                json!({"edge": {"files": ["a"]}}),
                "no kubeconfig",
            ),
        ] {
            let refusal = apply(key, &value).err().expect(cause).to_string();
            assert!(refusal.contains(cause), "{refusal}");
        }
    }
}
