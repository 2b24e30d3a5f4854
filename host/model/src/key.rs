//! What identifies a kind and an object.

use std::fmt;
use std::sync::Arc;

/// A kind of object in one cluster.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Kind {
    /// The cluster's name. Empty is the host's own.
    pub cluster: Arc<str>,
    /// Such as `apps/v1`.
    pub api_version: Arc<str>,
    /// Such as `Deployment`.
    pub name: Arc<str>,
}

impl Kind {
    /// A kind in the host's own cluster.
    pub fn new(api_version: &str, name: &str) -> Self {
        Self {
            cluster: Arc::default(),
            api_version: api_version.into(),
            name: name.into(),
        }
    }

    /// The same kind in another cluster.
    pub fn in_cluster(self, cluster: &str) -> Self {
        Self {
            cluster: cluster.into(),
            ..self
        }
    }

    /// The API group, which is empty for the core kinds.
    pub fn group(&self) -> &str {
        self.api_version
            .split_once('/')
            .map_or("", |(group, _)| group)
    }

    /// Whether this is the kind `name` of `group`, in any version and cluster.
    pub fn is(&self, group: &str, name: &str) -> bool {
        &*self.name == name && self.group() == group
    }

    /// The key of one object of this kind.
    pub fn key(&self, namespace: &str, name: &str) -> Key {
        Key {
            kind: self.clone(),
            namespace: namespace.into(),
            name: name.into(),
        }
    }

    fn write_cluster(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.cluster.is_empty() {
            Ok(())
        } else {
            write!(f, " in cluster {}", self.cluster)
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.name, self.api_version)?;
        self.write_cluster(f)
    }
}

/// One object's place. Keys sort by kind, then namespace, then name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    /// Its kind and cluster.
    pub kind: Kind,
    /// Empty for a cluster-scoped object.
    pub namespace: Arc<str>,
    /// Its name.
    pub name: Arc<str>,
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let slash = if self.namespace.is_empty() { "" } else { "/" };
        write!(
            f,
            "{} {}{slash}{}",
            self.kind.name, self.namespace, self.name
        )?;
        self.kind.write_cluster(f)
    }
}
