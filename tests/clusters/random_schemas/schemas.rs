//! Makes up schemas. Each leaf lists under `example` the values to try in it, a valid one first.

use fastrand::Rng;
use serde_json::{Map, Value, json};

const RULES: &str = "x-kubernetes-validations";

/// Each name of a property, and how a rule spells it.
const NAMES: [(&str, &str); 5] = [
    ("a", "a"),
    ("b", "b"),
    ("x-y", "x__dash__y"),
    ("d.e", "d__dot__e"),
    ("namespace", "__namespace__"),
];

/// The keywords that only refuse values, and leave their shape alone.
const CONSTRAINTS: [&str; 20] = [
    "allOf",
    "anyOf",
    "enum",
    "exclusiveMaximum",
    "exclusiveMinimum",
    "format",
    "maxItems",
    "maxLength",
    "maxProperties",
    "maximum",
    "minItems",
    "minLength",
    "minProperties",
    "minimum",
    "multipleOf",
    "not",
    "oneOf",
    "pattern",
    "required",
    RULES,
];

pub struct Generator {
    rng: Rng,
    leaves: Vec<Value>,
}

/// Where a schema stands.
#[derive(Clone, Copy)]
struct Place {
    depth: usize,
    /// A rule may use `oldSelf` only where the server can tell what a value was before.
    has_old_self: bool,
}

impl Generator {
    pub fn new(seed: u64) -> Self {
        Self {
            rng: Rng::with_seed(seed),
            leaves: trimtab_testkit::documents(include_str!("leaves.yaml")),
        }
    }

    /// The schema of a `spec` or a `status`.
    pub fn part(&mut self) -> Value {
        self.object(Place {
            depth: 0,
            has_old_self: true,
        })
    }

    fn one_in(&mut self, count: u8) -> bool {
        self.rng.u8(..count) == 0
    }

    fn any(&mut self, parent: Place) -> Value {
        let place = Place {
            depth: parent.depth + 1,
            ..parent
        };
        let choice = if place.depth > 2 {
            0
        } else {
            self.rng.u8(..10)
        };
        let mut schema = match choice {
            0..5 => self.leaf(place),
            5 => self.object(place),
            6 => self.map(place),
            7 => self.atomic_list(place),
            8 => self.set(place),
            _ => self.keyed_list(place),
        };
        if self.one_in(6) {
            schema["nullable"] = true.into();
        }
        schema
    }

    fn leaf(&mut self, place: Place) -> Value {
        let mut schema = self.leaves[self.rng.usize(..self.leaves.len())].clone();
        if let Some(rules) = schema.get_mut(RULES).and_then(Value::as_array_mut) {
            rules.retain(|rule| place.has_old_self || !uses_old_self(rule));
        }
        if self.one_in(5) && !uses_old_self(&schema) {
            schema["default"] = schema["example"][0].clone();
        }
        schema
    }

    fn object(&mut self, place: Place) -> Value {
        let mut names = NAMES;
        self.rng.shuffle(&mut names);
        let names = &names[..self.rng.usize(2..=4)];
        let properties = Map::from_iter(
            names
                .iter()
                .map(|(name, _)| (name.to_string(), self.any(place))),
        );
        let mut schema = json!({"type": "object", "properties": properties});

        let (first, first_escaped) = names[0];
        let (second, second_escaped) = names[1];
        let either = json!([{"required": [first]}, {"required": [second]}]);
        match self.rng.u8(..14) {
            0..3 => schema["required"] = json!([first]),
            3 => schema["minProperties"] = 2.into(),
            4 => schema["maxProperties"] = 2.into(),
            5 => schema["anyOf"] = either,
            6 => schema["oneOf"] = either,
            7 => schema["not"] = json!({"allOf": either}),
            8 => schema["x-kubernetes-preserve-unknown-fields"] = true.into(),
            9 => schema["x-kubernetes-map-type"] = "atomic".into(),
            _ => {}
        }
        if is_typed(&properties[first]) && is_typed(&properties[second]) {
            let has_first = format!("has(self.{first_escaped})");
            let had_first = format!("has(oldSelf.{first_escaped})");
            let rules = [
                json!({"rule": format!("{has_first} || has(self.{second_escaped})")}),
                json!({"rule": has_first, "reason": "FieldValueRequired", "fieldPath": format!("['{first}']")}),
                json!({"rule": format!("!{has_first}"), "reason": "FieldValueForbidden", "message": "no"}),
                json!({"rule": format!("self.{first_escaped} == self.{first_escaped}")}),
                json!({"rule": format!("self.?{second_escaped}.hasValue()"), "reason": "FieldValueDuplicate"}),
                json!({"rule": format!("{has_first} || !{had_first}"), "message": "cannot be removed"}),
                json!({"rule": "self == oldSelf", "message": "is immutable"}),
            ];
            self.perhaps_add_rule(&mut schema, &rules, place);
        }
        schema
    }

    fn map(&mut self, place: Place) -> Value {
        let mut schema =
            json!({"type": "object", "additionalProperties": self.any(place), "maxProperties": 2});
        if is_typed(&schema) {
            let rules = [
                json!({"rule": "self.all(key, key != 'c')", "fieldPath": ".c"}),
                json!({"rule": "'a' in self", "messageExpression": "size(self) == 0 ? 'it is empty' : ''"}),
                json!({"rule": "oldSelf.all(key, key in self)"}),
            ];
            self.perhaps_add_rule(&mut schema, &rules, place);
        }
        schema
    }

    fn atomic_list(&mut self, place: Place) -> Value {
        let items = self.any(Place {
            has_old_self: false,
            ..place
        });
        self.list(items, "atomic", place)
    }

    fn set(&mut self, place: Place) -> Value {
        let items =
            json!({"type": "string", "maxLength": 1, "example": ["a", "b", "c", "d", "ee"]});
        self.list(items, "set", place)
    }

    fn keyed_list(&mut self, place: Place) -> Value {
        let key = json!({"type": "string", "default": "a", "example": ["a", "b", "c", "d"]});
        let items =
            json!({"type": "object", "properties": {"name": key, "value": self.any(place)}});
        let mut schema = self.list(items, "map", place);
        schema["x-kubernetes-list-map-keys"] = json!(["name"]);
        schema
    }

    fn list(&mut self, items: Value, list_type: &str, place: Place) -> Value {
        let mut schema =
            json!({"type": "array", "items": items, "x-kubernetes-list-type": list_type});
        schema["maxItems"] = self.rng.u8(2..4).into();
        if self.one_in(4) {
            schema["minItems"] = 1.into();
        }
        if is_typed(&schema) {
            let rules = [
                json!({"rule": "size(self) != 2"}),
                json!({"rule": "self == oldSelf"}),
                json!({"rule": "size(self) >= size(oldSelf)"}),
                json!({"rule": "oldSelf.hasValue() || size(self) < 2", "optionalOldSelf": true}),
            ];
            self.perhaps_add_rule(&mut schema, &rules, place);
        }
        schema
    }

    fn perhaps_add_rule(&mut self, schema: &mut Value, rules: &[Value], place: Place) {
        let rule = &rules[self.rng.usize(..rules.len())];
        // A known difference: the server takes `{a: null}` for equal to any other object with one field.
        let compares_nulls =
            rule["rule"] == "self == oldSelf" && schema.to_string().contains("nullable");
        if self.rng.bool() && !compares_nulls && (place.has_old_self || !uses_old_self(rule)) {
            schema[RULES] = json!([rule]);
        }
    }
}

/// A rule cannot see a value that has no type, nor a list or a map of such values.
fn is_typed(schema: &Value) -> bool {
    match schema.get("items").or(schema.get("additionalProperties")) {
        Some(inner) => is_typed(inner),
        None => schema["x-kubernetes-int-or-string"] == true || schema["type"].is_string(),
    }
}

fn uses_old_self(value: &Value) -> bool {
    value.to_string().contains("oldSelf")
}

/// What `schema` may have been before it was tightened: the same shape, and few demands.
pub fn loosened(schema: &Value) -> Value {
    let mut loose = schema.as_object().cloned().unwrap_or_default();
    loose.retain(|keyword, _| !CONSTRAINTS.contains(&keyword.as_str()));
    if schema["type"] == "integer" {
        loose.remove("default");
    }
    for keyword in ["items", "additionalProperties"] {
        if let Some(inner) = loose.get_mut(keyword).filter(|inner| inner.is_object()) {
            *inner = loosened(inner);
        }
    }
    for property in loose
        .get_mut("properties")
        .and_then(Value::as_object_mut)
        .into_iter()
        .flatten()
    {
        *property.1 = loosened(property.1);
    }
    loose.into()
}
