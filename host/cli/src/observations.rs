//! Results that stand in for probing: `trimtab.dev/v1`, kind `Observations`.

use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use trimtab_api::API_VERSION;
use trimtab_engine::Observations;
use trimtab_loader::Schema;
use trimtab_scenario::format::Observed;

#[derive(Deserialize, JsonSchema)]
struct File {
    observations: Vec<Observed>,
}

pub fn read(path: &Path) -> Result<Observations> {
    let mut all = Observations::new();
    for document in trimtab_files::read(path)? {
        all.extend(resolve(document.value).with_context(|| document.place.to_string())?);
    }
    Ok(all)
}

fn resolve(mut value: Value) -> Result<Observations> {
    ensure!(
        value["apiVersion"] == API_VERSION && value["kind"] == "Observations",
        "expected apiVersion {API_VERSION} and kind Observations"
    );
    let envelope = ["apiVersion", "kind", "metadata"];
    if let Some(fields) = value.as_object_mut() {
        fields.retain(|name, _| !envelope.contains(&name.as_str()));
    }
    Schema::new(schemars::schema_for!(File).as_value()).check(&value, "Observations")?;
    Observed::resolve(&File::deserialize(value)?.observations)
        .map_err(|(index, cause)| anyhow!("observations[{index}]: {cause}"))
}
