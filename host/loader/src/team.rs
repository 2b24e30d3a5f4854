//! Keeps a NamespacedReconcileModule to its namespace, in a cluster and on files alike.

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use trimtab_api::{NamespacedReconcileModule, Spec};
use trimtab_engine::{Limits, Manifest, module_name};
use trimtab_model::names;
use trimtab_model::schema::Catalog;

const ACCOUNT_KEY: &str = "serviceAccountName";

/// What one decision of a team's module may use, unless its spec says otherwise.
pub const TEAM_LIMITS: Limits = Limits {
    fuel: 2_000_000_000,
    memory: 128 << 20,
    reads: 2000,
    actions: 1000,
    plan_bytes: 4 << 20,
    log_bytes: 16 << 10,
};

/// What a NamespacedReconcileModule has beside the spec of a ReconcileModule.
#[derive(Clone)]
pub struct Team {
    /// Its namespace. A file may leave that out, until the module is loaded.
    pub namespace: String,
    /// The ServiceAccount in that namespace that it acts as.
    pub service_account: String,
}

/// A team's module asks for what lies outside its namespace.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct OutsideNamespace(String);

impl Team {
    /// None unless `resource` is a NamespacedReconcileModule.
    pub fn of(resource: &Value) -> Result<Option<Self>> {
        if resource["kind"] != NamespacedReconcileModule::KIND {
            return Ok(None);
        }
        let namespace = resource["metadata"]["namespace"].as_str();
        let namespace = namespace.unwrap_or_default();
        ensure!(
            namespace.is_empty() || names::is_dns_label(namespace),
            "metadata.namespace: `{namespace}` is not a valid namespace"
        );
        let account = resource["spec"][ACCOUNT_KEY].as_str();
        let account = account.context("`spec.serviceAccountName` is missing")?;
        ensure!(
            names::is_subdomain(account),
            "spec.serviceAccountName: `{account}` must be the plain name of a ServiceAccount in the module's own namespace"
        );
        Ok(Some(Self {
            namespace: namespace.into(),
            service_account: account.into(),
        }))
    }

    /// Leaves of `spec` what a ReconcileModule has too.
    pub(crate) fn strip(spec: &mut Value) {
        if let Some(fields) = spec.as_object_mut() {
            fields.remove(ACCOUNT_KEY);
        }
    }

    /// Refuses the settings that a team cannot have.
    pub fn check_spec(&self, spec: &Spec) -> Result<()> {
        for (key, is_set) in [
            ("admission", spec.admission.is_some()),
            ("configFromEnv", !spec.config_from_env.is_empty()),
            ("probeTargets", !spec.probe_targets.is_empty()),
            ("clusters", !spec.clusters.is_empty()),
        ] {
            if is_set {
                bail!(self.refuse(&format!("it cannot have spec.{key}")));
            }
        }
        if let Some(other) = spec.namespaces.iter().find(|own| **own != self.namespace) {
            bail!(self.refuse(&format!("spec.namespaces cannot name {other}")));
        }
        if let Some(other) = &spec.replaces
            && !names::is_subdomain(other)
        {
            bail!(self.refuse(&format!("spec.replaces cannot name {other}")));
        }
        Ok(())
    }

    /// Makes `spec` that of a ReconcileModule which is kept to the namespace.
    pub(crate) fn confine(&self, spec: &mut Spec) -> Result<()> {
        self.check_spec(spec)?;
        spec.namespaces = vec![self.namespace.clone()];
        if let Some(stable) = &mut spec.replaces {
            *stable = module_name(&self.namespace, stable);
        }
        Ok(())
    }

    /// Refuses a manifest that names another namespace, or a kind that `catalog` knows to have none.
    /// To narrow it in silence would leave a module that runs, and does not do its work.
    pub fn check_manifest(&self, manifest: &Manifest, catalog: &Catalog) -> Result<()> {
        for scope in manifest.scopes() {
            let kind = &scope.kind;
            if !kind.cluster.is_empty() {
                bail!(self.refuse(&format!("it cannot use {kind}")));
            }
            if !catalog.get(kind).namespaced {
                bail!(self.refuse(&format!("it cannot use {kind}, which is cluster-scoped")));
            }
            let mut named = scope.namespaces.iter().flatten();
            if let Some(other) = named.find(|own| ***own != self.namespace) {
                bail!(self.refuse(&format!("it cannot use {kind} in the namespace {other}")));
            }
        }
        Ok(())
    }

    fn refuse(&self, what: &str) -> OutsideNamespace {
        let namespace = &self.namespace;
        OutsideNamespace(format!(
            "the module is kept to the namespace {namespace}, so {what}"
        ))
    }
}
