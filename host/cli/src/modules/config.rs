//! Builds a module's config: the resource's, then the environment's, then `--set`.

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};
use trimtab_model::text;

use super::{Loaded, Resource, Schema};

pub fn from_resource(
    Resource {
        spec,
        reads_environment,
        ..
    }: &Resource,
    schema: Schema<'_>,
) -> Result<Value> {
    let mut config = Value::Object(spec.config.clone());
    for (key, variable) in &spec.config_from_env {
        let context = || format!("spec.configFromEnv.{key} ({variable})");
        // The key is checked even where the variable is unset, or a typo would show only in the cluster.
        let field = schema.at(key).with_context(context)?;
        if let Some(value) =
            std::env::var_os(variable).filter(|value| *reads_environment && !value.is_empty())
        {
            let value = value
                .to_str()
                .context("it is not UTF-8")
                .and_then(|text| field.typed(text));
            value
                .and_then(|value| put(&mut config, key, value))
                .with_context(context)?;
        }
    }
    Ok(config)
}

/// Sets `KEY` in each module that has it, or `NAME:KEY` in one, to the value for the field's schema.
pub fn set(
    modules: &mut [Loaded],
    key: &str,
    value: impl Fn(Schema<'_>) -> Result<Value>,
) -> Result<()> {
    let (only, key) = key
        .split_once(':')
        .map_or((None, key), |(name, key)| (Some(name), key));
    if let Some(name) = only.filter(|name| modules.iter().all(|module| module.name != *name)) {
        bail!(
            "no module is named `{name}`{}",
            text::suggestion(name, modules.iter().map(|module| module.name.as_str()))
        );
    }
    let (mut taken, mut refusals) = (false, Vec::new());
    for Loaded {
        name, info, config, ..
    } in modules
        .iter_mut()
        .filter(|module| only.is_none_or(|name| name == module.name))
    {
        match Schema::new(&info.config_schema).at(key) {
            Ok(field) => {
                put(config, key, value(field)?)?;
                taken = true;
            }
            Err(error) => refusals.push(format!("{name}: {error}")),
        }
    }
    if taken {
        Ok(())
    } else {
        bail!("{}", refusals.join("; "))
    }
}

/// Sets the value at a dotted key, and makes the maps on the way to it.
fn put(config: &mut Value, key: &str, value: Value) -> Result<()> {
    let mut place = config;
    for step in key.split('.') {
        if place.is_null() {
            *place = json!({});
        }
        place = match place {
            Value::Object(map) => map.entry(step).or_insert(Value::Null),
            Value::Array(items) => step
                .parse()
                .ok()
                .and_then(|index: usize| items.get_mut(index))
                .with_context(|| format!("the list has no item `{step}`"))?,
            _ => bail!("`{step}` is inside a value that is neither a map nor a list"),
        };
    }
    *place = value;
    Ok(())
}
