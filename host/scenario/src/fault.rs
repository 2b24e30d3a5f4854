//! Faults, when they strike, and those that are only requests from someone other than the host.

use imbl::OrdMap;
use serde_json::{Value, json};
use trimtab_engine::{Module, Snapshot};
use trimtab_model::{Key, Object, Pattern, Propagation, Request, Verb, write};

use crate::format::{self, FaultKind};

/// The field manager of a scenario's own writes.
pub(crate) const USER: &str = "scenario";

/// One thing that can go wrong.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    /// Its kind.
    pub kind: FaultKind,
    /// The object or kind that it strikes.
    pub target: Option<String>,
}

/// When a fault strikes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moment {
    /// When all is quiet after this many steps.
    AfterStep(usize),
    /// At the first chance after this many moves.
    AfterMove(usize),
}

/// A fault and its moment.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Injection {
    /// When.
    pub moment: Moment,
    /// What.
    pub fault: Fault,
}

impl Injection {
    pub(crate) fn read(given: &format::Fault) -> Result<Self, &'static str> {
        let moment = match (given.after_step, given.after_move) {
            (Some(step), None) => Moment::AfterStep(step),
            (None, Some(count)) => Moment::AfterMove(count),
            _ => return Err("a fault has `afterStep` or `afterMove`"),
        };
        Ok(Self {
            moment,
            fault: Fault {
                kind: given.inject,
                target: given.target.clone(),
            },
        })
    }

    /// It as a scenario has it.
    pub fn written(&self) -> format::Fault {
        let (after_step, after_move) = match self.moment {
            Moment::AfterStep(step) => (Some(step), None),
            Moment::AfterMove(count) => (None, Some(count)),
        };
        format::Fault {
            inject: self.fault.kind,
            target: self.fault.target.clone(),
            after_step,
            after_move,
        }
    }
}

/// The objects as their users wrote them, without what the server and the modules added.
#[derive(Clone, Default, Hash)]
pub struct Intents(OrdMap<Key, Value>);

impl Intents {
    /// Takes the starting state as its users' work.
    pub fn new(objects: &[(Key, Value)]) -> Self {
        let plain = |(key, value): &(Key, Value)| {
            let mut body = value.clone();
            let meta = &value["metadata"];
            body["metadata"] = write::identity(key)["metadata"].take();
            json_patch::merge(
                &mut body,
                &json!({"status": null, "metadata": {"labels": meta["labels"], "annotations": meta["annotations"]}}),
            );
            (key.clone(), body)
        };
        let is_input = |(key, _): &&(Key, Value)| &*key.kind.name != "CustomResourceDefinition";
        Self(objects.iter().filter(is_input).map(plain).collect())
    }

    /// Takes a request of a scenario's step.
    pub fn note(&mut self, request: &Request) {
        match (request.verb.body(), self.0.get_mut(&request.target)) {
            _ if request.status => {}
            (None, _) => drop(self.0.remove(&request.target)),
            (Some(body), Some(known)) => json_patch::merge(known, body),
            (Some(body), None) if matches!(request.verb, Verb::Apply { .. }) => {
                drop(self.0.insert(request.target.clone(), body.clone()))
            }
            (Some(_), None) => {}
        }
    }

    /// The request that creates an object again, as its user wrote it.
    pub fn creation(&self, key: &Key) -> Option<Request> {
        Some(Request::new(
            USER,
            key.clone(),
            Verb::Create(self.0.get(key)?.clone()),
        ))
    }

    /// Each fault that an outsider could cause now, with the request that does it, or begins it.
    pub fn outsiders(
        &self,
        objects: &Snapshot,
        modules: &[std::sync::Arc<Module>],
    ) -> Vec<(Fault, Request)> {
        let mut found = Vec::new();
        for object in objects.iter().filter(|object| !object.is_deleting()) {
            let (key, delete) = (object.key(), Verb::Delete(Propagation::Background));
            let mut add = |kind, verb| {
                let fault = Fault {
                    kind,
                    target: Some(Pattern::from(key).to_string()),
                };
                found.push((fault, Request::new("outsider", key.clone(), verb)));
            };
            let managed = |module: &std::sync::Arc<Module>| {
                module
                    .manifest
                    .access
                    .iter()
                    .any(|access| access.scope.kind == key.kind && !access.writes.is_empty())
            };
            if key.kind.is("batch", "Job") {
                let ended = |condition: &Value| {
                    condition["status"] == "True"
                        && (condition["type"] == "Complete" || condition["type"] == "Failed")
                };
                if object.value()["status"]["conditions"]
                    .as_array()
                    .is_some_and(|all| all.iter().any(ended))
                {
                    add(FaultKind::JobCleanUp, delete);
                }
            } else if self.0.contains_key(key)
                && modules
                    .iter()
                    .any(|module| module.manifest.standing(object).is_some())
            {
                add(FaultKind::Recreate, delete);
            } else if let Some(pointer) = modules
                .iter()
                .any(managed)
                .then(|| applied_text(object))
                .flatten()
            {
                let value = if key.kind.is("", "Secret") {
                    "ZWRpdGVk"
                } else {
                    "edited"
                };
                add(
                    FaultKind::OutsideEdit,
                    Verb::JsonPatch(json!([{"op": "replace", "path": pointer, "value": value}])),
                );
            }
        }
        found
    }
}

/// In an object that a module has applied: the first image, or else the first text in its data or spec.
fn applied_text(object: &Object) -> Option<String> {
    fn first(value: &Value, pointer: String) -> Option<String> {
        match value {
            Value::String(_) => Some(pointer),
            Value::Object(map) => map.iter().find_map(|(name, inner)| {
                first(
                    inner,
                    format!("{pointer}/{}", name.replace('~', "~0").replace('/', "~1")),
                )
            }),
            _ => None,
        }
    }
    let whole = object.whole();
    let is_ours = |entry: &&Value| {
        entry["operation"] == "Apply"
            && entry["manager"]
                .as_str()
                .is_some_and(|name| name.starts_with("trimtab/"))
    };
    let owned = &whole["metadata"]["managedFields"]
        .as_array()?
        .iter()
        .find(is_ours)?["fieldsV1"];
    let places = ["/spec/template/spec/containers/0/image", "/data", "/spec"].into_iter();
    let pointer = places
        .filter_map(|place| first(whole.pointer(place)?, place.into()))
        .next()?;
    let mut names = pointer.split('/').skip(1).take_while(|name| *name != "0");
    names
        .try_fold(owned, |fields, name| fields.get(format!("f:{name}")))
        .map(|_| pointer.clone())
}

impl std::fmt::Display for Fault {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let target = self.target.as_deref().unwrap_or_default();
        match self.kind {
            FaultKind::Crash => f.write_str("the host crashes, and a new one starts"),
            FaultKind::LostReply => f.write_str("a write's reply is lost"),
            FaultKind::FailedWrite => f.write_str("a request fails"),
            FaultKind::StaleCache => write!(f, "the host's cache of {target} falls behind"),
            FaultKind::Failover if target.is_empty() => {
                f.write_str("a new host takes over, with caches from before the last step")
            }
            FaultKind::Failover => {
                write!(
                    f,
                    "a new host takes over, which has missed the last change to a {target}"
                )
            }
            FaultKind::EarlyStep => f.write_str("the next step comes while the host is still busy"),
            FaultKind::OutsideEdit => {
                write!(f, "someone edits a field of {target} that a module applied")
            }
            FaultKind::Recreate => write!(f, "a user deletes {target} and creates it again"),
            FaultKind::JobCleanUp => write!(f, "the finished {target} is cleaned up"),
            FaultKind::ControllersFirst => {
                f.write_str("the cluster's controllers act before the host does")
            }
            FaultKind::HostFirst => {
                f.write_str("the host decides before the cluster's controllers have acted")
            }
            FaultKind::OtherOrder => f.write_str("another object is decided first"),
        }
    }
}
