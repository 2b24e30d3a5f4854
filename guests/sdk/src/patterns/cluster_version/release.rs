//! Targets, and the ConfigMaps that hold releases.
//!
//! A release has the keys `version` and, if it likes, `image`. Each key that ends in `.yaml`, `.yml` or
//! `.json` is a stage, and stages go in the order of their keys.

use std::fmt;

use super::Config;
use crate::prelude::*;
use crate::{path, yaml};

/// The default label that marks a ConfigMap as a release.
pub const RELEASE_LABEL: &str = "trimtab.dev/release";
pub(super) const UNKNOWN: &str = "UnknownRelease";
const INVALID: &str = "InvalidRelease";

/// A condition's reason and message.
pub(super) type Refusal = (&'static str, String);

#[derive(Clone)]
pub(super) struct Target {
    pub version: Option<String>,
    pub image: Option<String>,
}

impl Target {
    /// The target that a map's `version` and `image` name, if either is set.
    pub fn of(value: &Value) -> Result<Option<Self>, Refusal> {
        let field = |name: &str| match &value[name] {
            Value::Null if value.is_object() || value.is_null() => Ok(None),
            Value::String(text) => Ok(Some(text.trim().to_owned()).filter(|text| !text.is_empty())),
            _ => Err(("InvalidSpec", format!("the target's {name} must be a string"))),
        };
        let (version, image) = (field("version")?, field("image")?);
        Ok((version.is_some() || image.is_some()).then_some(Self { version, image }))
    }

    pub fn wanted(owner: &Object, config: &Config) -> Result<Option<Self>, Refusal> {
        Self::of(path::get(owner, &config.target).unwrap_or(&Value::Null))
    }

    /// Whether `other` has each field that this one gives.
    pub fn is_met_by(&self, other: &Self) -> bool {
        (self.version.is_none() || self.version == other.version)
            && (self.image.is_none() || self.image == other.image)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "release {}", self.version.as_ref().or(self.image.as_ref()).map_or("", String::as_str))
    }
}

pub(super) struct Release {
    pub target: Target,
    /// Each stage's key and manifests.
    pub stages: Vec<(String, Vec<(Ref, Value)>)>,
}

impl Release {
    /// Reads the one release that meets `wanted`.
    pub fn find(cx: &Context, config: &Config, wanted: &Target) -> Result<Self, Refusal> {
        let maps = cx
            .list(&Query::all(config.releases()).in_namespace(&config.namespace).matching(&config.selector));
        let named = maps.iter().filter_map(|map| Some((map, Target::of(&map["data"]).ok()??)));
        let mut found = named.filter(|(_, own)| own.version.is_some() && wanted.is_met_by(own));
        let (map, target) = match (found.next(), found.next()) {
            (Some(only), None) => only,
            (Some((one, _)), Some((other, _))) => {
                return Err((
                    INVALID,
                    format!("{wanted} is in both {} and {}", Ref::from(one), Ref::from(other)),
                ));
            }
            (None, _) => {
                let image = wanted
                    .version
                    .as_ref()
                    .and(wanted.image.as_ref())
                    .map(|image| format!(" with image {image}"));
                let (image, place) = (image.unwrap_or_default(), &config.namespace);
                return Err((
                    UNKNOWN,
                    format!("{wanted}{image} is unknown: no ConfigMap in {place} holds it"),
                ));
            }
        };
        let mut release = Self { target, stages: Vec::new() };
        for (key, text) in map["data"].as_object().into_iter().flatten() {
            if [".yaml", ".yml", ".json"].iter().any(|ending| key.ends_with(ending)) {
                let added = release.add_stage(config, key, text.as_str().unwrap_or_default());
                added
                    .map_err(|cause| (INVALID, format!("{wanted}: {key} of {}: {cause}", Ref::from(map))))?;
            }
        }
        match release.stages.iter().all(|(_, manifests)| manifests.is_empty()) {
            true => Err((INVALID, format!("{wanted}: {} has no manifest in a .yaml key", Ref::from(map)))),
            false => Ok(release),
        }
    }

    fn add_stage(&mut self, config: &Config, key: &str, text: &str) -> Result<(), String> {
        let mut manifests: Vec<(Ref, Value)> = Vec::new();
        for yaml::Document { value: document, .. } in yaml::parse(text).map_err(|error| error.to_string())? {
            let items = document["items"].as_array().filter(|_| document["kind"] == "List").cloned();
            for manifest in items.unwrap_or_else(|| vec![document]) {
                let target = place(config, &manifest)
                    .map_err(|cause| format!("manifest {}: {cause}", manifests.len() + 1))?;
                // Two versions of one object would undo each other for ever.
                let mut earlier = self.stages.iter().flat_map(|(_, stage)| stage).chain(&manifests);
                if earlier.any(|(other, _)| *other == target) {
                    return Err(format!("{target} is in the release twice"));
                }
                manifests.push((target, manifest));
            }
        }
        self.stages.push((key.into(), manifests));
        Ok(())
    }
}

/// The object that a manifest is for. The host would refuse the whole plan for what this refuses.
fn place(config: &Config, manifest: &Value) -> Result<Ref, String> {
    let meta = &manifest["metadata"];
    let (Some(kind), Some(name)) = (Kind::of(manifest), meta["name"].as_str()) else {
        return Err("it needs an apiVersion, a kind and a metadata.name, all strings".into());
    };
    let listed =
        config.kinds.iter().find(|own| (&own.api_version, &own.kind) == (&kind.api_version, &kind.kind));
    let kind = listed.ok_or_else(|| {
        format!("{} {name} ({}) is not among the config's kinds", kind.kind, kind.api_version)
    })?;
    let namespace = meta.get("namespace").map_or(Some(config.namespace.as_str()), Value::as_str);
    let is_valid =
        |namespace: &&str| crate::names::object(&Kind::new("v1", "Namespace"), namespace) == **namespace;
    match namespace.filter(is_valid) {
        Some(namespace) if !matches!(name, "" | "." | "..") && !name.contains(['/', '%']) => {
            Ok(kind.named(Some(namespace), name))
        }
        _ => Err(format!("{} {name} has a name or namespace that is not valid", kind.kind)),
    }
}
