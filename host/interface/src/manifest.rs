//! What a module declares: what it is, and all that it touches under one config.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;
use trimtab_conventions::marks::MUTATIONS;
use trimtab_engine::{self as engine, Permission, Scope};
use trimtab_model::{Kind, Parts, names};

use crate::error::Invalid;
use crate::options::Options;
use crate::policy::Policy;
use crate::reference::{KindRef, kinds, selector};

/// What a module says that it is.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Info {
    /// The name that it runs under, unless a ReconcileModule gives it another.
    pub name: String,
    /// Any text. The host only shows it.
    #[serde(default)]
    pub version: String,
    /// One line on what it does.
    #[serde(default)]
    pub description: String,
    /// The JSON Schema of its config.
    pub config_schema: Value,
}

/// A manifest as a module gives it. The typed WIT has the public fields, and the rest as options.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Manifest {
    /// The objects that it decides about.
    pub reconciles: Vec<Access>,
    /// What else it reads and writes.
    pub uses: Vec<Access>,
    /// How long after a decision the next one is due. Zero is never.
    pub resync_seconds: Option<u32>,
    /// The one finalizer that it may put on what it reconciles.
    pub finalizer: Option<String>,
    pub(crate) children: Option<Children>,
    pub(crate) defines: Vec<KindRef>,
    pub(crate) optional: Vec<KindRef>,
    pub(crate) reports_ready: bool,
    pub(crate) crds: Vec<Value>,
    pub(crate) history: Option<History>,
    pub(crate) reports_violations: bool,
    pub(crate) mutates: bool,
    /// The JSON interface has these in each access.
    #[serde(skip)]
    pub(crate) fields: Vec<Fields>,
    /// The JSON interface lacks these.
    #[serde(skip)]
    pub(crate) expected_fields: Vec<ExpectedField>,
    /// The JSON interface has this in an access to Pods.
    #[serde(skip)]
    pub(crate) pod_templates: bool,
    /// The JSON interface lacks this.
    #[serde(skip)]
    pub(crate) policy: Option<Policy>,
}

/// Some objects that a module may read, and the writes that it may make to them.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Access {
    /// In JSON its keys stand beside the others.
    #[serde(flatten)]
    pub kind: KindRef,
    /// With none, every namespace.
    #[serde(default)]
    pub namespaces: Vec<String>,
    /// With none, every name.
    #[serde(default)]
    pub names: Vec<String>,
    /// A label selector, as kubectl takes it.
    pub selector: Option<String>,
    /// With none, it only reads.
    #[serde(default)]
    pub verbs: Vec<Verb>,
    /// The only paths that the module is shown of this kind, beside the metadata.
    pub fields: Option<Vec<String>>,
    /// For reconciled Pods, whether the workloads' templates are judged as Pods too.
    #[serde(default)]
    pub pod_templates: bool,
}

/// A write that a manifest can ask for.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "camelCase")]
#[allow(missing_docs, reason = "each is the `Permission` of its name")]
pub enum Verb {
    Create,
    Apply,
    Patch,
    Delete,
    Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Children {
    pub kinds: Vec<KindRef>,
    pub other_namespaces: bool,
    pub prune_unselected: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct History {
    kinds: Vec<KindRef>,
    fields: Vec<String>,
    outlive: Vec<KindRef>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Fields {
    #[serde(flatten)]
    kind: KindRef,
    paths: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ExpectedField {
    kinds: Vec<KindRef>,
    path: Vec<String>,
    place: String,
}

impl Manifest {
    /// A manifest with only what the typed WIT has as options.
    pub fn of_options(mut options: Options<'_>) -> Result<Self, Invalid> {
        let manifest = Self {
            children: options.take("children")?,
            defines: options.take("defines")?,
            optional: options.take("optional")?,
            reports_ready: options.take("reportsReady")?,
            crds: options.take("crds")?,
            history: options.take("history")?,
            reports_violations: options.take("reportsViolations")?,
            mutates: options.take("mutates")?,
            fields: options.take("fields")?,
            expected_fields: options.take("expectedFields")?,
            pod_templates: options.take("podTemplates")?,
            policy: options.take("policy")?,
            ..Self::default()
        };
        options.refuse_the_rest()?;
        Ok(manifest)
    }

    /// Adds the writes that its children need. The typed WIT's SDK does this itself.
    pub(crate) fn with_access_to_children(mut self) -> Self {
        for kind in self.children.iter().flat_map(|children| &children.kinds) {
            let verbs = [Verb::Apply, Verb::Patch, Verb::Delete];
            self.uses.push(Access::to(kind.clone(), &verbs));
        }
        self
    }

    /// The engine's manifest, for the module that writes under the name `module`.
    pub fn check(self, module: &str) -> Result<engine::Manifest, Invalid> {
        if self.reconciles.is_empty() {
            return Err(Invalid::ReconcilesNothing);
        }
        if let Some(name) = &self.finalizer {
            check_finalizer(name)?;
        }
        self.crds.iter().try_for_each(check_crd)?;

        let fields = self.shown_fields();
        let pod_templates = self.wants_pod_templates()?;
        let resync_seconds = self.resync_seconds.filter(|seconds| *seconds > 0);
        let expected_fields = self.expected_fields.into_iter();
        let mut manifest = engine::Manifest {
            reconciles: Access::check_all(self.reconciles)?,
            access: Access::check_all(self.uses)?,
            resync: resync_seconds.map(|seconds| Duration::from_secs(seconds.into())),
            finalizer: self.finalizer,
            children: self.children.map(|children| children.of(module)),
            mutates: self.mutates,
            mutation_record: self.mutates.then(|| MUTATIONS.name(module)),
            defines: kinds(&self.defines),
            optional: kinds(&self.optional),
            expected_fields: expected_fields.map(Into::into).collect(),
            reports_ready: self.reports_ready,
            crds: self.crds,
            history: self.history.unwrap_or_default().check()?,
            fields,
            reports_violations: self.reports_violations,
            policy: self.policy.map(Policy::check).transpose()?,
            ..engine::Manifest::default()
        };
        if pod_templates {
            manifest.add_pod_templates().map_err(Invalid::Workload)?;
        }
        Ok(manifest)
    }

    fn wants_pod_templates(&self) -> Result<bool, Invalid> {
        let is_pod = |access: &Access| access.kind.kind().is("", "Pod");
        let is_asked = self.pod_templates || self.reconciles.iter().any(|own| own.pod_templates);
        let is_misplaced = self.uses.iter().any(|own| own.pod_templates)
            || self
                .reconciles
                .iter()
                .any(|own| own.pod_templates && !is_pod(own));
        let can_judge = self.reports_violations && self.reconciles.iter().any(is_pod);
        if is_misplaced || (is_asked && !can_judge) {
            return Err(Invalid::PodTemplates);
        }
        Ok(is_asked)
    }

    fn shown_fields(&self) -> BTreeMap<Kind, Parts> {
        let parts = |paths: &[String]| Parts::of(paths.iter().map(String::as_str));
        let mut shown = BTreeMap::new();
        for Fields { kind, paths } in &self.fields {
            shown.insert(kind.kind(), parts(paths));
        }
        for access in self.reconciles.iter().chain(&self.uses) {
            if let Some(paths) = &access.fields {
                shown.insert(access.kind.kind(), parts(paths));
            }
        }
        shown
    }
}

/// One with no domain is allowed, since an operator that the module replaces may have left it on objects.
fn check_finalizer(name: &str) -> Result<(), Invalid> {
    if ["kubernetes", "orphan", "foregroundDeletion"].contains(&name) {
        return Err(Invalid::ReservedFinalizer(name.into()));
    }
    if !names::is_qualified(name) {
        return Err(Invalid::FinalizerName(name.into()));
    }
    Ok(())
}

/// People apply a module's CRDs as administrators, so nothing else may pass for one.
fn check_crd(crd: &Value) -> Result<(), Invalid> {
    let is_definition = crd["apiVersion"] == "apiextensions.k8s.io/v1"
        && crd["kind"] == "CustomResourceDefinition"
        && crd.get("items").is_none();
    let name = crd["metadata"]["name"].as_str().filter(|_| is_definition);
    let name = name.ok_or(Invalid::NotCrd)?;
    if name.ends_with(".trimtab.dev") {
        return Err(Invalid::HostsCrd(name.into()));
    }
    Ok(())
}

impl Access {
    /// To every object of `kind`.
    pub(crate) fn to(kind: KindRef, verbs: &[Verb]) -> Self {
        Self {
            kind,
            namespaces: Vec::new(),
            names: Vec::new(),
            selector: None,
            verbs: verbs.into(),
            fields: None,
            pod_templates: false,
        }
    }

    fn check_all(given: Vec<Self>) -> Result<Vec<engine::Access>, Invalid> {
        given.into_iter().map(Self::check).collect()
    }

    /// The kind, the namespaces and the names end up in URLs.
    fn check(self) -> Result<engine::Access, Invalid> {
        let kind = self.kind.kind();
        let is_valid = names::is_api_version(&kind.api_version)
            && names::is_dns_label(&kind.name.to_lowercase());
        if !is_valid {
            return Err(Invalid::Kind(kind));
        }
        let scope = Scope {
            namespaces: only(self.namespaces, names::is_dns_label, &kind)?,
            names: only(self.names, names::is_path_segment, &kind)?,
            selector: selector(self.selector)?,
            kind,
        };
        let writes = self.verbs.into_iter().map(Verb::permission).collect();
        Ok(engine::Access { scope, writes })
    }
}

/// A scope's limit to `names`. With none there is no limit.
fn only(
    names: Vec<String>,
    is_valid: fn(&str) -> bool,
    kind: &Kind,
) -> Result<Option<BTreeSet<Arc<str>>>, Invalid> {
    if let Some(name) = names.iter().find(|name| !is_valid(name)) {
        return Err(Invalid::Name(name.clone(), kind.clone()));
    }
    Ok((!names.is_empty()).then(|| names.into_iter().map(Arc::from).collect()))
}

impl Verb {
    fn permission(self) -> Permission {
        match self {
            Self::Create => Permission::Create,
            Self::Apply => Permission::Apply,
            Self::Patch => Permission::Patch,
            Self::Delete => Permission::Delete,
            Self::Status => Permission::Status,
        }
    }
}

impl Children {
    fn of(self, module: &str) -> engine::Children {
        engine::Children {
            other_namespaces: self.other_namespaces,
            prune_unselected: self.prune_unselected,
            ..engine::Children::new(module, kinds(&self.kinds))
        }
    }
}

impl History {
    fn check(self) -> Result<engine::History, Invalid> {
        if let Some(text) = self.fields.iter().find(|text| !text.starts_with('/')) {
            return Err(Invalid::Pointer {
                option: "history",
                text: text.clone(),
            });
        }
        Ok(engine::History {
            kinds: kinds(&self.kinds),
            fields: self.fields,
            outlive: kinds(&self.outlive),
        })
    }
}

impl From<ExpectedField> for engine::ExpectedField {
    fn from(given: ExpectedField) -> Self {
        Self {
            kinds: given.kinds.iter().map(KindRef::kind).collect(),
            path: given.path,
            place: given.place,
        }
    }
}

#[cfg(test)]
mod tests;
