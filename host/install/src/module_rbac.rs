//! The least RBAC under which one module can run. Its roles are its own, so that they add up with any other's.

use std::sync::Arc;

use serde_json::Value;
use trimtab_engine::{Module, split_module_name, watches_for};
use trimtab_loader::{ConfigMapKey, Loaded, Source, Team};
use trimtab_model::schema::{Catalog, Origin};
use trimtab_runtime::possible_reports;
use trimtab_runtime::rights::{self, ALL, Rights, of};

use crate::object::NAME;
use crate::{Installation, escalation, roles};

impl Installation {
    /// The roles of `module`, which `loaded` describes, with their bindings.
    pub(crate) fn roles_of(
        &self,
        loaded: &Loaded,
        module: &Arc<Module>,
        previous: Option<&Arc<Module>>,
        catalog: &Catalog,
    ) -> Vec<Value> {
        let mut own = Rights::new();
        for version in [module].into_iter().chain(previous) {
            own.extend(rights::to_read(version, catalog));
            own.extend(rights::to_write(version, catalog));
        }
        if !module.is_shadow() {
            own.extend(for_events(module, catalog));
            own.extend(escalation::to_bind(module, catalog));
            escalation::warn(module, &own, catalog);
        }
        match loaded.team() {
            Some(team) => self.roles_of_team(team, loaded, own),
            None => self.roles_of_cluster(loaded, module, own, catalog),
        }
    }

    /// It has nothing that the `admin` of a namespace lacks, or the team could not apply it.
    fn roles_of_team(&self, team: &Team, loaded: &Loaded, mut own: Rights) -> Vec<Value> {
        let (_, name) = split_module_name(&loaded.name);
        let name = format!("{NAME}-team:{name}");
        own.extend(self.to_fetch(loaded, &team.namespace));
        let mut objects = roles::bound(&name, &own, (&team.namespace, &team.service_account));

        let of_host = &rights::to_act_as(team) | &rights::to_report_on(&loaded.name);
        let host = (self.host_namespace.as_str(), NAME);
        objects.extend(roles::bound(&format!("{name}:host"), &of_host, host));
        objects
    }

    fn roles_of_cluster(
        &self,
        loaded: &Loaded,
        module: &Arc<Module>,
        mut own: Rights,
        catalog: &Catalog,
    ) -> Vec<Value> {
        let home = self.host_namespace.as_str();
        own.extend(self.to_fetch(loaded, home));
        own.extend(rights::to_report_on(&module.name));
        own.extend(for_definitions(module, catalog));
        own.extend(rights::to_admit(module, home));
        // An earlier spec of the policy may have had admission.
        if module.manifest.is_policy() {
            own.extend(rights::on_admission_objects(&["get", "delete"], module));
        }
        if !module.is_shadow() {
            own.extend(for_writers(module, catalog));
        }
        let name = format!("{NAME}:{home}:{}", module.name);
        roles::bound(&name, &own, (home, NAME))
    }

    /// For its pull secret and its ConfigMap, which are in `namespace`.
    fn to_fetch(&self, loaded: &Loaded, namespace: &str) -> Rights {
        let get = |plural, name| of(&["get"], ("", plural), namespace, name);
        let spec = loaded.spec();
        let mut own = Rights::new();
        if let Some(secret) = &spec.pull_secret {
            own.extend(get("secrets", secret));
        }
        if let Source::ConfigMap(place) = Source::parse(&spec.source)
            && let Ok(place) = ConfigMapKey::parse(place)
        {
            own.extend(get("configmaps", place.name));
        }
        // A component that is a file here will be in a ConfigMap, whose name is not known yet.
        if loaded.file().is_some() && self.cosign_key.is_none() {
            own.extend(get("configmaps", ALL));
        }
        own
    }
}

fn for_events(module: &Module, catalog: &Catalog) -> Rights {
    let verbs: &[&str] = if module.manifest.reports_violations {
        &["create", "patch", "get"]
    } else {
        &["create", "patch"]
    };
    let mut own = Rights::new();
    for owners in &module.manifest.reconciles {
        let is_namespaced = catalog.get(&owners.scope.kind).namespaced;
        for namespace in rights::namespaces(owners, catalog) {
            // Events about cluster-scoped objects live in `default`.
            let namespace = if is_namespaced { namespace } else { "default" };
            own.extend(of(verbs, ("", "events"), namespace, ALL));
        }
    }
    own
}

/// For the host to notice a changed schema.
fn for_definitions(module: &Arc<Module>, catalog: &Catalog) -> Rights {
    let definitions = ("apiextensions.k8s.io", "customresourcedefinitions");
    let mut own = Rights::new();
    for watch in watches_for(std::slice::from_ref(module), catalog) {
        let info = catalog.get(&watch.kind);
        if watch.kind.cluster.is_empty() && info.origin != Origin::Builtin {
            let name = format!("{}.{}", info.plural, watch.kind.group());
            own.extend(of(&["list", "watch"], definitions, ALL, &name));
        }
    }
    own
}

/// What a module that writes is better off with.
fn for_writers(module: &Module, catalog: &Catalog) -> Rights {
    // A write that a webhook undoes is held back, until the webhooks change.
    let webhooks = (
        "admissionregistration.k8s.io",
        "mutatingwebhookconfigurations",
    );
    let mut own = of(&["list", "watch"], webhooks, ALL, ALL);

    // Some clusters, such as OpenShift, demand this of whoever sets `blockOwnerDeletion`.
    if module.manifest.children.is_some() {
        for owners in &module.manifest.reconciles {
            own.extend(rights::on(&["update"], owners, "/finalizers", catalog));
        }
    }
    if module.manifest.reports_violations {
        for key in possible_reports(module, catalog) {
            let plural = format!("{}s", key.kind.name.to_lowercase());
            let verbs = ["list", "create", "patch", "delete"];
            own.extend(of(
                &verbs,
                (key.kind.group(), &plural),
                &key.namespace,
                &key.name,
            ));
        }
    }
    own
}
