//! multi-operator-manager's protocol: the lists of resources, and the tree of requests.

pub mod requests;
pub mod resources;
pub mod tree;

use serde_json::{Value, json};
use trimtab_api::{ClusterType, Spec};
use trimtab_model::Kind;
use trimtab_model::schema::{Catalog, Origin};

/// Where the writes to `kind` are filed.
fn cluster_type(spec: &Spec, kind: &Kind) -> ClusterType {
    let (given, usual) = match &*kind.cluster {
        "" => (spec.mom.cluster_type, ClusterType::UserWorkload),
        name => (
            spec.clusters
                .get(name)
                .and_then(|cluster| cluster.cluster_type),
            match name {
                "configuration" => ClusterType::Configuration,
                "guest" | "user-workload" => ClusterType::UserWorkload,
                _ => ClusterType::Management,
            },
        ),
    };
    given.unwrap_or(usual)
}

/// A kind as the protocol names it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Resource {
    group: String,
    version: String,
    plural: String,
}

impl Resource {
    fn of(spec: &Spec, catalog: &Catalog, kind: &Kind) -> Self {
        let info = catalog.get(kind);
        let given = spec
            .mom
            .plurals
            .get(&*kind.name)
            .filter(|_| info.origin == Origin::Unknown);
        let version = kind
            .api_version
            .rsplit('/')
            .next()
            .unwrap_or_default()
            .into();
        Self {
            group: kind.group().into(),
            version,
            plural: given.unwrap_or(&info.plural).clone(),
        }
    }

    fn entry(&self, namespace: &str) -> Value {
        let mut entry =
            json!({"group": self.group, "version": self.version, "resource": self.plural});
        if !namespace.is_empty() {
            entry["namespace"] = namespace.into();
        }
        entry
    }
}
