//! Targets, and the ConfigMaps that hold releases.
//!
//! A release has the keys `version` and, optionally, `image`. Each key that ends in `.yaml`, `.yml` or
//! `.json` is a stage, and stages go in the order of their keys. Several ConfigMaps with the same version
//! are one release, and the key `parts` says how many to wait for.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};
use trimtab_conventions::names::is_path_segment;

use super::Config;
use crate::patterns::Problem;
use crate::prelude::*;
use crate::{names, path, yaml};

/// The default label that marks a ConfigMap as a release.
pub const RELEASE_LABEL: &str = "trimtab.dev/release";
pub(super) const UNKNOWN: &str = "UnknownRelease";
const INVALID: &str = "InvalidRelease";

/// Names a release by its version, its image or both.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Target {
    pub version: Option<String>,
    pub image: Option<String>,
}

impl Target {
    /// The target that a map's `version` and `image` name, if either is set.
    pub fn of(value: &Value) -> Result<Option<Self>, Problem> {
        let version = Self::field(value, "version")?;
        let image = Self::field(value, "image")?;
        if version.is_none() && image.is_none() {
            return Ok(None);
        }
        Ok(Some(Self { version, image }))
    }

    /// Blank text counts as unset.
    fn field(target: &Value, name: &str) -> Result<Option<String>, Problem> {
        match &target[name] {
            Value::Null if target.is_object() || target.is_null() => Ok(None),
            Value::String(text) if text.trim().is_empty() => Ok(None),
            Value::String(text) => Ok(Some(text.trim().into())),
            _ => {
                let message = format!("the target's {name} must be a string");
                Err(Problem::new("InvalidSpec", message))
            }
        }
    }

    /// The target in the spec. A cluster with neither that nor a history gets the config's `initialVersion`.
    pub fn wanted(owner: &Object, config: &Config) -> Result<Option<Self>, Problem> {
        let in_spec = Self::of(path::get(owner, &config.target).unwrap_or(&Value::Null))?;
        let has_history = !owner["status"]["history"][0].is_null();
        if in_spec.is_some() || has_history {
            return Ok(in_spec);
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
        let name = self.version.as_deref().or(self.image.as_deref());
        write!(f, "release {}", name.unwrap_or_default())
    }
}

/// One object of a release.
pub(super) struct Resource {
    pub target: Ref,
    pub body: Value,
}

pub(super) struct Release {
    pub target: Target,
    /// Each stage's objects, by the stage's key.
    pub stages: BTreeMap<String, Vec<Resource>>,
    /// They make the server confirm its ConfigMaps.
    pub asserts: Vec<Action>,
}

impl Release {
    /// Reads the one release that meets `wanted`.
    pub fn find(cx: &Context, config: &Config, wanted: &Target) -> Result<Self, Problem> {
        let query = Query::all(config.config_map_kind())
            .in_namespace(&config.namespace)
            .matching(&config.selector);
        let config_maps = cx.list(&query);
        let (target, parts) = find_parts(&config_maps, config, wanted)?;
        check_count(&parts, wanted)?;

        let mut stages: BTreeMap<String, Vec<Resource>> = BTreeMap::new();
        let mut seen = BTreeSet::new();
        for part in &parts {
            for (key, text) in part["data"].as_object().into_iter().flatten() {
                if !is_stage(key) {
                    continue;
                }
                let text = text.as_str().unwrap_or_default();
                let resources = read_stage(config, text, &mut seen).map_err(|cause| {
                    let part = Ref::from(*part);
                    Problem::new(INVALID, format!("{wanted}: {key} of {part}: {cause}"))
                })?;
                stages.entry(key.clone()).or_default().extend(resources);
            }
        }

        if seen.is_empty() {
            let part = Ref::from(parts[0]);
            let message = format!("{wanted}: {part} has no manifest in a .yaml key");
            return Err(Problem::new(INVALID, message));
        }
        let assert = |part: &&Object| Action::assert(*part).if_unchanged(part);
        Ok(Self {
            target,
            stages,
            asserts: parts.iter().map(assert).collect(),
        })
    }

    pub fn digest(&self) -> String {
        let resources = self.stages.values().flatten();
        let bodies: Vec<_> = resources.map(|resource| &resource.body).collect();
        names::digest(&json!(bodies).to_string(), 16)
    }
}

fn is_stage(key: &str) -> bool {
    key.ends_with(".yaml") || key.ends_with(".yml") || key.ends_with(".json")
}

/// A ConfigMap, and the release that it says it belongs to.
struct Part<'a> {
    config_map: &'a Object,
    release: Target,
}

/// The version and image of the release that meets `wanted`, and its ConfigMaps.
fn find_parts<'a>(
    config_maps: &'a [Object],
    config: &Config,
    wanted: &Target,
) -> Result<(Target, Vec<&'a Object>), Problem> {
    let mut all = Vec::new();
    for config_map in config_maps {
        if let Ok(Some(release)) = Target::of(&config_map["data"])
            && release.version.is_some()
        {
            all.push(Part {
                config_map,
                release,
            });
        }
    }
    let matching: Vec<_> = all
        .iter()
        .filter(|part| wanted.is_met_by(&part.release))
        .collect();

    // One part may give the image for all of them.
    let with_image = matching.iter().find(|part| part.release.image.is_some());
    let Some(chosen) = with_image.or(matching.first()) else {
        return Err(unknown(config, wanted));
    };

    let belongs = |part: &Part<'_>| part.release.is_met_by(&chosen.release);
    if let Some(other) = matching.iter().find(|part| !belongs(part)) {
        let one = Ref::from(chosen.config_map);
        let other = Ref::from(other.config_map);
        let message =
            format!("{wanted} is in both {one} and {other}, which name different releases");
        return Err(Problem::new(INVALID, message));
    }

    let parts = all.iter().filter(|part| belongs(part));
    let config_maps = parts.map(|part| part.config_map).collect();
    Ok((chosen.release.clone(), config_maps))
}

fn unknown(config: &Config, wanted: &Target) -> Problem {
    let image = match (&wanted.version, &wanted.image) {
        (Some(_), Some(image)) => format!(" with image {image}"),
        _ => String::new(),
    };
    let namespace = &config.namespace;
    let message = format!("{wanted}{image} is unknown: no ConfigMap in {namespace} holds it");
    Problem::new(UNKNOWN, message)
}

/// Refuses a release that is not all there, which would otherwise be completed without the rest.
fn check_count(parts: &[&Object], wanted: &Target) -> Result<(), Problem> {
    for part in parts {
        let Some(text) = part["data"]["parts"].as_str() else {
            continue;
        };
        let Ok(expected) = text.trim().parse::<usize>() else {
            let message = format!("{wanted}: `parts` of {} must be a number", Ref::from(*part));
            return Err(Problem::new(INVALID, message));
        };

        let found = parts.len();
        if found != expected {
            // Missing parts may yet arrive.
            let reason = if found < expected { UNKNOWN } else { INVALID };
            let message = format!("{wanted} has {expected} parts, and is in {found} ConfigMaps");
            return Err(Problem::new(reason, message));
        }
    }
    Ok(())
}

/// The objects in `text`. `seen` has those of the release so far.
fn read_stage(
    config: &Config,
    text: &str,
    seen: &mut BTreeSet<Ref>,
) -> Result<Vec<Resource>, String> {
    let mut resources = Vec::new();
    for document in yaml::parse(text).map_err(|error| error.to_string())? {
        for body in items_of(document.value) {
            let number = resources.len() + 1;
            let target =
                target_of(config, &body).map_err(|cause| format!("manifest {number}: {cause}"))?;

            // Two versions of one object would undo each other for ever.
            if !seen.insert(target.clone()) {
                return Err(format!("{target} is in the release twice"));
            }
            resources.push(Resource { target, body });
        }
    }
    Ok(resources)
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

/// Checks here what would otherwise make the host refuse the whole plan, status write included.
fn target_of(config: &Config, body: &Value) -> Result<Ref, String> {
    let metadata = &body["metadata"];
    let (Some(kind), Some(name)) = (Kind::of(body), metadata["name"].as_str()) else {
        return Err("it needs an apiVersion, a kind and a metadata.name, all strings".into());
    };

    // The config's entry is used from here on, since it also names the cluster.
    let is_same =
        |listed: &Kind| listed.api_version == kind.api_version && listed.kind == kind.kind;
    let Some(listed) = config.all_kinds().find(is_same) else {
        return Err(format!(
            "{} {name} ({}) is not among the config's kinds",
            kind.kind, kind.api_version
        ));
    };

    let namespace = match metadata.get("namespace") {
        Some(namespace) => namespace.as_str().unwrap_or_default(),
        None => &config.namespace,
    };
    if !names::is_namespace(namespace) || !is_path_segment(name) {
        return Err(format!(
            "{} {name} has a name or namespace that is not valid",
            kind.kind
        ));
    }
    Ok(listed.named(Some(namespace), name))
}
