//! The fields of an object that can be edited.

use jsonptr::PointerBuf;
use serde_json::{Map, Value};
use trimtab_model::write::LAST_APPLIED;

use super::values;

/// Deeper fields are not tried, unless the sample has them.
const MAX_SCHEMA_DEPTH: usize = 6;

/// One place in an object.
#[derive(Clone)]
pub(super) struct Field<'a> {
    pub steps: Vec<Step>,
    /// Its own schema, and those of the values that hold it, from the root down. Each may be null.
    pub schemas: Vec<&'a Value>,
}

#[derive(Clone, PartialEq)]
pub(super) enum Step {
    Key(String),
    /// The first item of a list.
    First,
}

impl<'a> Field<'a> {
    pub fn root(schema: &'a Value) -> Self {
        Self {
            steps: Vec::new(),
            schemas: vec![schema],
        }
    }

    pub fn inner(&self, step: Step) -> Self {
        let schema = match &step {
            Step::Key(name) => self.schema()["properties"]
                .get(name)
                .unwrap_or(&self.schema()["additionalProperties"]),
            Step::First => &self.schema()["items"],
        };
        let mut inner = self.clone();
        inner.steps.push(step);
        inner.schemas.push(schema);
        inner
    }

    pub fn schema(&self) -> &'a Value {
        self.schemas[self.steps.len()]
    }

    /// The last key on the way to it.
    pub fn key(&self) -> &str {
        let mut keys = self.steps.iter().rev().filter_map(|step| match step {
            Step::Key(name) => Some(name.as_str()),
            Step::First => None,
        });
        keys.next().unwrap_or_default()
    }

    /// As in `spec.ports[0].name`.
    pub fn name(&self) -> String {
        let mut name = String::new();
        for step in &self.steps {
            match step {
                Step::Key(key) if name.is_empty() => name += key,
                Step::Key(key) => name += &format!(".{key}"),
                Step::First => name += "[0]",
            }
        }
        name
    }

    pub fn pointer(&self) -> PointerBuf {
        PointerBuf::from_tokens(self.steps.iter().map(|step| match step {
            Step::Key(name) => name.as_str(),
            Step::First => "0",
        }))
    }

    pub fn value<'v>(&self, object: &'v Value) -> &'v Value {
        object
            .pointer(self.pointer().as_str())
            .unwrap_or(&Value::Null)
    }

    /// `object` with this field set, or with null removed. A map that is made on the way gets what it requires.
    pub fn with(&self, object: &Value, value: Value) -> Option<Value> {
        let mut edited = object.clone();
        let (last, parents) = self.steps.split_last()?;
        let mut place = &mut edited;
        for (step, schema) in parents.iter().zip(&self.schemas[1..]) {
            place = match step {
                Step::Key(name) => {
                    let made = || {
                        Some(values::smallest(schema))
                            .filter(Value::is_object)
                            .unwrap_or(Map::new().into())
                    };
                    place.as_object_mut()?.entry(name).or_insert_with(made)
                }
                Step::First => place.get_mut(0)?,
            };
        }
        match (last, value) {
            (Step::Key(name), Value::Null) => drop(place.as_object_mut()?.remove(name)),
            (Step::Key(name), value) => drop(place.as_object_mut()?.insert(name.clone(), value)),
            (Step::First, Value::Null) => drop(place.as_array_mut()?.remove(0)),
            (Step::First, value) => *place.get_mut(0)? = value,
        }
        Some(edited)
    }
}

/// The fields that `sample` has or `schema` declares, and those at `mentioned`. The shallowest come first.
pub(super) fn of<'a>(
    sample: &Value,
    schema: &'a Value,
    mentioned: &[Vec<String>],
) -> Vec<Field<'a>> {
    let root = Field::root(schema);
    let mut fields = Vec::new();
    for top in children(&root, sample) {
        if !["apiVersion", "kind", "metadata", "status"].contains(&top.key()) {
            add(top, sample, &mut fields);
        }
    }
    let metadata = Field::root(&Value::Null).inner(Step::Key("metadata".into()));
    for map in ["labels", "annotations"] {
        fields.extend(children(&metadata.inner(Step::Key(map.into())), sample));
    }
    fields.retain(|field| field.key() != LAST_APPLIED);

    for path in mentioned {
        let field = path.iter().fold(root.clone(), |field, key| {
            field.inner(Step::Key(key.clone()))
        });
        if fields.iter().all(|known| known.steps != field.steps) {
            fields.push(field);
        }
    }
    fields.sort_by_key(|field| (field.value(sample).is_null(), field.steps.len()));
    fields
}

fn add<'a>(field: Field<'a>, sample: &Value, fields: &mut Vec<Field<'a>>) {
    for inner in children(&field, sample) {
        if inner.steps.len() <= MAX_SCHEMA_DEPTH || !inner.value(sample).is_null() {
            add(inner, sample, fields);
        }
    }
    fields.push(field);
}

fn children<'a>(field: &Field<'a>, sample: &Value) -> Vec<Field<'a>> {
    let value = field.value(sample);
    if value.get(0).is_some() {
        return vec![field.inner(Step::First)];
    }
    let mut names = Vec::new();
    for map in [value, &field.schema()["properties"]] {
        names.extend(map.as_object().into_iter().flat_map(Map::keys));
    }
    names.sort();
    names.dedup();
    names
        .into_iter()
        .map(|name| field.inner(Step::Key(name.clone())))
        .collect()
}
