//! Takes parts out of JSON text without building the rest.

use std::borrow::{Borrow, Cow};
use std::collections::BTreeMap;

use serde::de::value::SeqAccessDeserializer;
use serde::de::{DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

/// Some fields of an object, as a tree of names. One with no names below it is taken whole.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Parts(BTreeMap<String, Parts>);

#[derive(Serialize, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Name<'a>(#[serde(borrow)] pub Cow<'a, str>);

impl Borrow<str> for Name<'_> {
    fn borrow(&self) -> &str {
        &self.0
    }
}

/// How many lists and maps `json` nests. Up to a hundred it may say too many.
pub(crate) fn depth(json: &str) -> usize {
    // An empty map adds at most one level in all, and managedFields are mostly those.
    let bytes = json.as_bytes();
    let pairs = bytes.iter().zip(bytes.iter().skip(1));
    let opens_a_level = |(byte, next): (&u8, &u8)| matches!(byte, b'{' | b'[') && *next != b'}';
    let at_most = 1 + pairs
        .map(|pair| usize::from(opens_a_level(pair)))
        .sum::<usize>();
    if at_most <= 100 {
        return at_most;
    }
    let (mut bytes, mut in_text, mut depth, mut deepest) = (json.bytes(), false, 0usize, 0);
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => drop(bytes.next()),
            b'"' => in_text = !in_text,
            b'{' | b'[' if !in_text => (depth, deepest) = (depth + 1, deepest.max(depth + 1)),
            b'}' | b']' if !in_text => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    deepest
}

/// The fields of a map, each still as text.
pub(crate) type Fields<'a> = BTreeMap<Name<'a>, &'a RawValue>;

pub(crate) fn split(json: &str) -> serde_json::Result<Fields<'_>> {
    serde_json::from_str(json)
}

impl Parts {
    /// An object's identity and metadata, and the fields that `paths` name, such as `spec.replicas`.
    pub fn of<'a>(paths: impl IntoIterator<Item = &'a str>) -> Self {
        let mut parts = Self::default();
        let mut paths = Vec::from_iter(["apiVersion", "kind", "metadata"].into_iter().chain(paths));
        // A field that is wanted whole comes last, and replaces the names below it.
        paths.sort_by_key(|path| std::cmp::Reverse(path.len()));
        for path in paths {
            path.split('.')
                .fold(&mut parts, |parts, name| {
                    parts.0.entry(name.into()).or_default()
                })
                .0
                .clear();
        }
        parts
    }

    /// The parts of one top-level field, if any of it is taken.
    pub(crate) fn below(&self, name: &str) -> Option<&Self> {
        self.0.get(name)
    }

    /// The dotted path of each field that is taken whole.
    pub fn paths(&self) -> Vec<String> {
        let mut paths = Vec::new();
        for (name, below) in &self.0 {
            if below.0.is_empty() {
                paths.push(name.clone());
            }
            paths.extend(below.paths().iter().map(|rest| format!("{name}.{rest}")));
        }
        paths
    }

    /// The entries of managedFields, with only the top-level fields that are among these.
    pub(crate) fn take_owners(&self, json: &str) -> serde_json::Result<Value> {
        let owned = Self(
            self.0
                .keys()
                .map(|name| (format!("f:{name}"), Self::default()))
                .collect(),
        );
        let field = |(name, text): (Name<'_>, &RawValue)| {
            let value = if name.0 == "fieldsV1" {
                owned.take(text.get())
            } else {
                text.get().parse()
            };
            Ok((name.0.into_owned(), value?))
        };
        let entries: Vec<BTreeMap<Name<'_>, &RawValue>> = serde_json::from_str(json)?;
        entries
            .into_iter()
            .map(|entry| {
                entry
                    .into_iter()
                    .map(field)
                    .collect::<serde_json::Result<Value>>()
            })
            .collect()
    }

    /// These parts of `json`. What is not a map is taken whole.
    pub(crate) fn take(&self, json: &str) -> serde_json::Result<Value> {
        self.deserialize(&mut serde_json::Deserializer::from_str(json))
    }
}

impl<'de> DeserializeSeed<'de> for &Parts {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, text: D) -> Result<Value, D::Error> {
        if self.0.is_empty() {
            Value::deserialize(text)
        } else {
            text.deserialize_any(self)
        }
    }
}

/// Reads the text once, and passes over the fields that are not wanted.
impl<'de> Visitor<'de> for &Parts {
    type Value = Value;

    fn expecting(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("JSON")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Value, A::Error> {
        let mut taken = Map::new();
        while let Some(Name(name)) = fields.next_key()? {
            if let Some(parts) = self.0.get(&*name) {
                taken.insert(name.into_owned(), fields.next_value_seed(parts)?);
            } else {
                fields.next_value::<IgnoredAny>()?;
            }
        }
        Ok(Value::Object(taken))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Value, A::Error> {
        Value::deserialize(SeqAccessDeserializer::new(items))
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(text.into())
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Value, E> {
        Ok(flag.into())
    }

    fn visit_i64<E>(self, number: i64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_u64<E>(self, number: u64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_f64<E>(self, number: f64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn it_takes_what_is_named_and_the_metadata() {
        let object = json!({"kind": "K", "metadata": {"a": 1}, "spec": {"a\"": 1, "b": {"c": 2, "d": 3}, "e": [4]}, "status": {"f": 5, "g": 6}});
        let parts = Parts::of([
            "spec.b.c",
            "spec.e.x",
            "spec.missing.y",
            "status",
            "status.f",
            "metadata.b",
        ]);
        let expected = json!({"kind": "K", "metadata": {"a": 1}, "spec": {"b": {"c": 2}, "e": [4]}, "status": {"f": 5, "g": 6}});
        assert_eq!(parts.take(&object.to_string()).unwrap(), expected);

        for no_map in [
            json!(null),
            json!(true),
            json!(-1),
            json!(1),
            json!(0.5),
            json!("a"),
            json!([{"z": 1}]),
        ] {
            let object = json!({"spec": no_map});
            assert_eq!(parts.take(&object.to_string()).unwrap(), object);
        }
    }
}
