//! Targets, and the ConfigMaps that hold releases.
//!
//! A release has the keys `version` and, if it likes, `image`. Each key that ends in `.yaml`, `.yml` or
//! `.json` is a stage, and stages go in the order of their keys. Several ConfigMaps with the same version
//! are one release, and the key `parts` says how many to wait for.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};

use super::Config;
use crate::prelude::*;
use crate::{names, path, yaml};

/// The default label that marks a ConfigMap as a release.
pub const RELEASE_LABEL: &str = "trimtab.dev/release";
pub(super) const UNKNOWN: &str = "UnknownRelease";
const INVALID: &str = "InvalidRelease";

/// A condition's reason and message.
pub(super) type Refusal = (&'static str, String);

#[derive(Clone, Serialize, Deserialize)]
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
            _ => Err((
                "InvalidSpec",
                format!("the target's {name} must be a string"),
            )),
        };
        let (version, image) = (field("version")?, field("image")?);
        Ok((version.is_some() || image.is_some()).then_some(Self { version, image }))
    }

    /// The target that the spec names, or else on a new cluster the config's first one.
    pub fn wanted(owner: &Object, config: &Config) -> Result<Option<Self>, Refusal> {
        let named = Self::of(path::get(owner, &config.target).unwrap_or(&Value::Null))?;
        if named.is_some() || !owner["status"]["history"][0].is_null() {
            return Ok(named);
        }
        Self::of(&json!({"version": config.initial_version}))
    }

    /// Whether both name one release. One version can be two releases, with two images.
    pub fn is_same_release(&self, other: &Self) -> bool {
        self.is_met_by(other) || other.is_met_by(self)
    }

    /// Whether `other` has each field that this one gives.
    pub fn is_met_by(&self, other: &Self) -> bool {
        (self.version.is_none() || self.version == other.version)
            && (self.image.is_none() || self.image == other.image)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "release {}",
            self.version
                .as_ref()
                .or(self.image.as_ref())
                .map_or("", String::as_str)
        )
    }
}

pub(super) struct Manifest {
    pub target: Ref,
    pub body: Value,
}

pub(super) struct Release {
    pub target: Target,
    /// Each stage's manifests, by its key.
    pub stages: BTreeMap<String, Vec<Manifest>>,
}

impl Release {
    /// Reads the one release that meets `wanted`.
    pub fn find(cx: &Context, config: &Config, wanted: &Target) -> Result<Self, Refusal> {
        let query = Query::all(config.releases())
            .in_namespace(&config.namespace)
            .matching(&config.selector);
        let maps = cx.list(&query);
        let (target, parts) = parts_of(&maps, config, wanted)?;
        check_count(&parts, wanted)?;

        let mut release = Self {
            target,
            stages: BTreeMap::new(),
        };
        let mut seen = BTreeSet::new();
        for part in &parts {
            for (key, text) in part["data"].as_object().into_iter().flatten() {
                if ![".yaml", ".yml", ".json"]
                    .iter()
                    .any(|ending| key.ends_with(ending))
                {
                    continue;
                }
                let manifests = read_stage(config, text.as_str().unwrap_or_default(), &mut seen)
                    .map_err(|cause| {
                        (
                            INVALID,
                            format!("{wanted}: {key} of {}: {cause}", Ref::from(*part)),
                        )
                    })?;
                release
                    .stages
                    .entry(key.clone())
                    .or_default()
                    .extend(manifests);
            }
        }
        if seen.is_empty() {
            return Err((
                INVALID,
                format!(
                    "{wanted}: {} has no manifest in a .yaml key",
                    Ref::from(parts[0])
                ),
            ));
        }
        Ok(release)
    }

    /// A digest of its manifests.
    pub fn digest(&self) -> String {
        let bodies = Vec::from_iter(
            self.stages
                .values()
                .flatten()
                .map(|manifest| &manifest.body),
        );
        names::digest(&json!(bodies).to_string(), 16)
    }
}

/// The full name of the release that meets `wanted`, and its ConfigMaps. One of them may give the image for all.
fn parts_of<'a>(
    maps: &'a [Object],
    config: &Config,
    wanted: &Target,
) -> Result<(Target, Vec<&'a Object>), Refusal> {
    let mut named = Vec::new();
    for map in maps {
        if let Ok(Some(
            own @ Target {
                version: Some(_), ..
            },
        )) = Target::of(&map["data"])
        {
            named.push((map, own));
        }
    }
    let found = Vec::from_iter(named.iter().filter(|(_, own)| wanted.is_met_by(own)));
    let Some((one, target)) = found
        .iter()
        .find(|(_, own)| own.image.is_some())
        .or(found.first())
    else {
        let image = match (&wanted.version, &wanted.image) {
            (Some(_), Some(image)) => format!(" with image {image}"),
            _ => String::new(),
        };
        let place = &config.namespace;
        return Err((
            UNKNOWN,
            format!("{wanted}{image} is unknown: no ConfigMap in {place} holds it"),
        ));
    };
    if let Some((other, _)) = found.iter().find(|(_, own)| !own.is_met_by(target)) {
        let (one, other) = (Ref::from(*one), Ref::from(*other));
        return Err((
            INVALID,
            format!("{wanted} is in both {one} and {other}, which name different releases"),
        ));
    }
    let parts = named
        .iter()
        .filter(|(_, own)| own.is_met_by(target))
        .map(|(map, _)| *map);
    Ok((target.clone(), parts.collect()))
}

/// Refuses a release that is not all there, which would otherwise be completed without the rest.
fn check_count(parts: &[&Object], wanted: &Target) -> Result<(), Refusal> {
    for part in parts {
        let Some(text) = part["data"]["parts"].as_str() else {
            continue;
        };
        let Ok(count) = text.trim().parse::<usize>() else {
            return Err((
                INVALID,
                format!("{wanted}: `parts` of {} must be a number", Ref::from(*part)),
            ));
        };
        if parts.len() != count {
            let reason = if parts.len() < count {
                UNKNOWN
            } else {
                INVALID
            };
            return Err((
                reason,
                format!(
                    "{wanted} has {count} parts, and is in {} ConfigMaps",
                    parts.len()
                ),
            ));
        }
    }
    Ok(())
}

/// The manifests in `text`. `seen` has the objects of the release so far.
fn read_stage(
    config: &Config,
    text: &str,
    seen: &mut BTreeSet<Ref>,
) -> Result<Vec<Manifest>, String> {
    let mut manifests = Vec::new();
    for document in yaml::parse(text).map_err(|error| error.to_string())? {
        for body in items_of(document.value) {
            let number = manifests.len() + 1;
            let target =
                place(config, &body).map_err(|cause| format!("manifest {number}: {cause}"))?;
            // Two versions of one object would undo each other for ever.
            if !seen.insert(target.clone()) {
                return Err(format!("{target} is in the release twice"));
            }
            manifests.push(Manifest { target, body });
        }
    }
    Ok(manifests)
}

/// A list's items, or else the document itself. The items of a `RoleList` need not repeat their kind.
fn items_of(document: Value) -> Vec<Value> {
    let item_kind = document["kind"]
        .as_str()
        .and_then(|kind| kind.strip_suffix("List"));
    let (Some(item_kind), Some(items)) = (item_kind, document["items"].as_array()) else {
        return vec![document];
    };
    let mut items = items.clone();
    if !item_kind.is_empty() {
        for item in items.iter_mut().filter_map(Value::as_object_mut) {
            item.entry("kind").or_insert(item_kind.into());
            item.entry("apiVersion")
                .or_insert(document["apiVersion"].clone());
        }
    }
    items
}

/// The object that a manifest is for. The host would refuse the whole plan for what this refuses.
fn place(config: &Config, manifest: &Value) -> Result<Ref, String> {
    let meta = &manifest["metadata"];
    let (Some(kind), Some(name)) = (Kind::of(manifest), meta["name"].as_str()) else {
        return Err("it needs an apiVersion, a kind and a metadata.name, all strings".into());
    };
    let listed = config
        .all_kinds()
        .find(|own| (&own.api_version, &own.kind) == (&kind.api_version, &kind.kind));
    let kind = listed.ok_or_else(|| {
        format!(
            "{} {name} ({}) is not among the config's kinds",
            kind.kind, kind.api_version
        )
    })?;
    let namespace = meta
        .get("namespace")
        .map_or(Some(config.namespace.as_str()), Value::as_str);
    match namespace.filter(|name| names::is_namespace(name)) {
        Some(namespace) if !matches!(name, "" | "." | "..") && !name.contains(['/', '%']) => {
            Ok(kind.named(Some(namespace), name))
        }
        _ => Err(format!(
            "{} {name} has a name or namespace that is not valid",
            kind.kind
        )),
    }
}
