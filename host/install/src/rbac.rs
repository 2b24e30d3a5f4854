//! The least RBAC under which the host can run some modules.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::{Value, json};
use trimtab_api::GROUP;
use trimtab_engine::{Access, Children, Module, Permission, watches_for};
use trimtab_model::Kind;
use trimtab_model::schema::{Catalog, Origin};
use trimtab_runtime::possible_reports;

use crate::escalation;
use crate::object::{NAME, new_object};

pub const RBAC_GROUP: &str = "rbac.authorization.k8s.io";
const RBAC_VERSION: &str = "rbac.authorization.k8s.io/v1";
/// As a namespace, the whole cluster. As a name, every object.
const ALL: &str = "";

/// What one rule is about.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Resource {
    group: String,
    plural: String,
    name: String,
}

impl Resource {
    fn all(group: &str, plural: &str) -> Self {
        Self {
            group: group.into(),
            plural: plural.into(),
            name: ALL.into(),
        }
    }

    fn named(&self, name: &str) -> Self {
        Self {
            name: name.into(),
            ..self.clone()
        }
    }

    fn status(&self) -> Self {
        Self {
            plural: format!("{}/status", self.plural),
            ..self.clone()
        }
    }
}

/// The verbs that one Role or ClusterRole allows.
type Role = BTreeMap<Resource, BTreeSet<&'static str>>;

/// The host's roles, by namespace.
#[derive(Default)]
pub struct Rules(BTreeMap<String, Role>);

impl Rules {
    /// What the host needs for itself.
    pub fn of_host(host_namespace: &str) -> Self {
        let modules = Resource::all(GROUP, "reconcilemodules");
        let explanations = Resource::all(GROUP, "explanations");
        let leases = Resource::all("coordination.k8s.io", "leases");

        let mut rules = Self::default();
        rules.allow(ALL, modules.status(), &["patch"]);
        rules.allow(ALL, modules, &["list", "watch", "patch"]);
        rules.allow(ALL, explanations.status(), &["patch"]);
        rules.allow(ALL, explanations, &["list", "watch", "delete"]);
        rules.allow(
            host_namespace,
            leases,
            &["list", "create", "patch", "delete"],
        );
        rules
    }

    fn allow(&mut self, namespace: &str, resource: Resource, verbs: &[&'static str]) {
        let role = self.0.entry(namespace.into()).or_default();
        role.entry(resource).or_default().extend(verbs);
    }

    /// Allows reading an object of the core group. An empty name stands for any.
    pub fn allow_get(&mut self, namespace: &str, plural: &str, name: &str) {
        self.allow(namespace, Resource::all("", plural).named(name), &["get"]);
    }

    /// Allows what `modules` need in the host's own cluster.
    pub fn allow_modules(&mut self, modules: &[Arc<Module>], catalog: &Catalog) {
        // Modules that run together share wider watches, and any of them may also run alone.
        self.allow_watches(modules, catalog);
        for module in modules {
            self.allow_watches(std::slice::from_ref(module), catalog);
            if module.is_shadow() {
                continue;
            }
            // A write that a webhook undoes is held back, until the webhooks change.
            let webhooks = Resource::all(
                "admissionregistration.k8s.io",
                "mutatingwebhookconfigurations",
            );
            self.allow(ALL, webhooks, &["list", "watch"]);
            for access in &module.manifest.reconciles {
                self.allow_writes(module, access, catalog);
                if let Some(children) = &module.manifest.children {
                    self.allow_owning(access, children, catalog);
                }
                self.allow_events(access, catalog, &["create", "patch"]);
                if module.manifest.reports_violations {
                    self.allow_events(access, catalog, &["get"]);
                }
            }
            if module.manifest.reports_violations {
                self.allow_policy_reports(module, catalog);
            }
            for access in &module.manifest.access {
                self.allow_writes(module, access, catalog);
            }
        }

        for module in modules.iter().filter(|module| !module.is_shadow()) {
            let config = module.config.parse().unwrap_or_default();
            self.allow_binding(module, &config, catalog);
            self.warn_of_escalation(module, &config, catalog);
        }
    }

    /// Allows each module's own objects of admission, by name, and the webhook's certificates.
    pub fn allow_admission(&mut self, modules: &[Arc<Module>], host_namespace: &str) {
        let named = |kind: &str, name: &str| {
            let kind = Kind::new("admissionregistration.k8s.io/v1", kind);
            Resource::all(kind.group(), &Catalog::default().get(&kind).plural).named(name)
        };
        for module in modules {
            let name = trimtab_admission::name_for(module.stable_name());
            let verbs: &[&str] = match module.admission {
                Some(_) => &["get", "create", "patch", "delete"],
                // An earlier spec of the policy may have had admission.
                None if module.manifest.is_policy() => &["get", "delete"],
                None => continue,
            };
            for kind in trimtab_admission::KINDS {
                self.allow(ALL, named(kind, &name), verbs);
            }
        }
        if modules.iter().any(|own| own.admission.is_some()) {
            let probe = named(
                "ValidatingWebhookConfiguration",
                &trimtab_admission::probe_name(host_namespace),
            );
            self.allow(ALL, probe, &["create", "patch", "delete"]);
            let certificates = Resource::all("", "secrets").named(trimtab_admission::SERVICE);
            self.allow(
                host_namespace,
                certificates,
                &["get", "list", "watch", "create", "patch"],
            );
        }
    }

    /// Allows binding exactly the roles that the module's config names.
    fn allow_binding(&mut self, module: &Module, config: &Value, catalog: &Catalog) {
        for access in escalation::writers(module, ["RoleBinding", "ClusterRoleBinding"]) {
            let kind = &access.scope.kind.name;
            let bindings = escalation::objects_in(config, kind);
            let roles: Vec<_> = bindings
                .iter()
                .filter_map(|own| escalation::bound_role(own))
                .collect();
            if roles.is_empty() || roles.len() < bindings.len() {
                tracing::warn!(
                    "{} writes a {kind} whose role its config does not spell out; \
                     give the host `bind` on that role, or all the rights in it",
                    module.name
                );
            }

            for role in roles {
                let resource = Resource::all(RBAC_GROUP, role.plural).named(&role.name);
                let mut namespaces = namespaces(access, catalog);
                if let Some(named) = &role.namespace
                    && &**kind == "RoleBinding"
                    && !namespaces.is_empty()
                {
                    namespaces = vec![named];
                }
                for namespace in namespaces {
                    self.allow(namespace, resource.clone(), &["bind"]);
                }
            }
        }
    }

    /// `escalate` amounts to every right, so it is never printed.
    fn warn_of_escalation(&self, module: &Module, config: &Value, catalog: &Catalog) {
        for access in escalation::writers(module, ["Role", "ClusterRole"]) {
            let kind = &access.scope.kind.name;
            let roles = escalation::objects_in(config, kind);
            let is_held = |role: &&Value| {
                let mut places = namespaces(access, catalog).into_iter();
                role["aggregationRule"].is_null()
                    && places.all(|namespace| self.holds_rules(namespace, &role["rules"]))
            };
            if roles.is_empty() || !roles.iter().all(is_held) {
                tracing::warn!(
                    "{} writes a {kind} that may grant more than the host has; the server refuses that \
                     unless you give the host those rights, or `escalate` on the {kind}",
                    module.name
                );
            }
        }
    }

    /// Whether the host has, in `namespace`, every right that a role's `rules` grant.
    fn holds_rules(&self, namespace: &str, rules: &Value) -> bool {
        let holds_rule = |rule: &Value| {
            let list = |field: &str| rule[field].as_array().cloned().unwrap_or_default();
            let mut resources = Vec::new();
            for group in list("apiGroups") {
                for plural in list("resources") {
                    resources.push(Resource::all(group.as_str()?, plural.as_str()?));
                }
            }
            let verbs = rule["verbs"].as_array()?;
            let is_held = |resource| {
                verbs
                    .iter()
                    .all(|verb| self.holds(namespace, resource, verb))
            };
            Some(!resources.is_empty() && resources.iter().all(is_held))
        };
        match rules {
            Value::Array(rules) => rules.iter().all(|rule| holds_rule(rule) == Some(true)),
            other => other.is_null(),
        }
    }

    fn holds(&self, namespace: &str, resource: &Resource, verb: &Value) -> bool {
        let roles = [ALL, namespace]
            .into_iter()
            .filter_map(|place| self.0.get(place));
        let mut verbs = roles.filter_map(|role| role.get(resource)).flatten();
        verbs.any(|own| verb == own)
    }

    fn allow_watches(&mut self, modules: &[Arc<Module>], catalog: &Catalog) {
        for watch in watches_for(modules, catalog) {
            if !watch.kind.cluster.is_empty() {
                continue;
            }
            let info = catalog.get(&watch.kind);
            let group = watch.kind.group();
            let objects = Resource::all(group, &info.plural).named(&watch.name);
            self.allow(&watch.namespace, objects, &["get", "list", "watch"]);

            if info.origin != Origin::Builtin {
                let definitions =
                    Resource::all("apiextensions.k8s.io", "customresourcedefinitions");
                let own = definitions.named(&format!("{}.{group}", info.plural));
                self.allow(ALL, own, &["list", "watch"]);
            }
        }
    }

    fn allow_writes(&mut self, module: &Module, access: &Access, catalog: &Catalog) {
        let kind = &access.scope.kind;
        let info = catalog.get(kind);
        let resource = Resource::all(kind.group(), &info.plural);
        // RBAC cannot tell a child from another object of its kind.
        let mut children = module.manifest.children.iter();
        let writes = if info.namespaced || children.any(|own| own.kinds.contains(kind)) {
            access.writes.clone()
        } else {
            module.cluster_scoped_writes(access)
        };
        for namespace in namespaces(access, catalog) {
            for name in each_or_all(access.scope.possible_names().as_ref()) {
                for permission in &writes {
                    self.allow_write(namespace, resource.named(name), permission);
                }
            }
        }
    }

    /// Allows what the host itself does to the `owners` of children.
    fn allow_owning(&mut self, owners: &Access, children: &Children, catalog: &Catalog) {
        let kind = &owners.scope.kind;
        let plural = &catalog.get(kind).plural;
        for namespace in namespaces(owners, catalog) {
            for name in each_or_all(owners.scope.possible_names().as_ref()) {
                // Some clusters, such as OpenShift, demand this of whoever sets `blockOwnerDeletion`.
                let finalizers = Resource::all(kind.group(), &format!("{plural}/finalizers"));
                self.allow(namespace, finalizers.named(name), &["update"]);
                if children.adopts || children.has_jobs() {
                    let owner = Resource::all(kind.group(), plural).named(name);
                    self.allow(namespace, owner, &["patch"]);
                }
            }
        }
    }

    fn allow_write(&mut self, namespace: &str, resource: Resource, permission: &Permission) {
        match permission {
            // RBAC does not know the name of an object that is being created, unless by apply.
            Permission::Create => self.allow(namespace, resource.named(ALL), &["create"]),
            Permission::Apply => self.allow(namespace, resource, &["create", "patch"]),
            Permission::Patch => self.allow(namespace, resource, &["patch"]),
            Permission::Delete => self.allow(namespace, resource, &["delete"]),
            Permission::Status => self.allow(namespace, resource.status(), &["patch"]),
        }
    }

    fn allow_events(&mut self, access: &Access, catalog: &Catalog, verbs: &[&'static str]) {
        let is_namespaced = catalog.get(&access.scope.kind).namespaced;
        for namespace in namespaces(access, catalog) {
            // Events about cluster-scoped objects live in `default`.
            let namespace = if is_namespaced { namespace } else { "default" };
            self.allow(namespace, Resource::all("", "events"), verbs);
        }
    }

    /// Allows the module's own reports, by name.
    fn allow_policy_reports(&mut self, module: &Module, catalog: &Catalog) {
        for key in possible_reports(module, catalog) {
            let plural = format!("{}s", key.kind.name.to_lowercase());
            let report = Resource::all(key.kind.group(), &plural).named(&key.name);
            let verbs = ["list", "create", "patch", "delete"];
            self.allow(&key.namespace, report, &verbs);
        }
    }

    /// The roles, and their bindings to the host's service account.
    pub fn objects(&self, host_namespace: &str) -> Vec<Value> {
        // Hosts in different namespaces must not share a ClusterRole.
        let name = if host_namespace == NAME {
            NAME.into()
        } else {
            format!("{NAME}-{host_namespace}")
        };
        let subject = json!({"kind": "ServiceAccount", "name": NAME, "namespace": host_namespace});

        let mut objects = Vec::new();
        for (namespace, rules) in &self.0 {
            let namespace = Some(namespace.as_str()).filter(|namespace| *namespace != ALL);
            let kind = if namespace.is_some() {
                "Role"
            } else {
                "ClusterRole"
            };

            let mut role = new_object(RBAC_VERSION, kind, namespace, &name);
            role["rules"] = policy_rules(rules);
            objects.push(role);

            let mut binding = new_object(RBAC_VERSION, &format!("{kind}Binding"), namespace, &name);
            binding["roleRef"] = json!({"apiGroup": RBAC_GROUP, "kind": kind, "name": name});
            binding["subjects"] = json!([subject]);
            objects.push(binding);
        }
        objects
    }
}

/// The namespaces of the host's own cluster that `access` reaches.
fn namespaces<'a>(access: &'a Access, catalog: &Catalog) -> Vec<&'a str> {
    let scope = &access.scope;
    if !scope.kind.cluster.is_empty() {
        Vec::new()
    } else if catalog.get(&scope.kind).namespaced {
        each_or_all(scope.namespaces.as_ref())
    } else {
        vec![ALL]
    }
}

fn each_or_all(names: Option<&BTreeSet<Arc<str>>>) -> Vec<&str> {
    match names {
        Some(names) => names.iter().map(|name| &**name).collect(),
        None => vec![ALL],
    }
}

fn policy_rules(role: &Role) -> Value {
    let mut rules = Vec::new();
    for (resource, verbs) in role {
        let mut rule = json!({
            "apiGroups": [resource.group],
            "resources": [resource.plural],
            "verbs": verbs,
        });
        if resource.name != ALL {
            rule["resourceNames"] = json!([resource.name]);
        }
        rules.push(rule);
    }
    rules.into()
}

/// The role for people who may ask the host about its decisions. Nobody is bound to it.
pub fn explain_role() -> Value {
    let mut role = new_object(
        RBAC_VERSION,
        "ClusterRole",
        None,
        &format!("{NAME}-explain"),
    );
    role["rules"] = json!([{
        "apiGroups": [GROUP],
        "resources": ["explanations"],
        "verbs": ["create", "get", "delete"],
    }]);
    role
}
