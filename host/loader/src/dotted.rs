//! Keys such as `stages.0.name`, which name one value inside a config.

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};

/// Sets the value at `key`, and makes the maps on the way to it.
pub fn put(config: &mut Value, key: &str, value: Value) -> Result<()> {
    let mut place = config;
    for step in key.split('.') {
        if place.is_null() {
            *place = json!({});
        }
        place = match place {
            Value::Object(map) => map.entry(step).or_insert(Value::Null),
            Value::Array(items) => {
                let index = step.parse::<usize>().ok();
                let item = index.and_then(|index| items.get_mut(index));
                item.with_context(|| format!("the list has no item `{step}`"))?
            }
            _ => bail!("`{step}` is inside a value that is neither a map nor a list"),
        };
    }
    *place = value;
    Ok(())
}
