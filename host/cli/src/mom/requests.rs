//! Turns a plan into the protocol's files.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_json::{Value, json};
use trimtab_api::{ClusterType, Spec};
use trimtab_engine::{Decision, Step};
use trimtab_files::yaml;
use trimtab_model::{Guard, Key, Request, Verb, text};

use super::{Resource, cluster_type};
use crate::render::json::API_VERSION;

/// With its prefix and ending, a file's name stays within the 255 bytes that file systems allow.
const LONGEST_NAME: usize = 200;

/// What a pass writes, by path.
#[derive(Default)]
pub struct Output {
    files: BTreeMap<PathBuf, String>,
    withheld: BTreeMap<ClusterType, Vec<Value>>,
}

/// By object, the metadata that the input gave. The memory cluster makes up what is missing, and
/// none of that may reach a real server.
pub type Given = BTreeMap<Key, Value>;

impl Output {
    pub fn add(&mut self, decision: &Decision, spec: &Spec, given: &Given) {
        let steps = decision.steps();
        let is_given =
            |key: &Key, field: &str| given.get(key).is_some_and(|meta| !meta[field].is_null());
        let is_unknown = |step: &Step| {
            let mut bindings = step.action.bindings.iter();
            step.symbolic
                || bindings
                    .any(|bound| !is_given(&steps[bound.action].action.target, bound.source.name()))
        };
        let requests: Vec<_> = (0..steps.len())
            .filter_map(|index| Some((index, decision.request(index)?)))
            .collect();
        // What follows a withheld action rests on it, and waits for the next pass too.
        let cut = requests
            .iter()
            .position(|(index, _)| is_unknown(&steps[*index]))
            .unwrap_or(requests.len());
        let (sent, withheld) = requests.split_at(cut);
        for (_, request) in sent {
            // The manager keeps no order, so only an object's sole write can name its version.
            let sole = sent
                .iter()
                .filter(|(_, other)| other.target == request.target)
                .count()
                == 1;
            let guard = Guard {
                uid: request
                    .guard
                    .uid
                    .clone()
                    .filter(|_| is_given(&request.target, "uid")),
                resource_version: (request.guard.resource_version.clone())
                    .filter(|_| sole && is_given(&request.target, "resourceVersion")),
                absent: request.guard.absent && sole,
            };
            let mut request = Request {
                guard,
                ..request.clone()
            };
            let about = request
                .verb
                .body_mut()
                .and_then(|body| body.get_mut("involvedObject")?.as_object_mut());
            if let Some(about) = about.filter(|about| {
                given
                    .values()
                    .all(|meta| about.get("uid") != meta.get("uid"))
            }) {
                about.remove("uid");
            }
            self.add_request(decision, spec, &request);
        }
        for (index, Request { target, .. }) in withheld
            .iter()
            .filter(|(index, _)| is_unknown(&steps[*index]))
        {
            let action = &steps[*index].action;
            let bindings = action.bindings.iter().map(|bound| {
                let source = &steps[bound.action].action.target;
                let mut entry =
                    Resource::of(spec, &decision.catalog, &source.kind).entry(&source.namespace);
                (entry["name"], entry["clusterType"]) = (
                    json!(source.name),
                    json!(format!("{:?}", cluster_type(spec, &source.kind))),
                );
                json!({"pointer": bound.pointer, "value": bound.source.name(), "of": entry})
            });
            let mut entry =
                Resource::of(spec, &decision.catalog, &target.kind).entry(&target.namespace);
            (entry["name"], entry["controller"]) =
                (json!(target.name), json!(decision.input.module.name));
            (entry["verb"], entry["subresource"]) = (
                json!(action.verb()),
                json!(action.is_status().then_some("status")),
            );
            entry["bindings"] = bindings.collect();
            self.withheld
                .entry(cluster_type(spec, &target.kind))
                .or_default()
                .push(entry);
        }
    }

    fn add_request(&mut self, decision: &Decision, spec: &Spec, request: &Request) {
        let Request {
            target,
            guard,
            manager,
            ..
        } = request;
        let body = request.guarded_body().unwrap_or_default();
        let (verb, body, patch_type) = match &request.verb {
            Verb::Apply { .. } => ("Apply", yaml::to_string(&body), None),
            // The manager sends a merge patch's file as it is.
            Verb::MergePatch(_) => (
                "Patch",
                body.to_string(),
                Some("application/merge-patch+json"),
            ),
            Verb::JsonPatch(_) => (
                "Patch",
                yaml::to_string(&body),
                Some("application/json-patch+json"),
            ),
            Verb::Delete(propagation) => {
                let mut options = json!({"apiVersion": "v1", "kind": "DeleteOptions", "propagationPolicy": propagation.policy()});
                for (name, value) in [
                    ("uid", &guard.uid),
                    ("resourceVersion", &guard.resource_version),
                ] {
                    value
                        .iter()
                        .for_each(|value| options["preconditions"][name] = json!(value));
                }
                ("Delete", yaml::to_string(&options), None)
            }
            Verb::Create(_) | Verb::Get => ("Create", yaml::to_string(&body), None),
        };
        let action = format!("{verb}{}", if request.status { "Status" } else { "" });
        let Resource {
            group,
            version,
            plural,
        } = Resource::of(spec, &decision.catalog, &target.kind);
        // A manager that was built on an older library-go reads the name from `mame`.
        let mut metadata = json!({"action": action, "resourceType": {"Group": group, "Version": version, "Resource": plural},
            "name": target.name, "mame": target.name, "generateName": "", "controllerInstanceName": decision.input.module.name});
        let namespace = Some(&*target.namespace).filter(|namespace| !namespace.is_empty());
        let patcher = matches!(verb, "Apply" | "Patch").then_some(&**manager);
        for (name, value) in [
            ("namespace", namespace),
            ("patchType", patch_type),
            ("fieldManager", patcher),
        ] {
            value
                .into_iter()
                .for_each(|value| metadata[name] = value.into());
        }
        let options = match request.verb {
            Verb::Delete(_) => None,
            Verb::Apply { force, .. } => Some(json!({"fieldManager": manager, "force": force})),
            _ => Some(json!({"fieldManager": manager})),
        };

        let place = namespace.map_or("cluster-scoped-resources".into(), |namespace| {
            format!("namespaces/{namespace}")
        });
        let group = if group.is_empty() { "core" } else { &group };
        let folder = PathBuf::from(format!(
            "{:?}/{action}/{place}/{group}/{plural}",
            cluster_type(spec, &target.kind)
        ));
        let name = target.name.replace(':', "-COLON-").replace('\\', "-");
        let name = &name[..name.floor_char_boundary(LONGEST_NAME)];
        // The manager's prefix is the end of the body's digest. Two requests may share one.
        let digest = u16::from_str_radix(&text::digest(&body)[60..], 16).unwrap_or_default();
        let path = |offset: u16, part: &str| {
            folder.join(format!(
                "{:04x}-{part}-{name}.yaml",
                digest.wrapping_add(offset)
            ))
        };
        let offset = (0..u16::MAX)
            .find(|offset| !self.files.contains_key(&path(*offset, "body")))
            .unwrap_or_default();
        self.files.insert(path(offset, "body"), body);
        self.files
            .insert(path(offset, "metadata"), yaml::to_string(&metadata));
        self.files
            .extend(options.map(|options| (path(offset, "options"), yaml::to_string(&options))));
    }

    /// Every file, with each controller's result.
    pub fn finish(mut self, results: Vec<Value>) -> BTreeMap<PathBuf, String> {
        for (cluster, actions) in self.withheld {
            let file = json!({"apiVersion": API_VERSION, "kind": "Bindings", "actions": actions});
            // The manager refuses an unknown file at the top, and passes over one here.
            self.files.insert(
                format!("{cluster:?}/trimtab-bindings.yaml").into(),
                yaml::to_string(&file),
            );
        }
        self.files.insert(
            super::tree::RESULTS.into(),
            yaml::to_string(&json!({"controllerResults": results})),
        );
        self.files
    }
}
