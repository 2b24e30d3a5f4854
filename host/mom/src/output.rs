//! Turns the modules' decisions into the files of one pass.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::{Map, Value, json};
use trimtab_api::{API_VERSION, ClusterType, Mode, Spec};
use trimtab_engine::{Decision, Step};
use trimtab_files::yaml;
use trimtab_journal::Record;
use trimtab_model::{Key, Request, text};

use crate::names::{Resource, cluster_type, folder_name};
use crate::request::RequestFiles;
use crate::tree;

/// The metadata that a server sets, and that a guard or a binding can name.
const SERVER_FIELDS: [&str; 3] = ["uid", "resourceVersion", "generation"];

/// What one pass gives back to the manager.
pub struct Output {
    /// By object, those of [`SERVER_FIELDS`] that the input had. The memory cluster makes up the
    /// others, and nothing that it made up may reach a real server.
    given: BTreeMap<Key, Map<String, Value>>,
    files: BTreeMap<PathBuf, String>,
    /// The actions that need a value which only a later pass will have.
    withheld: BTreeMap<ClusterType, Vec<Value>>,
    results: Vec<Value>,
}

impl Output {
    /// Starts a pass over these objects, which are as the manager gave them.
    pub fn new(input: impl IntoIterator<Item = (Key, Value)>) -> Self {
        let mut given = BTreeMap::new();
        for (key, object) in input {
            let mut fields = object["metadata"].as_object().cloned().unwrap_or_default();
            fields.retain(|name, value| SERVER_FIELDS.contains(&name.as_str()) && !value.is_null());
            given.insert(key, fields);
        }
        Self {
            given,
            files: BTreeMap::new(),
            withheld: BTreeMap::new(),
            results: Vec::new(),
        }
    }

    /// Reports that a module did not run.
    pub fn skip(&mut self, module: &str) {
        self.results
            .push(json!({"controllerName": module, "status": "Skipped"}));
    }

    /// Adds the requests and the result of a module that ran.
    pub fn add<'a>(
        &mut self,
        module: &str,
        spec: &Spec,
        decisions: impl IntoIterator<Item = &'a Decision>,
    ) {
        let mut errors = Vec::new();
        for decision in decisions {
            let record = Record::new(decision, decision.secrets());
            if let Err(cause) = record.reason() {
                let object = record.object();
                errors.push(json!({"message": format!("{object}: {cause}")}));
            } else if spec.mode == Mode::Enforce {
                self.add_plan(decision, spec);
            }
        }
        let result = if errors.is_empty() {
            json!({"controllerName": module, "status": "Succeeded"})
        } else {
            json!({"controllerName": module, "status": "Failed", "errors": errors})
        };
        self.results.push(result);
    }

    /// Writes the pass into `folder`, in place of an earlier one.
    pub fn write(mut self, folder: &Path) -> Result<()> {
        for (cluster, actions) in self.withheld {
            let document =
                json!({"apiVersion": API_VERSION, "kind": "Bindings", "actions": actions});
            // The manager refuses an unknown file at the top, and passes over one here.
            let path = Path::new(folder_name(cluster)).join(tree::BINDINGS);
            self.files.insert(path, yaml::to_string(&document));
        }
        let results = json!({"controllerResults": self.results});
        self.files
            .insert(tree::RESULTS.into(), yaml::to_string(&results));
        tree::write(folder, &self.files)
    }

    fn add_plan(&mut self, decision: &Decision, spec: &Spec) {
        let mut requests = Vec::new();
        let mut is_withholding = false;
        for (index, step) in decision.steps().iter().enumerate() {
            let Some(request) = decision.request(index) else {
                continue;
            };
            if self.needs_unknown_value(step, decision) {
                self.withhold(step, decision, spec);
                is_withholding = true;
            }
            // What follows a withheld action rests on it, and waits for the next pass too.
            if !is_withholding {
                requests.push(request);
            }
        }

        for request in &requests {
            let writes = requests
                .iter()
                .filter(|other| other.target == request.target);
            let request = self.for_manager(request.clone(), writes.count() == 1);
            self.add_files(RequestFiles::new(&request, decision, spec));
        }
    }

    fn was_given(&self, key: &Key, field: &str) -> bool {
        self.given
            .get(key)
            .is_some_and(|fields| fields.contains_key(field))
    }

    fn needs_unknown_value(&self, step: &Step, decision: &Decision) -> bool {
        if step.symbolic {
            return true;
        }
        step.action.bindings.iter().any(|binding| {
            let source = &decision.steps()[binding.action].action.target;
            !self.was_given(source, binding.source.name())
        })
    }

    /// Takes out of a request what was made up, and what the manager could not honour.
    fn for_manager(&self, mut request: Request, is_only_write: bool) -> Request {
        if !self.was_given(&request.target, "uid") {
            request.guard.uid = None;
        }
        if !self.was_given(&request.target, "resourceVersion") {
            request.guard.resource_version = None;
        }
        // The manager keeps no order, so the second write to an object would find another version.
        if !is_only_write {
            request.guard.resource_version = None;
            request.guard.absent = false;
        }

        if let Some(body) = request.verb.body_mut()
            && let Some(Value::Object(involved)) = body.get_mut("involvedObject")
        {
            let uid = involved.get("uid");
            if self.given.values().all(|fields| fields.get("uid") != uid) {
                involved.remove("uid");
            }
        }
        request
    }

    fn withhold(&mut self, step: &Step, decision: &Decision, spec: &Spec) {
        let reference = |key: &Key| {
            Resource::of(spec, &decision.catalog, &key.kind).object(&key.namespace, &key.name)
        };
        let action = &step.action;

        let mut bindings = Vec::new();
        for binding in &action.bindings {
            let source = &decision.steps()[binding.action].action.target;
            let mut of = reference(source);
            of["clusterType"] = folder_name(cluster_type(spec, &source.kind)).into();
            bindings.push(
                json!({"pointer": binding.pointer, "value": binding.source.name(), "of": of}),
            );
        }

        let mut entry = reference(&action.target);
        entry["controller"] = json!(decision.input.module.name);
        entry["verb"] = json!(action.verb());
        entry["subresource"] = json!(action.is_status().then_some("status"));
        entry["bindings"] = bindings.into();
        let cluster = cluster_type(spec, &action.target.kind);
        self.withheld.entry(cluster).or_default().push(entry);
    }

    fn add_files(&mut self, request: RequestFiles) {
        let path = |prefix: u16, part: &str| {
            request
                .folder
                .join(format!("{prefix:04x}-{part}-{}.yaml", request.name))
        };
        // The manager's prefix is the last four digits of the body's digest.
        let digest = text::digest(&request.body);
        let wanted = u16::from_str_radix(&digest[digest.len() - 4..], 16).unwrap_or_default();
        // Two requests for one object may want the same one. The second takes the next that is free.
        let prefix = (0..u16::MAX)
            .map(|offset| wanted.wrapping_add(offset))
            .find(|prefix| !self.files.contains_key(&path(*prefix, "body")))
            .unwrap_or(wanted);

        self.files.insert(path(prefix, "body"), request.body);
        self.files
            .insert(path(prefix, "metadata"), request.metadata);
        if let Some(options) = request.options {
            self.files.insert(path(prefix, "options"), options);
        }
    }
}
