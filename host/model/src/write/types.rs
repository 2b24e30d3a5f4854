//! Holds the body of a request to the types of its kind.

use std::collections::BTreeSet;

use serde_json::{Map, Value};

use crate::schema::{ListType, Node, ObjectShape, Shape};
use crate::validation::Placeholders;
use crate::{quantity, text};

#[derive(Clone, Copy)]
pub(super) struct TypeCheck<'a> {
    /// Only an apply refuses unknown fields and repeated items. Other writes drop unknown fields.
    pub is_apply: bool,
    /// The server leaves it to a CRD's validation to tell a fraction from an integer.
    pub has_crd: bool,
    pub unknown: Placeholders<'a>,
}

impl TypeCheck<'_> {
    /// The error starts with the path from `node` down.
    pub fn check(self, node: Node<'_>, value: &Value) -> Result<(), String> {
        if value.is_null() || self.unknown.is(value) {
            return Ok(());
        }
        let is_integer = value
            .as_f64()
            .is_some_and(|number| self.has_crd || number.fract() == 0.0);
        let (fits, expected) = match (node.shape, value) {
            (Shape::Any | Shape::Ref(_), _) => return Ok(()),
            (Shape::Object(shape), Value::Object(map)) => return self.check_map(node, shape, map),
            (Shape::List(_, list), Value::Array(items)) => {
                return self.check_list(node, list, items);
            }
            (Shape::Object(_), _) => (false, "a map"),
            (Shape::List(..), _) => (false, "a list"),
            (Shape::String, _) => (value.is_string(), "a string"),
            (Shape::Integer, _) => (is_integer, "an integer"),
            (Shape::Number, _) => (value.is_number(), "a number"),
            (Shape::Boolean, _) => (value.is_boolean(), "true or false"),
            (Shape::IntOrString, _) => (is_integer || value.is_string(), "an integer or a string"),
            (Shape::Quantity, _) => (
                value.is_number() || value.as_str().and_then(quantity::canonical).is_some(),
                "a quantity",
            ),
        };
        if fits {
            Ok(())
        } else {
            Err(format!(" must be {expected}"))
        }
    }

    fn check_map(
        self,
        node: Node<'_>,
        shape: &ObjectShape,
        map: &Map<String, Value>,
    ) -> Result<(), String> {
        for (name, value) in map {
            if let Some(field) = node.declared(name) {
                self.check(field, value)
                    .map_err(|error| format!(".{name}{error}"))?;
            } else if self.is_apply {
                let hint = text::suggestion(name, shape.fields.keys().map(String::as_str));
                return Err(format!(".{name} is not declared in the schema{hint}"));
            }
        }
        Ok(())
    }

    fn check_list(self, node: Node<'_>, list: &ListType, items: &[Value]) -> Result<(), String> {
        let mut seen = BTreeSet::new();
        for (index, item) in items.iter().enumerate() {
            if self.is_apply && *list != ListType::Atomic && !seen.insert(node.identity(item)) {
                return Err(format!("[{index}] repeats an earlier entry"));
            }
            self.check(node.item(), item)
                .map_err(|error| format!("[{index}]{error}"))?;
        }
        Ok(())
    }
}
