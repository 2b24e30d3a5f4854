//! The ReconcileModule resource, `trimtab.dev/v1`.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};
use trimtab_engine::{Allowed, Limits};
use trimtab_model::{Selector, names, quantity};
use trimtab_oci::DockerConfig;

use super::Schema;
use super::grants::Grant;

pub const API_VERSION: &str = "trimtab.dev/v1";
pub const KIND: &str = "ReconcileModule";

/// A ReconcileModule, or what stands in for one when `-m` names a module directly.
#[derive(Clone)]
pub struct Resource {
    /// Where it came from, for errors.
    pub origin: String,
    /// None if there was no file.
    pub name: Option<String>,
    pub spec: Spec,
    /// What its relative paths start from.
    pub folder: PathBuf,
    /// Its spec as it is written.
    pub written: Value,
    /// Credentials in place of the user's own.
    pub credentials: Option<DockerConfig>,
    /// Whether `configFromEnv` counts. In a scenario it does not.
    pub reads_environment: bool,
}

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Spec {
    /// `builtin:NAME`, `oci://HOST/NAME:TAG`, in a cluster `configmap://NAME/KEY`, or in a file a path.
    pub source: String,
    /// The module's own settings.
    #[serde(default)]
    pub config: Map<String, Value>,
    /// Config keys to take from environment variables.
    #[serde(default)]
    pub config_from_env: BTreeMap<String, String>,
    /// `shadow` decides and reports, and writes nothing.
    #[serde(default)]
    pub mode: Mode,
    /// In shadow mode, the module whose place it would take. It then decides as that one's field manager.
    pub replaces: Option<String>,
    /// The only namespaces that the module may read and write in the host's own cluster.
    #[serde(default)]
    pub namespaces: Vec<String>,
    /// Reconcile only objects with these labels: kubectl's syntax, or matchLabels and matchExpressions.
    #[serde(default)]
    pub(super) selector: Value,
    /// What one decision may use.
    #[serde(default)]
    pub limits: LimitsSpec,
    /// Other clusters, by the names that the module's config uses.
    #[serde(default)]
    pub clusters: BTreeMap<String, ClusterSpec>,
    /// What a live module may probe: URLs, which allow the paths below them, and `tcp://HOST:PORT`.
    #[serde(default)]
    pub(super) probe_targets: Vec<String>,
    /// All that it may read and write. A component from a registry or a ConfigMap runs only with this.
    pub grants: Option<Vec<Grant>>,
    /// In a cluster, a Secret in the host's namespace with the registry's credentials.
    pub pull_secret: Option<String>,
    /// `run` leaves it out.
    #[serde(default)]
    pub suspend: bool,
    /// In a cluster, what happens on its deletion to the objects that carry its finalizer.
    #[serde(default)]
    #[expect(
        dead_code,
        reason = "the host reads it from the object, so that a module that cannot load can be removed"
    )]
    pub on_removal: OnRemoval,
    /// Settings for multi-operator-manager's protocol.
    #[serde(default)]
    pub mom: MomSpec,
}

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct MomSpec {
    /// Where writes to the host's own cluster are filed. The default is UserWorkload.
    pub cluster_type: Option<ClusterType>,
    /// By kind, the resource names that the usual English plural would get wrong.
    #[serde(default)]
    pub plurals: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum OnRemoval {
    /// It goes on for those objects alone, and its deletion waits for the last.
    #[default]
    Hold,
    /// It cleans up for each, and takes its finalizer off.
    CleanUp,
    /// The host takes the finalizer off, and nothing is cleaned up.
    Release,
}

/// The clusters that multi-operator-manager tells apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
pub enum ClusterType {
    Configuration,
    Management,
    UserWorkload,
}

#[derive(Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Mode {
    #[default]
    Enforce,
    Shadow,
}

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct LimitsSpec {
    fuel: Option<Amount>,
    memory: Option<Amount>,
    reads: Option<Amount>,
    actions: Option<Amount>,
    plan_size: Option<Amount>,
    log_size: Option<Amount>,
}

/// A number, or a quantity such as `64Mi`.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(untagged)]
enum Amount {
    Number(u64),
    Quantity(String),
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ClusterSpec {
    /// Its kubeconfig. The default is the host's own.
    pub kubeconfig: Option<PathBuf>,
    /// The context in that kubeconfig.
    pub context: Option<String>,
    /// The only namespace that the module may use there.
    pub namespace: Option<String>,
    /// Its state, for offline commands.
    #[serde(default)]
    pub files: Vec<PathBuf>,
    /// Where multi-operator-manager's protocol files the writes to it.
    pub cluster_type: Option<ClusterType>,
}

impl ClusterSpec {
    pub fn is_same_place(&self, other: &Self) -> bool {
        (&self.kubeconfig, &self.context, &self.files)
            == (&other.kubeconfig, &other.context, &other.files)
    }
}

impl Resource {
    /// A module that is named directly, with no settings.
    pub fn bare(argument: &str, source: String, folder: &Path) -> Self {
        Self {
            origin: argument.into(),
            name: None,
            spec: Spec {
                source,
                ..Spec::default()
            },
            folder: folder.into(),
            written: Value::Null,
            credentials: None,
            reads_environment: true,
        }
    }

    /// Reads a ReconcileModule that errors call `place`, and whose paths start from `folder`.
    pub fn read(mut value: Value, place: impl Display, folder: &Path) -> Result<Self> {
        let folder = folder.to_owned();
        let mut read = || {
            ensure!(
                value["apiVersion"] == API_VERSION,
                "its apiVersion is {}, and this host reads {API_VERSION}",
                value["apiVersion"]
            );
            let known = ["apiVersion", "kind", "metadata", "spec", "status"];
            if let Some(name) = value
                .as_object()
                .into_iter()
                .flatten()
                .map(|(name, _)| name)
                .find(|name| !known.contains(&name.as_str()))
            {
                return Err(anyhow!(
                    "`{name}` does not belong at the top level; settings go under `spec`"
                ));
            }
            let name = value["metadata"]["name"]
                .as_str()
                .context("`metadata.name` is missing")?
                .to_owned();
            // A key with nothing after it is null, and means what no key means.
            value["spec"]
                .as_object_mut()
                .context("`spec` is missing")?
                .retain(|_, value| !value.is_null());
            Schema::new(schemars::schema_for!(Spec).as_value()).check(&value["spec"], "spec")?;
            let mut spec = Spec::deserialize(&value["spec"])?;
            ensure!(
                spec.replaces.is_none() || spec.mode == Mode::Shadow,
                "spec.replaces needs `mode: shadow`: two modules cannot write under one name"
            );
            for (name, cluster) in &mut spec.clusters {
                ensure!(
                    names::is_dns_label(name),
                    "spec.clusters: `{name}` must be lowercase letters, digits and `-`"
                );
                for path in cluster.kubeconfig.iter_mut().chain(&mut cluster.files) {
                    *path = folder
                        .join(&path)
                        .canonicalize()
                        .unwrap_or_else(|_| folder.join(&path));
                }
            }
            Ok((name, spec))
        };
        let (name, spec) = read().with_context(|| place.to_string())?;
        Ok(Self {
            origin: format!("{place}: module {name}"),
            name: Some(name),
            spec,
            folder,
            written: value["spec"].take(),
            credentials: None,
            reads_environment: true,
        })
    }
}

impl Spec {
    pub fn probe_targets(&self) -> Result<Allowed> {
        let parse = |(index, text): (usize, &String)| {
            text.parse()
                .map_err(|cause| anyhow!("spec.probeTargets[{index}]: {cause}"))
        };
        self.probe_targets
            .iter()
            .enumerate()
            .map(parse)
            .collect::<Result<_>>()
            .map(Allowed)
    }

    pub fn selector(&self) -> Result<Selector> {
        match &self.selector {
            Value::Null => Ok(Selector::default()),
            Value::String(text) => text.parse(),
            other => Selector::from_structured(other),
        }
        .context("spec.selector")
    }
}

impl LimitsSpec {
    pub fn resolve(&self) -> Result<Limits> {
        let amount = |name: &str, given: &Option<Amount>, default: usize| {
            let value = match given {
                None => return Ok(default),
                Some(Amount::Number(number)) => Some(*number),
                Some(Amount::Quantity(text)) => quantity::whole(text),
            };
            let value = value
                .filter(|value| *value > 0)
                .and_then(|value| usize::try_from(value).ok());
            value.with_context(|| {
                format!("spec.limits.{name} must be a positive number, or a quantity such as 64Mi")
            })
        };
        let default = Limits::default();
        Ok(Limits {
            fuel: amount("fuel", &self.fuel, default.fuel as usize)? as u64,
            memory: amount("memory", &self.memory, default.memory)?,
            reads: amount("reads", &self.reads, default.reads)?,
            actions: amount("actions", &self.actions, default.actions)?,
            plan_bytes: amount("planSize", &self.plan_size, default.plan_bytes)?,
            log_bytes: amount("logSize", &self.log_size, default.log_bytes)?,
        })
    }
}
