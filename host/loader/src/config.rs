//! Changes the config of loaded modules, as `--set` and a scenario's `set` do.

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use trimtab_model::text;

use crate::dotted;
use crate::loaded::Loaded;
use crate::schema::Schema;

/// Carries out each `KEY=VALUE` of `settings`. Errors say that it came from `flag`.
///
/// The value is text where the key's schema takes a string, and is otherwise read as YAML.
pub fn set_from_flag(modules: &mut [Loaded], flag: &str, settings: &[String]) -> Result<()> {
    for setting in settings {
        let context = || format!("{flag} {setting}");
        let (key, text) = setting
            .split_once('=')
            .context("write KEY=VALUE")
            .with_context(context)?;
        set_with(modules, key, |field| field.typed(text)).with_context(context)?;
    }
    Ok(())
}

/// Sets `KEY` in each module that has it, or `NAME:KEY` in the module of that name.
pub fn set(modules: &mut [Loaded], key: &str, value: &Value) -> Result<()> {
    set_with(modules, key, |_| Ok(value.clone()))
}

fn set_with(
    modules: &mut [Loaded],
    key: &str,
    value_for: impl Fn(Schema<'_>) -> Result<Value>,
) -> Result<()> {
    let (only_module, key) = match key.split_once(':') {
        Some((name, key)) => (Some(name), key),
        None => (None, key),
    };
    if let Some(name) = only_module {
        let names = || modules.iter().map(|module| module.name.as_str());
        ensure!(
            modules.iter().any(|module| module.is_called(name)),
            "no module is named `{name}`{}",
            text::suggestion(name, names())
        );
    }

    let mut is_set = false;
    let mut errors = Vec::new();
    for module in modules {
        if only_module.is_some_and(|name| !module.is_called(name)) {
            continue;
        }
        match Schema::new(&module.info.config_schema).at(key) {
            Ok(field) => {
                dotted::put(&mut module.config, key, value_for(field)?)?;
                is_set = true;
            }
            Err(error) => errors.push(format!("{}: {error}", module.name)),
        }
    }
    ensure!(is_set, "{}", errors.join("; "));
    Ok(())
}
