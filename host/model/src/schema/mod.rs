//! What the host knows about a kind: its scope, its subresources and the shape of its fields.

mod builtin;
mod catalog;
pub mod openapi;
mod rule;
mod structural;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use catalog::{Catalog, KindInfo, Origin, crd_version};
pub(crate) use rule::Rule;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
pub(crate) use structural::{AdditionalProperties, Bound, Count, Definition, Scale, Structural};

use crate::text;

/// The type of a value, reduced to what merging, comparing and checking need.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Shape {
    /// Unknown. Maps merge by key and lists are replaced whole.
    Any,
    /// Text.
    String,
    /// A whole number.
    Integer,
    /// Any number.
    Number,
    /// True or false.
    Boolean,
    /// A whole number or text.
    IntOrString,
    /// A quantity, which the server respells.
    Quantity,
    /// A named type.
    Ref(String),
    /// A struct or a map.
    Object(Box<ObjectShape>),
    /// A list.
    List(Box<Shape>, ListType),
}

/// The shape of a struct or a map.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ObjectShape {
    /// The declared fields.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub fields: BTreeMap<String, Shape>,
    /// The values that the server gives to missing fields.
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub defaults: Map<String, Value>,
    /// The shape of other keys, if there may be any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rest: Option<Shape>,
    /// Whether it has one owner and is replaced whole.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub atomic: bool,
}

/// How two lists merge.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ListType {
    /// The new one replaces the old.
    #[default]
    Atomic,
    /// Items are told apart by their value.
    Set,
    /// Items are told apart by these fields.
    Keyed(Vec<String>),
}

/// Named types.
pub type Types = BTreeMap<String, Shape>;

/// The shape of one kind.
#[derive(Clone, Debug)]
pub struct Schema {
    types: Arc<Types>,
    root: Shape,
    definition: Option<Arc<Definition>>,
}

impl Schema {
    /// What its CRD asks of a custom kind.
    pub(crate) fn definition(&self) -> Option<&Definition> {
        self.definition.as_deref()
    }

    /// Says which field along `path` no object of this kind can have, if there is one. `*` is any item or value.
    pub fn lacks(&self, path: &[String]) -> Option<String> {
        let mut node = self.root();
        for (index, step) in path.iter().enumerate() {
            node = match (step.as_str(), node.object()) {
                ("*", Some(object)) => node.at(object.rest.as_ref()?),
                ("*", None) => node.item(),
                (name, object) => match node.declared(name) {
                    Some(inner) => inner,
                    None => {
                        let names = object?.fields.keys().map(String::as_str);
                        let near = names.filter(|own| text::is_near(own, name));
                        let field = path[..=index].join(".").replace(".*", "[*]");
                        return Some(format!("{field}{}", text::suggestion(name, near)));
                    }
                },
            };
        }
        None
    }

    pub(crate) fn root(&self) -> Node<'_> {
        Node {
            types: &self.types,
            shape: &Shape::Any,
        }
        .at(&self.root)
    }
}

/// A place in a schema, with references resolved.
#[derive(Clone, Copy)]
pub(crate) struct Node<'a> {
    types: &'a Types,
    pub shape: &'a Shape,
}

impl<'a> Node<'a> {
    /// The `metadata` of any resource.
    pub fn object_meta() -> Self {
        let types = &builtin::BUILTIN.types;
        Self {
            types,
            shape: &types[openapi::OBJECT_META],
        }
    }

    fn at(self, shape: &'a Shape) -> Self {
        let shape = match shape {
            Shape::Ref(name) => self.types.get(name).unwrap_or(&Shape::Any),
            other => other,
        };
        Self { shape, ..self }
    }

    pub fn object(self) -> Option<&'a ObjectShape> {
        if let Shape::Object(object) = self.shape {
            Some(object)
        } else {
            None
        }
    }

    /// None if the schema forbids the field.
    pub fn declared(self, name: &str) -> Option<Self> {
        match self.object() {
            Some(object) => object
                .fields
                .get(name)
                .or(object.rest.as_ref())
                .map(|shape| self.at(shape)),
            None => Some(self.at(&Shape::Any)),
        }
    }

    pub fn field(self, name: &str) -> Self {
        self.declared(name).unwrap_or(self.at(&Shape::Any))
    }

    pub fn item(self) -> Self {
        self.at(if let Shape::List(item, _) = self.shape {
            item
        } else {
            &Shape::Any
        })
    }

    /// Whether `value` has one owner and is replaced whole.
    pub fn is_leaf(self, value: &Value) -> bool {
        match (value, self.shape) {
            (Value::Object(_), _) => self.object().is_some_and(|object| object.atomic),
            (Value::Array(_), Shape::List(_, list)) => *list == ListType::Atomic,
            _ => true,
        }
    }

    /// What tells `item` from the others in this list, as managedFields spell it.
    pub fn identity(self, item: &Value) -> String {
        let Shape::List(_, ListType::Keyed(keys)) = self.shape else {
            return format!("v:{item}");
        };
        let default = |key: &str| self.item().object()?.defaults.get(key);
        let fields = keys
            .iter()
            .filter_map(|key| Some((key.clone(), item.get(key).or_else(|| default(key))?.clone())));
        format!("k:{}", Value::Object(fields.collect()))
    }
}
