//! Searches by regular expression.

use super::{Style, string_list, strings};
use crate::budget::Meter;
use crate::eval::Evaluated;
use crate::pattern::Pattern;
use crate::{Error, Value};

/// A function whose second argument is a regular expression.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Search {
    Matches,
    Find,
    FindAll,
}

impl Search {
    pub fn name(self) -> &'static str {
        match self {
            Self::Matches => "matches",
            Self::Find => "find",
            Self::FindAll => "findAll",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        [Self::Matches, Self::Find, Self::FindAll]
            .into_iter()
            .find(|search| search.name() == name)
    }

    pub fn find(name: &str, style: Style, arguments: usize) -> Option<Self> {
        let search = Self::named(name)?;
        match (search, style, arguments) {
            (Self::Matches, _, 2) | (_, Style::Member, 2) | (Self::FindAll, Style::Member, 3) => {
                Some(search)
            }
            _ => None,
        }
    }

    pub fn run(self, pattern: &Pattern, arguments: &[Value], meter: &mut Meter) -> Evaluated {
        let (Value::String(text), Some(limit)) = (&arguments[0], strings::limit(&arguments[2..]))
        else {
            return Err(Error::no_overload(self.name(), arguments));
        };
        let worst = text.len().saturating_mul(pattern.width());
        meter.read(worst)?;
        match self {
            Self::Matches => Ok(pattern.is_match(text).into()),
            Self::Find => {
                let found = pattern.find_all(text).next().unwrap_or_default();
                meter.write(found.len())?;
                Ok(found.into())
            }
            Self::FindAll => {
                let mut found = Vec::new();
                for each in pattern.find_all(text).take(limit) {
                    // The search for one match may read to the end of the text.
                    meter.read(worst.saturating_add(100))?;
                    found.push(each);
                }
                string_list(found.into_iter(), meter)
            }
        }
    }
}

/// Compiles a regular expression that is known only now.
pub fn compile_pattern(text: &str, meter: &mut Meter) -> Result<Pattern, Error> {
    meter.steps(500 + 10 * text.len().min(1_000_000))?;
    match Pattern::new(text) {
        Ok(pattern) => {
            meter.steps(10 * pattern.size())?;
            Ok(pattern)
        }
        Err(error) => {
            // One that is too large fails only after much work.
            meter.steps(100_000)?;
            Err(Error::detailed("error parsing regexp", &error.to_string()))
        }
    }
}
