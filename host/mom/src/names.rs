//! The protocol's names for clusters and kinds.

use serde_json::{Value, json};
use trimtab_api::{ClusterType, Spec};
use trimtab_model::Kind;
use trimtab_model::schema::{Catalog, Origin};

pub const CLUSTER_TYPES: [ClusterType; 3] = [
    ClusterType::Configuration,
    ClusterType::Management,
    ClusterType::UserWorkload,
];

/// The cluster that the writes to `kind` are filed under.
pub fn cluster_type(spec: &Spec, kind: &Kind) -> ClusterType {
    if kind.cluster.is_empty() {
        return spec.mom.cluster_type.unwrap_or(ClusterType::UserWorkload);
    }
    let cluster = spec.clusters.get(&*kind.cluster);
    if let Some(given) = cluster.and_then(|cluster| cluster.cluster_type) {
        return given;
    }
    match &*kind.cluster {
        "configuration" => ClusterType::Configuration,
        "guest" | "user-workload" => ClusterType::UserWorkload,
        _ => ClusterType::Management,
    }
}

/// What a cluster is called as a folder of requests, and in the bindings file.
pub fn folder_name(cluster: ClusterType) -> &'static str {
    match cluster {
        ClusterType::Configuration => "Configuration",
        ClusterType::Management => "Management",
        ClusterType::UserWorkload => "UserWorkload",
    }
}

/// What a cluster is called in the list of output resources.
pub fn list_name(cluster: ClusterType) -> &'static str {
    match cluster {
        ClusterType::Configuration => "configurationResources",
        ClusterType::Management => "managementResources",
        ClusterType::UserWorkload => "userWorkloadResources",
    }
}

/// A kind as the API's paths name it.
pub struct Resource {
    pub group: String,
    pub version: String,
    pub plural: String,
}

impl Resource {
    pub fn of(spec: &Spec, catalog: &Catalog, kind: &Kind) -> Self {
        let info = catalog.get(kind);
        let plural = match spec.mom.plurals.get(&*kind.name) {
            Some(given) if info.origin == Origin::Unknown => given,
            _ => &info.plural,
        };
        let version = kind.api_version.rsplit('/').next().unwrap_or_default();
        Self {
            group: kind.group().into(),
            version: version.into(),
            plural: plural.clone(),
        }
    }

    /// A reference to its objects in one namespace, or with the empty one in all.
    pub fn all_in(&self, namespace: &str) -> Value {
        let mut reference = json!({
            "group": self.group,
            "version": self.version,
            "resource": self.plural,
        });
        if !namespace.is_empty() {
            reference["namespace"] = namespace.into();
        }
        reference
    }

    /// A reference to one object.
    pub fn object(&self, namespace: &str, name: &str) -> Value {
        let mut reference = self.all_in(namespace);
        reference["name"] = name.into();
        reference
    }
}
