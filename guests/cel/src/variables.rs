//! Where an evaluation gets its variables from.

use super::{Error, Value};

/// The values of an expression's variables. They may be worked out only when they are read.
pub trait Variables {
    /// The value of the declared variable `name`.
    fn get(&mut self, name: &str) -> Result<Value, Error>;

    /// The value of `name.field`, if that can be had without the whole variable.
    fn field(&mut self, _name: &str, _field: &str) -> Option<Result<Value, Error>> {
        None
    }

    /// The map `name`, of which only `key` will be looked up. It may lack the other keys.
    fn narrowed(&mut self, name: &str, _key: &Value) -> Result<Value, Error> {
        self.get(name)
    }

    /// Whether [`Self::narrowed`] saves any work for `name`.
    fn can_narrow(&self, _name: &str) -> bool {
        false
    }
}

impl Variables for &[(&str, Value)] {
    fn get(&mut self, name: &str) -> Result<Value, Error> {
        match self.iter().find(|(given, _)| *given == name) {
            Some((_, value)) => Ok(value.clone()),
            None => Err(Error::detailed("no such attribute(s)", name)),
        }
    }
}
