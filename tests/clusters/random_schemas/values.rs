//! Makes up values for a schema. Most fit it, and the others miss it by little.

use fastrand::Rng;
use serde_json::{Map, Value, json};

/// A value for `schema` that has much in common with `old`, so that ratcheting has something to do.
pub fn near(rng: &mut Rng, schema: &Value, old: Option<&Value>) -> Value {
    if let Some(old) = old.filter(|_| rng.bool()) {
        return old.clone();
    }
    match rng.u8(..60) {
        0..3 => return Value::Null,
        3 => return [json!(7), json!("text"), json!([]), json!({})][rng.usize(..4)].clone(),
        _ => {}
    }
    if let Some(examples) = schema["example"].as_array() {
        let index = if rng.u8(..3) == 0 {
            0
        } else {
            rng.usize(..examples.len())
        };
        return examples[index].clone();
    }
    if schema["type"] == "array" {
        list(rng, schema, old)
    } else {
        object(rng, schema, old)
    }
}

pub fn object(rng: &mut Rng, schema: &Value, old: Option<&Value>) -> Value {
    let mut fields = Vec::new();
    match schema["properties"].as_object() {
        Some(properties) => fields.extend(
            properties
                .iter()
                .map(|(name, field)| (name.as_str(), field)),
        ),
        None => fields.extend(["a", "b.b", "c"].map(|key| (key, &schema["additionalProperties"]))),
    }
    let mut object = Map::new();
    for (name, field) in fields {
        let old = old.and_then(|old| old.get(name));
        let chance = if old.is_some() { 9 } else { 5 };
        if rng.u8(..10) < chance {
            object.insert(name.into(), near(rng, field, old));
        }
    }
    if schema["properties"].is_object() && rng.u8(..15) == 0 {
        object.insert("undeclared".into(), 1.into());
    }
    object.into()
}

fn list(rng: &mut Rng, schema: &Value, old: Option<&Value>) -> Value {
    let mut items = Vec::new();
    for item in old.and_then(Value::as_array).into_iter().flatten() {
        if rng.u8(..5) > 0 {
            items.push(near(rng, &schema["items"], Some(item)));
        }
    }
    for _ in items.len()..rng.usize(..4) {
        items.push(near(rng, &schema["items"], None));
    }
    if rng.bool() {
        rng.shuffle(&mut items);
    }
    items.into()
}
