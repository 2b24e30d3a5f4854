//! The `options` of the typed WIT: the JSON by which a frozen interface grows.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use crate::error::{Invalid, Malformed};

/// Options by name. Each stays text until it is taken, so it is parsed once, into its own type.
#[derive(Default)]
pub struct Options<'a>(BTreeMap<String, &'a RawValue>);

impl<'a> Options<'a> {
    /// Splits a JSON object. No text means no options.
    pub fn read(text: Option<&'a str>) -> Result<Self, Invalid> {
        match text {
            Some(text) => serde_json::from_str(text)
                .map(Self)
                .map_err(|_| Invalid::Options),
            None => Ok(Self::default()),
        }
    }

    /// Whether there is none but those in `names`.
    pub(crate) fn are_among(&self, names: &[&str]) -> bool {
        self.0.keys().all(|name| names.contains(&name.as_str()))
    }

    /// Takes one option. If it is missing or null, it has its type's default.
    pub(crate) fn take<T: DeserializeOwned + Default>(
        &mut self,
        name: &'static str,
    ) -> Result<T, Invalid> {
        let Some(text) = self.0.remove(name) else {
            return Ok(T::default());
        };
        serde_json::from_str::<Option<T>>(text.get())
            .map(Option::unwrap_or_default)
            .map_err(|error| Invalid::Option(name, Malformed::new(error)))
    }

    /// Refuses any that has not been taken. A module that needs a newer host must not half work.
    pub fn refuse_the_rest(self) -> Result<(), Invalid> {
        match self.0.into_keys().next() {
            Some(name) => Err(Invalid::UnknownOption(name)),
            None => Ok(()),
        }
    }
}
