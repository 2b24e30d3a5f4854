//! Why a scenario fails.

use trimtab_files::Place;

use crate::format::Oracle;

/// An expectation or an invariant that does not hold.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation {
    /// What does not hold, in one line.
    pub title: String,
    /// Where the scenario asks for it. A built-in invariant has no place.
    pub place: Option<Place>,
    /// What was found. In a diff, lines start with `- ` for what was expected and `+ ` for what was there.
    pub details: Vec<String>,
    /// The oracle that found it.
    pub oracle: Option<Oracle>,
}

impl Violation {
    /// A violation of something that every scenario asks for.
    pub fn new(title: impl Into<String>, details: impl IntoIterator<Item = String>) -> Self {
        Self {
            title: title.into(),
            place: None,
            details: details.into_iter().collect(),
            oracle: None,
        }
    }

    pub(crate) fn of(
        oracle: Oracle,
        title: &str,
        details: impl IntoIterator<Item = String>,
    ) -> Self {
        Self {
            oracle: Some(oracle),
            ..Self::new(title, details)
        }
    }

    /// Host and cluster were still busy when their time was up.
    pub fn does_not_settle(details: impl IntoIterator<Item = String>) -> Self {
        Self::new("it does not settle", details)
    }

    /// Points the violation at the line of the scenario that asks for it.
    pub fn at(self, place: &Place) -> Self {
        Self {
            place: Some(place.clone()),
            ..self
        }
    }
}
