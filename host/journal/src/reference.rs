//! An object's key, as it is recorded.

use serde::{Deserialize, Serialize};
use trimtab_model::{Key, Kind};

/// Names an object, or with no name a kind.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Reference {
    api_version: String,
    kind: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    namespace: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    name: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    cluster: String,
}

impl Reference {
    /// For a reference to a kind, the key's name is empty.
    pub fn key(&self) -> Key {
        Kind::new(&self.api_version, &self.kind)
            .in_cluster(&self.cluster)
            .key(&self.namespace, &self.name)
    }
}

impl From<&Key> for Reference {
    fn from(key: &Key) -> Self {
        Self {
            api_version: key.kind.api_version.to_string(),
            kind: key.kind.name.to_string(),
            namespace: key.namespace.to_string(),
            name: key.name.to_string(),
            cluster: key.kind.cluster.to_string(),
        }
    }
}
