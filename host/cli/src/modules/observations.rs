//! Results that stand in for probing: `trimtab.dev/v1`, kind `Observations`.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use schemars::JsonSchema;
use serde::Deserialize;
use trimtab_engine::{Address, Observation, Observations};

use super::Schema;
use super::resource::API_VERSION;

/// The result of probing one target. It has one of `status`, `connected`, `failed` and `pending`.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Observed {
    /// The URL, or `tcp://HOST:PORT`, as the module asks for it.
    target: String,
    /// The HTTP status code.
    #[schemars(range(min = 100, max = 599))]
    status: Option<u16>,
    /// The HTTP body.
    body: Option<String>,
    /// The TCP connection opened.
    #[serde(default)]
    connected: bool,
    /// Why the target was not reached.
    failed: Option<String>,
    /// The first try has not ended.
    #[serde(default)]
    pending: bool,
}

#[derive(Deserialize, JsonSchema)]
struct File {
    observations: Vec<Observed>,
}

impl Observed {
    pub fn resolve(&self) -> Result<(Address, Observation)> {
        let address = self.target.parse().map_err(|cause| anyhow!("target: {cause}"))?;
        let observation = match (self.status, self.connected, &self.failed, self.pending) {
            (Some(status), false, None, false) => {
                Observation::replied(status, self.body.as_deref().unwrap_or_default().as_bytes())
            }
            (None, true, None, false) => Observation::Connected,
            (None, false, Some(cause), false) => Observation::Failed(cause.clone()),
            (None, false, None, true) => Observation::Pending,
            _ => bail!("give exactly one of `status`, `connected: true`, `failed` and `pending: true`"),
        };
        Ok((address, observation))
    }
}

pub fn read(path: &Path) -> Result<Observations> {
    let mut all = Observations::new();
    for mut document in trimtab_files::read(path)? {
        let mut add = || {
            let value = &mut document.value;
            ensure!(
                value["apiVersion"] == API_VERSION && value["kind"] == "Observations",
                "expected apiVersion {API_VERSION} and kind Observations"
            );
            let envelope = ["apiVersion", "kind", "metadata"];
            value
                .as_object_mut()
                .into_iter()
                .for_each(|map| map.retain(|name, _| !envelope.contains(&name.as_str())));
            Schema::new(schemars::schema_for!(File).as_value()).check(value, "Observations")?;
            for (index, entry) in File::deserialize(&*value)?.observations.iter().enumerate() {
                let (address, observation) =
                    entry.resolve().with_context(|| format!("observations[{index}]"))?;
                ensure!(all.insert(address.clone(), observation).is_none(), "{address} is given twice");
            }
            Ok(())
        };
        add().with_context(|| document.place.to_string())?;
    }
    Ok(all)
}
