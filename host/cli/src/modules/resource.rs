//! The ReconcileModule resource, `trimtab.dev/v1`.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::Deserialize;
use serde_json::Value;
use trimtab_api::{API_VERSION, Amount, Mode, Spec};
use trimtab_engine::{Allowed, Limits};
use trimtab_model::{Selector, names, quantity};
use trimtab_oci::DockerConfig;

use super::Schema;

pub const KIND: &str = trimtab_api::ReconcileModule::KIND;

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

pub fn probe_targets(spec: &Spec) -> Result<Allowed> {
    let mut addresses = Vec::new();
    for (index, text) in spec.probe_targets.iter().enumerate() {
        let address = text
            .parse()
            .map_err(|cause| anyhow!("spec.probeTargets[{index}]: {cause}"))?;
        addresses.push(address);
    }
    Ok(Allowed(addresses.into()))
}

pub fn selector(spec: &Spec) -> Result<Selector> {
    let selector = match &spec.selector {
        Value::Null => Ok(Selector::default()),
        Value::String(text) => text.parse(),
        structured => Selector::from_structured(structured),
    };
    selector.context("spec.selector")
}

pub fn limits(spec: &Spec) -> Result<Limits> {
    let given = &spec.limits;
    let default = Limits::default();
    Ok(Limits {
        fuel: amount("fuel", &given.fuel, default.fuel as usize)? as u64,
        memory: amount("memory", &given.memory, default.memory)?,
        reads: amount("reads", &given.reads, default.reads)?,
        actions: amount("actions", &given.actions, default.actions)?,
        plan_bytes: amount("planSize", &given.plan_size, default.plan_bytes)?,
        log_bytes: amount("logSize", &given.log_size, default.log_bytes)?,
    })
}

fn amount(name: &str, given: &Option<Amount>, default: usize) -> Result<usize> {
    let number = match given {
        None => return Ok(default),
        Some(Amount::Number(number)) => Some(*number),
        Some(Amount::Quantity(text)) => quantity::whole(text),
    };
    match number.map(usize::try_from) {
        Some(Ok(number)) if number > 0 => Ok(number),
        _ => bail!("spec.limits.{name} must be a positive number, or a quantity such as 64Mi"),
    }
}
