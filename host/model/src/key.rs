//! What identifies a kind and an object.

use std::cmp::Ordering;
use std::collections::VecDeque;
use std::fmt;
use std::ops::Deref;
use std::sync::{Arc, Mutex, PoisonError};

/// The kinds that were made last. A module may make up any number, so they are not all kept.
static RECENT: Mutex<VecDeque<Kind>> = Mutex::new(VecDeque::new());
const MAX_RECENT: usize = 64;

/// A kind of object in one cluster. Every key holds one, so it is a single pointer.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Kind(Arc<KindNames>);

/// What a [`Kind`] is called.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct KindNames {
    /// The cluster's name. Empty is the host's own.
    pub cluster: Arc<str>,
    /// Such as `apps/v1`.
    pub api_version: Arc<str>,
    /// Such as `Deployment`.
    pub name: Arc<str>,
}

impl Deref for Kind {
    type Target = KindNames;

    fn deref(&self) -> &KindNames {
        &self.0
    }
}

impl Ord for Kind {
    /// Most keys that are compared share their kind.
    fn cmp(&self, other: &Self) -> Ordering {
        if Arc::ptr_eq(&self.0, &other.0) {
            return Ordering::Equal;
        }
        self.0.cmp(&other.0)
    }
}

impl PartialOrd for Kind {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Kind {
    /// The kind `name` in `cluster`. It mostly is the pointer that all others of that kind are.
    pub(crate) fn shared(cluster: &str, api_version: &str, name: &str) -> Self {
        let is_it = |kind: &&Self| {
            (&*kind.name, &*kind.api_version, &*kind.cluster) == (name, api_version, cluster)
        };
        let mut recent = RECENT.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(kind) = recent.iter().rfind(is_it) {
            return kind.clone();
        }

        let kind = Self(Arc::new(KindNames {
            cluster: cluster.into(),
            api_version: api_version.into(),
            name: name.into(),
        }));
        if recent.len() == MAX_RECENT {
            recent.pop_front();
        }
        recent.push_back(kind.clone());
        kind
    }

    /// A kind in the host's own cluster.
    pub fn new(api_version: &str, name: &str) -> Self {
        Self::shared("", api_version, name)
    }

    /// The same kind in another cluster.
    pub fn in_cluster(self, cluster: &str) -> Self {
        if *self.cluster == *cluster {
            return self;
        }
        Self::shared(cluster, &self.api_version, &self.name)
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

    /// Whether both are one kind in one cluster, perhaps in different versions.
    pub fn is_version_of(&self, other: &Self) -> bool {
        self.is(other.group(), &other.name) && self.cluster == other.cluster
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
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Key {
    /// Its kind and cluster.
    pub kind: Kind,
    /// Empty for a cluster-scoped object.
    pub namespace: Arc<str>,
    /// Its name.
    pub name: Arc<str>,
}

impl Key {
    /// Whether both name one object, perhaps in different versions of its kind.
    pub fn is_version_of(&self, other: &Self) -> bool {
        self.name == other.name
            && self.namespace == other.namespace
            && self.kind.is_version_of(&other.kind)
    }
}

impl Ord for Key {
    /// Most keys that are compared share their namespace too.
    fn cmp(&self, other: &Self) -> Ordering {
        let namespaces = || {
            if Arc::ptr_eq(&self.namespace, &other.namespace) {
                return Ordering::Equal;
            }
            self.namespace.cmp(&other.namespace)
        };
        let kinds = self.kind.cmp(&other.kind);
        kinds
            .then_with(namespaces)
            .then_with(|| self.name.cmp(&other.name))
    }
}

impl PartialOrd for Key {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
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
