//! How a module names kinds and objects.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use trimtab_model::{Key, Kind, Selector};

use crate::error::Invalid;

/// A kind in one cluster. A struct that flattens this must deny unknown fields itself.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct KindRef {
    /// As in an object.
    pub api_version: String,
    /// As in an object.
    pub kind: String,
    /// None is the host's own cluster.
    pub cluster: Option<String>,
}

impl KindRef {
    pub(crate) fn of(kind: &Kind) -> Self {
        Self {
            api_version: kind.api_version.to_string(),
            kind: kind.name.to_string(),
            cluster: unless_empty(&kind.cluster),
        }
    }

    pub(crate) fn kind(&self) -> Kind {
        let cluster = self.cluster.as_deref().unwrap_or_default();
        Kind::new(&self.api_version, &self.kind).in_cluster(cluster)
    }
}

pub(crate) fn kinds(given: &[KindRef]) -> BTreeSet<Kind> {
    given.iter().map(KindRef::kind).collect()
}

/// One object.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ObjectRef {
    /// In JSON its keys stand beside `name`.
    #[serde(flatten)]
    pub kind: KindRef,
    /// None for a cluster-scoped object.
    pub namespace: Option<String>,
    /// Its `metadata.name`.
    pub name: String,
}

impl ObjectRef {
    /// How a module is told of `key`.
    pub fn of(key: &Key) -> Self {
        Self {
            kind: KindRef::of(&key.kind),
            namespace: unless_empty(&key.namespace),
            name: key.name.to_string(),
        }
    }

    /// The key as it was given. The view checks it against the manifest.
    pub fn key(&self) -> Key {
        let namespace = self.namespace.as_deref().unwrap_or_default();
        self.kind.kind().key(namespace, &self.name)
    }
}

/// What a module lists.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Query {
    /// In JSON its keys stand beside the others.
    #[serde(flatten)]
    pub kind: KindRef,
    /// None is every namespace.
    pub namespace: Option<String>,
    /// A label selector, as kubectl takes it.
    pub selector: Option<String>,
    /// Only the objects that have an owner with this uid.
    pub owner_uid: Option<String>,
}

impl Query {
    /// The engine's query, if the selector can be read.
    pub fn check(self) -> Result<trimtab_engine::Query, Invalid> {
        let namespace = self.namespace.unwrap_or_default();
        Ok(trimtab_engine::Query {
            selector: selector(self.selector)?,
            owner: self.owner_uid.map(Arc::from),
            ..trimtab_engine::Query::within(self.kind.kind(), &namespace)
        })
    }
}

/// With no text, it matches everything.
pub(crate) fn selector(text: Option<String>) -> Result<Selector, Invalid> {
    Ok(text.unwrap_or_default().parse()?)
}

fn unless_empty(text: &str) -> Option<String> {
    (!text.is_empty()).then(|| text.to_owned())
}
