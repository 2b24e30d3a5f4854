//! Lists, with the meaning that `x-kubernetes-list-type` gives to `==` and `+`.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::ops::Deref;
use std::sync::Arc;

use super::Value;
use super::budget::Extent;

/// A list's `x-kubernetes-list-type`. As on the server, that of the left operand decides.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum ListType {
    /// Order matters, and `+` appends.
    #[default]
    Atomic,
    /// Order does not matter, and `+` appends the items that are new.
    Set,
    /// Order does not matter, and `+` replaces the items that have the same values in these fields.
    Map(Arc<[String]>),
}

/// A list of values. It is cheap to clone.
#[derive(Clone, Debug)]
pub struct List(Arc<Items>);

#[derive(Debug)]
struct Items {
    values: Box<[Value]>,
    list_type: ListType,
    extent: Extent,
}

impl List {
    /// A list of `items`, in their order.
    pub fn new(items: Vec<Value>, list_type: ListType) -> Self {
        let mut extent = Extent::around(items.iter().map(Value::extent));
        if list_type != ListType::Atomic {
            // Items are matched by their identities, which takes longer than to compare them in order.
            extent.size = extent.size.saturating_add(10 * items.len() as u64);
        }
        Self(Arc::new(Items {
            values: items.into(),
            list_type,
            extent,
        }))
    }

    pub(crate) fn extent(&self) -> Extent {
        self.0.extent
    }

    pub(crate) fn is_atomic(&self) -> bool {
        self.0.list_type == ListType::Atomic
    }

    /// `self + other`.
    pub(crate) fn concat(&self, other: &Self) -> Self {
        let mut items = self.to_vec();
        if self.is_atomic() {
            items.extend_from_slice(other);
            return Self::new(items, ListType::Atomic);
        }
        let mut places = self.places();
        for item in other.iter() {
            let place = *places.entry(self.identity(item)).or_insert(items.len());
            match items.get_mut(place) {
                Some(existing) => *existing = item.clone(),
                None => items.push(item.clone()),
            }
        }
        Self::new(items, self.0.list_type.clone())
    }

    fn places(&self) -> BTreeMap<String, usize> {
        self.iter()
            .enumerate()
            .map(|(place, item)| (self.identity(item), place))
            .collect()
    }

    /// What tells `item` from the other items of a set or a map list.
    fn identity(&self, item: &Value) -> String {
        let mut identity = String::new();
        match (&self.0.list_type, item) {
            (ListType::Map(keys), Value::Map(fields)) => {
                for key in keys.iter() {
                    write_identity(fields.field(key).unwrap_or(&Value::Null), &mut identity);
                }
            }
            _ => write_identity(item, &mut identity),
        }
        identity
    }
}

fn write_identity(value: &Value, out: &mut String) {
    match value {
        Value::List(items) => {
            out.push('[');
            for item in items.iter() {
                write_identity(item, out);
            }
            out.push(']');
        }
        Value::Map(map) => {
            out.push('{');
            for (key, value) in map.iter() {
                write_identity(&key.into(), out);
                write_identity(value, out);
            }
            out.push('}');
        }
        // Equal numbers of different types are one item.
        Value::Int(number) => _ = write!(out, "{number},"),
        Value::Uint(number) => _ = write!(out, "{number},"),
        Value::Double(number) => _ = write!(out, "{number},"),
        other => _ = write!(out, "{other:?},"),
    }
}

impl PartialEq for List {
    fn eq(&self, other: &Self) -> bool {
        if self.len() != other.len() {
            return false;
        }
        if self.is_atomic() {
            return self[..] == other[..];
        }
        let places = self.places();
        other.iter().all(|item| {
            places
                .get(&self.identity(item))
                .is_some_and(|place| self[*place] == *item)
        })
    }
}

impl Deref for List {
    type Target = [Value];

    fn deref(&self) -> &[Value] {
        &self.0.values
    }
}

impl FromIterator<Value> for List {
    fn from_iter<I: IntoIterator<Item = Value>>(items: I) -> Self {
        Self::new(items.into_iter().collect(), ListType::Atomic)
    }
}
