//! The objects that install the host and its modules in a cluster, and the Helm chart.

mod alerts;
pub mod chart;
mod deployment;
mod escalation;
mod host_rbac;
mod kinds;
mod module_rbac;
mod object;
mod roles;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::{Result, ensure};
use serde_json::{Map, Value};
use trimtab_engine::Module;
use trimtab_loader::{Loaded, ModuleSet, Source};
use trimtab_model::schema::Catalog;
use trimtab_runtime::Policy;

use self::deployment::{Additions, COSIGN_KEY, REGISTRY_CA};
use self::host_rbac::Reach;
use self::object::{NAME, early, kept, new_object, verbatim};

/// How the host is to be installed.
pub struct Installation {
    /// The namespace to install it in.
    pub host_namespace: String,
    /// The host's image.
    pub image: String,
    /// How many replicas to run.
    pub replicas: u8,
    /// How many shards they share.
    pub shards: u8,
    /// The one namespace that all modules are kept to.
    pub namespace: Option<String>,
    /// What ReconcileModules may ask for, beside what the modules at hand need.
    pub policy: Policy,
    /// Earlier versions of the modules. The roles keep their rights, so that the host can clean up after them.
    pub previous: Vec<Loaded>,
    /// A public key as PEM, with which the host loads only signed and bundled modules.
    pub cosign_key: Option<String>,
    /// Certificates as PEM, which the host trusts for registries.
    pub registry_ca: Option<String>,
    /// Registries that the host speaks plain HTTP to.
    pub plain_http: Vec<String>,
    /// With this the host is a StatefulSet, and its history outlasts a Pod.
    pub history_volume: Option<HistoryVolume>,
    /// Whether the cluster assigns each Pod its user and its groups, and refuses any others.
    pub openshift: bool,
    /// Whether to add alert rules for the Prometheus operator.
    pub alerts: bool,
}

/// The PersistentVolumeClaim of each replica.
pub struct HistoryVolume {
    /// A quantity.
    pub size: String,
    /// None is the cluster's default.
    pub storage_class: Option<String>,
}

/// Some of an installation's objects, which one party owns. They are applied in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    /// The host's namespace.
    Namespace,
    /// What all hosts of a cluster share: Trimtab's CRDs, those of the modules, and the ClusterRoles for people.
    Crds,
    /// Each module's roles.
    Roles,
    /// The host, with the rights that it needs for itself.
    Host,
    /// The modules' own resources, with their grants.
    Modules,
}

impl Installation {
    /// The parts that are this installation's alone, so that to delete them removes nothing else.
    pub fn own_parts(&self, modules: &[Loaded]) -> BTreeSet<Part> {
        let mut parts = BTreeSet::from([Part::Roles]);
        if !modules.is_empty() && modules.iter().all(|own| own.team().is_some()) {
            return parts;
        }
        parts.insert(Part::Host);
        let shares_cluster = self.policy.module_selector.is_some();
        if !shares_cluster {
            parts.insert(Part::Crds);
        }
        let home = &self.host_namespace;
        let is_named_for_it = home == NAME || home.starts_with(&format!("{NAME}-"));
        let holds_objects = self.namespace.as_ref() == Some(home);
        if is_named_for_it || !(shares_cluster || holds_objects) {
            parts.insert(Part::Namespace);
        }
        parts
    }

    /// The objects of `parts`, in order, with the least RBAC and policy that `modules` need.
    ///
    /// `catalog` tells the plurals and scopes of custom kinds. Those that it lacks are guessed, with
    /// a warning.
    pub fn objects(
        &self,
        modules: &[Loaded],
        catalog: Catalog,
        parts: &BTreeSet<Part>,
    ) -> Result<Vec<Value>> {
        ensure!(
            self.host_namespace != "explain",
            "a host in the namespace explain would take the ClusterRole trimtab-explain; choose another"
        );
        let set = ModuleSet::new(modules, self.namespace.as_deref())?;
        let previous = ModuleSet::new(&self.previous, self.namespace.as_deref())?;
        for old in &previous.modules {
            let name = &old.name;
            ensure!(
                set.named(name).is_some(),
                "--previous has {name}, and -m has no module of that name"
            );
        }
        let mut carried = Catalog::default();
        for (_, crd) in set.crds() {
            carried.add_crd("", crd);
        }
        carried.extend(&catalog);
        let mut catalog = carried;
        // A module that is kept to a namespace no longer shows which of its kinds have none.
        kinds::guess_unknown(
            &mut catalog,
            &ModuleSet::new(&[modules, &self.previous].concat(), None)?,
        );

        let mut described = Vec::new();
        for loaded in modules {
            let module = set.named(&loaded.name).expect("the set is of these");
            if let Some(team) = loaded.team() {
                team.check_manifest(&module.manifest, &catalog)?;
            }
            described.push((loaded, module));
        }

        let mut objects = Vec::new();
        for part in parts {
            match part {
                Part::Namespace => {
                    let namespace = new_object("v1", "Namespace", None, &self.host_namespace);
                    objects.push(early(kept(namespace)));
                }
                Part::Crds => {
                    objects.extend(shared_objects());
                    let crds = set.crds().into_iter();
                    objects.extend(crds.map(|(_, crd)| early(kept(verbatim(crd.clone())))));
                }
                Part::Roles => {
                    for (loaded, module) in &described {
                        let roles =
                            self.roles_of(loaded, module, previous.named(&loaded.name), &catalog);
                        objects.extend(roles.into_iter().map(early));
                    }
                }
                Part::Host => objects.extend(self.host(modules, &set).into_iter().map(early)),
                Part::Modules => {
                    for (loaded, module) in &described {
                        objects.push(resource_of(loaded, module)?);
                    }
                }
            }
        }

        if !parts.contains(&Part::Modules) {
            set.warn_of_missing_grants(modules);
        }
        let mut flags = flags_for(modules, &set);
        let clusters = set.clusters.keys().map(|name| format!("{name}=KUBECONFIG"));
        flags.extend(flags_with("allow-cluster", clusters));
        if !parts.contains(&Part::Host) && !flags.is_empty() {
            let flags = Vec::from_iter(flags).join(" ");
            tracing::warn!("the host must have the flags {flags}");
        }
        Ok(objects)
    }

    fn host(&self, modules: &[Loaded], set: &ModuleSet) -> Vec<Value> {
        let home = &self.host_namespace;
        let namespace = self.namespace.as_deref().unwrap_or_default();
        let reach = Reach::of(self.policy.module_selector.as_ref());
        let mut objects = vec![deployment::service_account(home)];
        objects.extend(host_rbac::of_host(home, namespace, reach));
        objects.push(deployment::service(home));
        objects.push(deployment::disruption_budget(home));

        let mut additions = Additions::room_for(component_sizes(modules));
        if let Some(volume) = &self.history_volume {
            additions.add(Additions::history(volume, !self.openshift));
        }
        additions.add(Additions::webhook());
        let mut annotations = Map::new();
        for (file, pem) in [
            (COSIGN_KEY, &self.cosign_key),
            (REGISTRY_CA, &self.registry_ca),
        ] {
            if let Some(pem) = pem {
                objects.push(file.config_map(home, pem));
                additions.add(file.additions());
                annotations.extend([file.annotation(pem)]);
            }
        }
        let mut clusters: BTreeSet<_> = set.clusters.keys().collect();
        clusters.extend(self.policy.allow_cluster.iter().map(|(name, _)| name));
        for (index, name) in clusters.into_iter().enumerate() {
            additions.add(Additions::kubeconfig(index, name));
        }
        additions.add(Additions::flags(&self.flags() | &flags_for(modules, set)));

        let mut workload = deployment::workload(home, &additions);
        workload["spec"]["replicas"] = self.replicas.into();
        let template = &mut workload["spec"]["template"];
        template["spec"]["containers"][0]["image"] = self.image.clone().into();
        if !annotations.is_empty() {
            template["metadata"]["annotations"] = annotations.into();
        }
        objects.push(workload);
        if self.alerts {
            objects.extend(alerts::objects(home));
        }
        objects
    }

    /// The flags of `trimtab run` that need no volume.
    fn flags(&self) -> BTreeSet<String> {
        let policy = &self.policy;
        let mut flags = BTreeSet::new();
        flags.extend(flags_with("shards", [self.shards]));
        flags.extend(flags_with("namespace", &self.namespace));
        flags.extend(flags_with("module-selector", &policy.module_selector));
        flags.extend(flags_with("allow-env", &policy.allow_env));
        flags.extend(flags_with("allow-probe", &policy.allow_probe));
        flags.extend(flags_with("team-registry", &policy.team_registries));
        flags.extend(flags_with("team-limit", &policy.team_limits.0));
        flags.extend(flags_with("plain-http", &self.plain_http));
        flags
    }
}

fn flags_with(name: &str, values: impl IntoIterator<Item: std::fmt::Display>) -> Vec<String> {
    let flag = |value| format!("--{name}={value}");
    values.into_iter().map(flag).collect()
}

/// The flags without which the host would refuse these modules, but for those that need a kubeconfig.
fn flags_for(modules: &[Loaded], set: &ModuleSet) -> BTreeSet<String> {
    let mut flags = BTreeSet::new();
    for module in modules {
        let variables = module.spec().config_from_env.values();
        flags.extend(flags_with("allow-env", variables));
    }
    for module in &set.modules {
        flags.extend(flags_with("allow-probe", module.probe_targets.0.iter()));
    }
    flags
}

/// Trimtab's CRDs, and the ClusterRoles for people.
fn shared_objects() -> Vec<Value> {
    let definitions = trimtab_api::crd::definitions().into_iter();
    let objects = definitions.chain(host_rbac::for_people());
    objects.map(|object| early(kept(object))).collect()
}

fn resource_of(loaded: &Loaded, module: &Arc<Module>) -> Result<Value> {
    let source = &loaded.spec().source;
    ensure!(
        !matches!(Source::parse(source), Source::Path(_)),
        "{}: a cluster cannot read the file {source}; make its source configmap://NAME/KEY or oci://HOST/NAME:TAG",
        loaded.name
    );
    Ok(verbatim(loaded.to_resource(module)))
}

/// The size of each component, once, since the modules that run one component share it.
fn component_sizes(modules: &[Loaded]) -> Vec<usize> {
    let mut sizes = BTreeMap::new();
    for module in modules {
        sizes.insert(&module.digest, module.bytes.len());
    }
    sizes.into_values().collect()
}

#[cfg(test)]
mod tests;
