//! The Pod templates of workloads, which a module can have judged as Pods.

use serde_json::{Value, json};
use trimtab_conventions::object::controller;
use trimtab_model::{Kind, Object, Parts, Selector};

use crate::manifest::{Access, Manifest, Scope};

const TEMPLATE: &str = "spec.template";

/// The API version and the kind of each workload, and the path to its Pod template.
pub const WORKLOADS: [(&str, &str, &str); 7] = [
    ("apps/v1", "DaemonSet", TEMPLATE),
    ("apps/v1", "Deployment", TEMPLATE),
    ("apps/v1", "ReplicaSet", TEMPLATE),
    ("apps/v1", "StatefulSet", TEMPLATE),
    ("batch/v1", "CronJob", "spec.jobTemplate.spec.template"),
    ("batch/v1", "Job", TEMPLATE),
    ("v1", "ReplicationController", TEMPLATE),
];

fn path_to_template(kind: &Kind) -> Option<&'static str> {
    let is_it = |own: &&(&str, &str, &str)| *own.0 == *kind.api_version && *own.1 == *kind.name;
    WORKLOADS.iter().find(is_it).map(|(_, _, path)| *path)
}

impl Manifest {
    /// Has the module asked about each workload whose Pods it can be asked about.
    ///
    /// The error is a workload's kind that it reconciles already.
    pub fn add_pod_templates(&mut self) -> Result<(), Kind> {
        let mut added = Vec::new();
        for Access { scope, .. } in &self.reconciles {
            if path_to_template(&scope.kind).is_some() {
                return Err(scope.kind.clone());
            }
            if !scope.kind.is("", "Pod") {
                continue;
            }
            for (api_version, name, _) in WORKLOADS {
                // A selector is for the template's labels, which no watch can ask for.
                let scope = Scope {
                    kind: Kind::new(api_version, name).in_cluster(&scope.kind.cluster),
                    selector: Selector::default(),
                    ..scope.clone()
                };
                let writes = Default::default();
                added.push(Access { scope, writes });
            }
        }

        // A workload's status then wakes nothing, unless the module reads that kind itself.
        for Access { scope, .. } in &added {
            if self.access.iter().all(|own| own.scope.kind != scope.kind) {
                self.fields.insert(scope.kind.clone(), Parts::of(["spec"]));
            }
        }
        self.reconciles.extend(added);
        self.pod_templates = true;
        Ok(())
    }

    /// Whether an object of this kind is shown as the Pod of its template.
    pub fn shows_template_of(&self, kind: &Kind) -> bool {
        self.pod_templates && path_to_template(kind).is_some()
    }
}

/// The template of `workload` as a Pod, under the workload's own name. Its owner has the kind that its Pods' will.
pub(crate) fn pod_of(workload: &Object) -> Object {
    let kind = &workload.key().kind;
    let path = path_to_template(kind).expect("it is a workload");
    let value = workload.parts(&Parts::of([path]));
    let template = path.split('.').fold(&value, |outer, name| &outer[name]);

    let mut pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {}, "spec": {}});
    let own = [
        "name",
        "namespace",
        "uid",
        "resourceVersion",
        "creationTimestamp",
    ];
    copy(&value["metadata"], &own, &mut pod["metadata"]);
    let inherited = ["labels", "annotations"];
    copy(&template["metadata"], &inherited, &mut pod["metadata"]);
    copy(template, &["spec"], &mut pod);
    let owner_kind = match &*kind.name {
        "Deployment" => "ReplicaSet",
        "CronJob" => "Job",
        other => other,
    };
    pod["metadata"]["ownerReferences"] = json!([{
        "apiVersion": kind.api_version,
        "kind": owner_kind,
        "name": workload.key().name,
        "uid": workload.uid(),
        "controller": true,
    }]);
    Object::new(&kind.cluster, pod).expect("it has the workload's name")
}

/// Whether `object` is a Deployment's ReplicaSet. If its template changed, the Deployment would make another, without end.
pub(crate) fn is_deployments_copy(object: &Object) -> bool {
    if !object.key().kind.is("apps", "ReplicaSet") {
        return false;
    }
    let value = object.parts(&Parts::of([]));
    controller(&value).is_some_and(|own| own["kind"] == "Deployment")
}

fn copy(from: &Value, names: &[&str], to: &mut Value) {
    for name in names.iter().filter(|name| !from[name].is_null()) {
        to[name] = from[name].clone();
    }
}
