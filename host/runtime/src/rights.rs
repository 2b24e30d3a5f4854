//! The rights that a module needs. `trimtab manifests` prints them, and the host asks the server for them.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt};
use trimtab_api::{GROUP, ReconcileModule};
use trimtab_engine::{Access, Module, Permission, split_module_name, watches_for};
use trimtab_kube::Clusters;
pub use trimtab_kube::Right;
use trimtab_loader::Team;
use trimtab_model::schema::Catalog;
use trimtab_model::{Kind, Refusal, text};

/// As a namespace, the whole cluster. As a name, every object.
pub const ALL: &str = "";
/// How many rights are asked about at once.
const REVIEWS_AT_ONCE: usize = 4;
const MAX_LIST_BYTES: usize = 900;

/// Some rights.
pub type Rights = BTreeSet<Right>;

/// Each of `verbs` on the objects called `name`.
pub fn of(
    verbs: &[&'static str],
    (group, resource): (&str, &str),
    namespace: &str,
    name: &str,
) -> Rights {
    let right = |verb: &&'static str| Right {
        namespace: namespace.into(),
        group: group.into(),
        resource: resource.into(),
        name: name.into(),
        verb,
    };
    verbs.iter().map(right).collect()
}

/// The namespaces of the host's own cluster that `access` reaches.
pub fn namespaces<'a>(access: &'a Access, catalog: &Catalog) -> Vec<&'a str> {
    let scope = &access.scope;
    if !scope.kind.cluster.is_empty() {
        Vec::new()
    } else if !catalog.get(&scope.kind).namespaced {
        vec![ALL]
    } else if let Some(namespaces) = &scope.namespaces {
        namespaces.iter().map(|name| &**name).collect()
    } else {
        vec![ALL]
    }
}

/// `verbs` on the objects of `access`. `subresource` is empty, or starts with a slash.
pub fn on(verbs: &[&'static str], access: &Access, subresource: &str, catalog: &Catalog) -> Rights {
    let kind = &access.scope.kind;
    let resource = format!("{}{subresource}", catalog.get(kind).plural);
    let names = access.scope.possible_names();
    let names = names.unwrap_or(BTreeSet::from([ALL.into()]));
    let mut rights = Rights::new();
    for namespace in namespaces(access, catalog) {
        for name in &names {
            rights.extend(of(verbs, (kind.group(), &resource), namespace, name));
        }
    }
    rights
}

/// For its watches. Those that it shares with other modules need no more than the modules do one by one.
pub fn to_read(module: &Arc<Module>, catalog: &Catalog) -> Rights {
    let mut rights = Rights::new();
    for watch in watches_for(std::slice::from_ref(module), catalog) {
        if watch.kind.cluster.is_empty() {
            let resource = (watch.kind.group(), &*catalog.get(&watch.kind).plural);
            let verbs = ["get", "list", "watch"];
            rights.extend(of(&verbs, resource, &watch.namespace, &watch.name));
        }
    }
    rights
}

/// For its plans, and for what the host records on the owners of its children.
pub fn to_write(module: &Module, catalog: &Catalog) -> Rights {
    let mut rights = Rights::new();
    if module.is_shadow() {
        return rights;
    }
    let manifest = &module.manifest;
    for access in manifest.reconciles.iter().chain(&manifest.access) {
        let kind = &access.scope.kind;
        // RBAC cannot tell a child from another object of its kind.
        let mut children = manifest.children.iter();
        let writes = if catalog.get(kind).namespaced || children.any(|own| own.kinds.contains(kind))
        {
            access.writes.clone()
        } else {
            module.cluster_scoped_writes(access)
        };
        for permission in writes {
            rights.extend(for_permission(permission, access, catalog));
        }
    }
    if let Some(children) = &manifest.children
        && (children.adopts || children.has_jobs())
    {
        for owners in &manifest.reconciles {
            rights.extend(on(&["patch"], owners, "", catalog));
        }
    }
    rights
}

fn for_permission(permission: Permission, access: &Access, catalog: &Catalog) -> Rights {
    match permission {
        // RBAC does not know the name of an object that is being created, unless by apply.
        Permission::Create => {
            let unnamed = |right| Right {
                name: ALL.into(),
                ..right
            };
            let named = on(&["create"], access, "", catalog);
            named.into_iter().map(unnamed).collect()
        }
        Permission::Apply => on(&["create", "patch"], access, "", catalog),
        Permission::Patch => on(&["patch"], access, "", catalog),
        Permission::Delete => on(&["delete"], access, "", catalog),
        Permission::Status => on(&["patch"], access, "/status", catalog),
    }
}

/// `verbs` on the objects with which the server enforces `module`.
pub fn on_admission_objects(verbs: &[&'static str], module: &Module) -> Rights {
    let name = trimtab_admission::name_for(module.stable_name());
    let mut rights = Rights::new();
    for kind in trimtab_admission::KINDS {
        let kind = Kind::new("admissionregistration.k8s.io/v1", kind);
        let resource = (kind.group(), &*Catalog::default().get(&kind).plural);
        rights.extend(of(verbs, resource, ALL, &name));
    }
    rights
}

/// For its objects of admission, the webhook's probe and the webhook's certificates.
pub fn to_admit(module: &Module, host_namespace: &str) -> Rights {
    if module.admission.is_none() {
        return Rights::new();
    }
    let mut rights = on_admission_objects(&["get", "create", "patch", "delete"], module);
    let webhooks = (
        "admissionregistration.k8s.io",
        "validatingwebhookconfigurations",
    );
    let probe = trimtab_admission::probe_name(host_namespace);
    rights.extend(of(&["create", "patch", "delete"], webhooks, ALL, &probe));

    let verbs = ["get", "list", "watch", "create", "patch"];
    let certificates = trimtab_admission::SERVICE;
    rights.extend(of(&verbs, ("", "secrets"), host_namespace, certificates));
    rights
}

/// For the status and the finalizer of the modules called `name` in `namespace`.
pub fn to_report(kind: &Kind, namespace: &str, name: &str) -> Rights {
    let plural = format!("{}s", kind.name.to_lowercase());
    let mut rights = of(&["patch"], (GROUP, &plural), namespace, name);
    let status = format!("{plural}/status");
    rights.extend(of(&["patch"], (GROUP, &status), namespace, name));
    rights
}

/// [`to_report`], for the one resource that runs as `module`.
pub fn to_report_on(module: &str) -> Rights {
    let (namespace, name) = split_module_name(module);
    to_report(&ReconcileModule::kind_in(namespace), namespace, name)
}

/// For the host to act as a team's ServiceAccount.
pub fn to_act_as(team: &Team) -> Rights {
    let accounts = ("", "serviceaccounts");
    let account = &team.service_account;
    of(&["impersonate"], accounts, &team.namespace, account)
}

/// What a module that runs needs.
pub(crate) struct Needs {
    /// The host has these itself. The others are those of a team's account, if there is one.
    pub of_host: Rights,
    pub reads: Rights,
    pub writes: Rights,
    pub team: Option<Team>,
    /// What to call the host, of which a cluster may have several.
    pub host: String,
}

/// Rights that are missing.
#[derive(Clone, PartialEq)]
pub(crate) struct Lack {
    pub message: String,
    /// Whether the module's watches cannot work.
    pub is_blind: bool,
}

impl Lack {
    fn new(who: &str, missing: &[Right], is_blind: bool) -> Self {
        let list = Vec::from_iter(missing.iter().map(Right::to_string)).join(", ");
        let list = text::shorten(list, MAX_LIST_BYTES);
        Self {
            message: format!(
                "{who} is forbidden to {list}; `trimtab manifests --only roles` prints the module's roles"
            ),
            is_blind,
        }
    }

    /// That the host may not act as the team's account, if it may not.
    pub async fn of_impersonation(
        team: &Team,
        who: &str,
        host: &Clusters,
    ) -> Result<Option<Self>, Refusal> {
        let missing = missing(&to_act_as(team), host).await?;
        Ok((!missing.is_empty()).then(|| Self::new(who, &missing, true)))
    }
}

impl Needs {
    /// Asks about all of them. `clusters` is the module's connection.
    pub async fn review(
        &self,
        host: &Clusters,
        clusters: &Clusters,
    ) -> Result<Option<Lack>, Refusal> {
        let mut who = self.host.clone();
        if let Some(team) = &self.team {
            if let Some(lack) = Lack::of_impersonation(team, &who, host).await? {
                return Ok(Some(lack));
            }
            who = format!("the ServiceAccount {}", team.service_account);
        }
        let mut lacking = missing(&self.reads, clusters).await?;
        let is_blind = lacking.iter().any(|right| right.verb != "get");
        lacking.extend(missing(&self.writes, clusters).await?);
        if !lacking.is_empty() {
            return Ok(Some(Lack::new(&who, &lacking, is_blind)));
        }
        let lacking = missing(&self.of_host, host).await?;
        Ok((!lacking.is_empty()).then(|| Lack::new(&self.host, &lacking, false)))
    }

    /// Whether the server confirms each write. The loss of a read shows in the watches.
    pub async fn has_writes(&self, clusters: &Clusters) -> bool {
        let missing = missing(&self.writes, clusters).await;
        missing.is_ok_and(|missing| missing.is_empty())
    }
}

async fn missing(rights: &Rights, clusters: &Clusters) -> Result<Vec<Right>, Refusal> {
    let ask = |right: Right| async move {
        let is_allowed = clusters.may(&right).await?;
        Ok::<_, Refusal>((!is_allowed).then_some(right))
    };
    let answers = futures::stream::iter(rights.clone()).map(ask);
    let answers: Vec<_> = answers.buffered(REVIEWS_AT_ONCE).try_collect().await?;
    Ok(answers.into_iter().flatten().collect())
}
