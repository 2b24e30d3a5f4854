//! Maps, which also stand for objects.

use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;

use super::Value;
use super::budget::Extent;

/// What a map can have as a key.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Key {
    /// A `bool`.
    Bool(bool),
    /// An `int`.
    Int(i64),
    /// A `uint`.
    Uint(u64),
    /// A `string`.
    String(Arc<str>),
}

impl Key {
    pub(crate) fn of(value: &Value) -> Option<Self> {
        match value {
            Value::Bool(value) => Some(Self::Bool(*value)),
            Value::Int(number) => Some(Self::Int(*number)),
            Value::Uint(number) => Some(Self::Uint(*number)),
            Value::String(text) => Some(Self::String(text.clone())),
            _ => None,
        }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(value) => value.fmt(formatter),
            Self::Int(number) => number.fmt(formatter),
            Self::Uint(number) => number.fmt(formatter),
            Self::String(text) => text.fmt(formatter),
        }
    }
}

impl From<&str> for Key {
    fn from(text: &str) -> Self {
        Self::String(text.into())
    }
}

impl From<String> for Key {
    fn from(text: String) -> Self {
        Self::String(text.into())
    }
}

impl From<&Key> for Value {
    fn from(key: &Key) -> Self {
        match key {
            Key::Bool(value) => Self::Bool(*value),
            Key::Int(number) => Self::Int(*number),
            Key::Uint(number) => Self::Uint(*number),
            Key::String(text) => Self::String(text.clone()),
        }
    }
}

/// A map, in the order of its keys so that every evaluation goes alike. It is cheap to clone.
///
/// Collect one from pairs of a key and a value. Of two pairs with one key, the later stays.
#[derive(Clone, Debug)]
pub struct Map(Arc<Entries>);

#[derive(Debug)]
struct Entries {
    sorted: Box<[(Key, Value)]>,
    extent: Extent,
}

impl Map {
    /// The value under a string key.
    pub fn field(&self, name: &str) -> Option<&Value> {
        self.search(|key| match key {
            Key::String(text) => (**text).cmp(name),
            _ => Ordering::Less,
        })
    }

    /// The value under `key`. A number finds an equal number of another type.
    pub fn get(&self, key: &Value) -> Option<&Value> {
        let number = match key {
            Value::String(name) => return self.field(name),
            Value::Bool(value) => return self.search(|key| key.cmp(&Key::Bool(*value))),
            Value::Int(number) => i128::from(*number),
            Value::Uint(number) => i128::from(*number),
            Value::Double(number) if number.fract() == 0.0 => *number as i128,
            _ => return None,
        };
        let signed = i64::try_from(number).map(Key::Int);
        let unsigned = u64::try_from(number).map(Key::Uint);
        signed
            .iter()
            .chain(&unsigned)
            .find_map(|wanted| self.search(|key| key.cmp(wanted)))
    }

    fn search(&self, compare: impl Fn(&Key) -> Ordering) -> Option<&Value> {
        let place = self
            .0
            .sorted
            .binary_search_by(|(key, _)| compare(key))
            .ok()?;
        Some(&self.0.sorted[place].1)
    }

    /// Its keys and values.
    pub fn iter(&self) -> impl Iterator<Item = (&Key, &Value)> {
        self.0.sorted.iter().map(|(key, value)| (key, value))
    }

    /// How many keys it has.
    pub fn len(&self) -> usize {
        self.0.sorted.len()
    }

    /// Whether it has no key.
    pub fn is_empty(&self) -> bool {
        self.0.sorted.is_empty()
    }

    pub(crate) fn extent(&self) -> Extent {
        self.0.extent
    }
}

impl PartialEq for Map {
    fn eq(&self, other: &Self) -> bool {
        self.len() == other.len()
            && self
                .iter()
                .all(|(key, value)| other.get(&key.into()).is_some_and(|theirs| value == theirs))
    }
}

impl<K: Into<Key>> FromIterator<(K, Value)> for Map {
    fn from_iter<I: IntoIterator<Item = (K, Value)>>(pairs: I) -> Self {
        let mut sorted = Vec::from_iter(pairs.into_iter().map(|(key, value)| (key.into(), value)));
        if !sorted.is_sorted_by(|left, right| left.0 < right.0) {
            // The sort is stable, and `dedup_by` keeps the first of a run.
            sorted.reverse();
            sorted.sort_by(|left, right| left.0.cmp(&right.0));
            sorted.dedup_by(|left, right| left.0 == right.0);
        }
        let parts = sorted
            .iter()
            .flat_map(|(key, value)| [Value::from(key).extent(), value.extent()]);
        let extent = Extent::around(parts);
        Self(Arc::new(Entries {
            sorted: sorted.into(),
            extent,
        }))
    }
}
