//! One request, as the files that the manager reads.

use std::path::PathBuf;

use serde_json::{Value, json};
use trimtab_api::Spec;
use trimtab_engine::Decision;
use trimtab_files::yaml;
use trimtab_model::{Guard, Propagation, Request, Verb};

use crate::names::{Resource, cluster_type, folder_name};

/// With its prefix and its ending, a file's name stays within the 255 bytes that file systems allow.
const MAX_NAME_BYTES: usize = 200;

/// The content of a request's files, and where they go.
pub struct RequestFiles {
    pub folder: PathBuf,
    /// The object's name, as a file's name can hold it.
    pub name: String,
    pub body: String,
    pub metadata: String,
    pub options: Option<String>,
}

impl RequestFiles {
    pub fn new(request: &Request, decision: &Decision, spec: &Spec) -> Self {
        let target = &request.target;
        let resource = Resource::of(spec, &decision.catalog, &target.kind);

        let mut folder = PathBuf::from(folder_name(cluster_type(spec, &target.kind)));
        folder.push(action(request));
        if target.namespace.is_empty() {
            folder.push("cluster-scoped-resources");
        } else {
            folder.push("namespaces");
            folder.push(&*target.namespace);
        }
        folder.push(if resource.group.is_empty() {
            "core"
        } else {
            &resource.group
        });
        folder.push(&resource.plural);

        let mut name = target.name.replace(':', "-COLON-").replace('\\', "-");
        name.truncate(name.floor_char_boundary(MAX_NAME_BYTES));

        Self {
            folder,
            name,
            body: body(request),
            metadata: yaml::to_string(&metadata(request, &resource, &decision.input.module.name)),
            options: options(request).as_ref().map(yaml::to_string),
        }
    }
}

fn action(request: &Request) -> String {
    let verb = match request.verb {
        Verb::Apply { .. } => "Apply",
        Verb::MergePatch(_) | Verb::JsonPatch(_) => "Patch",
        Verb::Delete(_) => "Delete",
        // No plan holds a Get.
        Verb::Create(_) | Verb::Get => "Create",
    };
    let subresource = if request.status { "Status" } else { "" };
    format!("{verb}{subresource}")
}

fn body(request: &Request) -> String {
    let body = request.guarded_body().unwrap_or_default();
    match &request.verb {
        // The manager sends a merge patch's file as it is, so that must be JSON.
        Verb::MergePatch(_) => body.to_string(),
        Verb::Delete(propagation) => yaml::to_string(&delete_options(propagation, &request.guard)),
        _ => yaml::to_string(&body),
    }
}

fn delete_options(propagation: &Propagation, guard: &Guard) -> Value {
    let mut options = json!({
        "apiVersion": "v1",
        "kind": "DeleteOptions",
        "propagationPolicy": propagation.policy(),
    });
    if let Some(uid) = &guard.uid {
        options["preconditions"]["uid"] = json!(uid);
    }
    if let Some(resource_version) = &guard.resource_version {
        options["preconditions"]["resourceVersion"] = json!(resource_version);
    }
    options
}

fn metadata(request: &Request, resource: &Resource, controller: &str) -> Value {
    let target = &request.target;
    let mut metadata = json!({
        "action": action(request),
        "resourceType": {
            "Group": resource.group,
            "Version": resource.version,
            "Resource": resource.plural,
        },
        "name": target.name,
        // A manager that was built on an older library-go reads the name from here.
        "mame": target.name,
        "generateName": "",
        "controllerInstanceName": controller,
    });
    if !target.namespace.is_empty() {
        metadata["namespace"] = json!(target.namespace);
    }
    match request.verb {
        Verb::MergePatch(_) => metadata["patchType"] = "application/merge-patch+json".into(),
        Verb::JsonPatch(_) => metadata["patchType"] = "application/json-patch+json".into(),
        _ => {}
    }
    if matches!(
        request.verb,
        Verb::Apply { .. } | Verb::MergePatch(_) | Verb::JsonPatch(_)
    ) {
        metadata["fieldManager"] = json!(request.manager);
    }
    metadata
}

fn options(request: &Request) -> Option<Value> {
    match request.verb {
        Verb::Delete(_) => None,
        Verb::Apply { force, .. } => Some(json!({"fieldManager": request.manager, "force": force})),
        _ => Some(json!({"fieldManager": request.manager})),
    }
}
