//! Components in ConfigMaps: the source `configmap://NAME/KEY`.

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use trimtab_model::names;

use crate::resource::Resource;
use crate::source;

/// Reads a ConfigMap from a cluster, by its namespace and its name. No namespace is the host's.
pub type ConfigMaps = Arc<dyn Fn(Option<&str>, &str) -> Result<Value> + Send + Sync>;

/// A key of a ConfigMap.
#[derive(Clone, Copy)]
pub struct ConfigMapKey<'a> {
    /// The ConfigMap's name.
    pub name: &'a str,
    key: &'a str,
}

impl<'a> ConfigMapKey<'a> {
    /// Reads `NAME/KEY`.
    pub fn parse(text: &'a str) -> Result<Self> {
        let (name, key) = text
            .split_once('/')
            .filter(|(name, key)| names::is_subdomain(name) && names::is_path_segment(key))
            .context(
                "write configmap://NAME/KEY, with no namespace: the ConfigMap is in the host's, \
                 or beside a NamespacedReconcileModule",
            )?;
        Ok(Self { name, key })
    }

    /// The bytes that `config_map` has under this key.
    pub fn component(self, config_map: &Value) -> Result<Vec<u8>> {
        let Self { name, key } = self;
        let encoded = config_map["binaryData"][key]
            .as_str()
            .with_context(|| format!("the ConfigMap {name} has no binaryData {key}"))?;
        // YAML may have folded it over several lines.
        BASE64_STANDARD
            .decode(encoded.replace(['\r', '\n'], ""))
            .with_context(|| format!("the ConfigMap {name}: binaryData {key}"))
    }

    /// The component for a command outside the cluster.
    ///
    /// What is committed with `resource` comes first, since that is what its next apply will bring.
    pub(crate) fn fetch(
        self,
        resource: &Resource,
        cluster: Option<&ConfigMaps>,
    ) -> Result<Vec<u8>> {
        let Self { name, key } = self;
        if let Some(config_map) = resource.config_maps.get(name) {
            return self.component(config_map);
        }
        if resource.file.is_some() && resource.folder.join(key).is_file() {
            return source::read_file(key, &resource.folder);
        }
        let Some(read) = cluster else {
            bail!(
                "for the ConfigMap {name}, put the file {key} beside the ReconcileModule, \
                 or the ConfigMap into its file; `plan` and `diff` can also read it with --live"
            );
        };
        let namespace = resource.team.as_ref().map(|team| team.namespace.as_str());
        self.component(&read(namespace, name)?)
    }
}
