//! One thing that is wrong with one field, in the server's words.

use std::collections::BTreeSet;
use std::fmt;

use serde_json::Value;

use crate::Key;

/// The server's kinds of field error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reason {
    Required,
    Invalid,
    WrongType,
    Unsupported,
    TooLong,
    TooMany,
    Duplicate,
    Forbidden,
    /// The server only warns of a field that the schema does not declare.
    Unknown,
}

impl Reason {
    /// Whether the server leaves the rules unevaluated, since their types and costs rest on the schema.
    pub fn blocks_rules(self) -> bool {
        matches!(
            self,
            Self::Required | Self::WrongType | Self::Unsupported | Self::TooLong | Self::TooMany
        )
    }

    fn words(self) -> &'static str {
        match self {
            Self::Required => "Required value",
            Self::Invalid | Self::WrongType => "Invalid value",
            Self::Unsupported => "Unsupported value",
            Self::TooLong => "Too long",
            Self::TooMany => "Too many",
            Self::Duplicate => "Duplicate value",
            Self::Forbidden => "Forbidden",
            Self::Unknown => "Unknown field",
        }
    }
}

/// One thing that is wrong with a custom resource.
#[derive(Clone, Debug, PartialEq)]
pub struct FieldError {
    /// Empty for the whole object.
    pub(crate) field: String,
    pub(crate) reason: Reason,
    value: Option<Value>,
    detail: String,
    /// Whether the message ends by quoting the value once more.
    repeats_value: bool,
}

impl FieldError {
    pub(crate) fn new(field: impl fmt::Display, reason: Reason, detail: impl Into<String>) -> Self {
        Self {
            field: field.to_string(),
            reason,
            value: None,
            detail: detail.into(),
            repeats_value: false,
        }
    }

    pub(crate) fn invalid(
        field: impl fmt::Display,
        value: impl Into<Value>,
        detail: impl Into<String>,
    ) -> Self {
        Self::new(field, Reason::Invalid, detail).with_value(value)
    }

    /// `found` is the name of a type, or a text that lacks the format `expected`.
    pub(crate) fn wrong_type(field: impl fmt::Display, expected: &str, found: &str) -> Self {
        let detail = format!("{field} in body must be of type {expected}");
        let error = Self::new(field, Reason::WrongType, detail).with_value(found);
        Self {
            repeats_value: true,
            ..error
        }
    }

    pub(crate) fn with_value(self, value: impl Into<Value>) -> Self {
        Self {
            value: Some(value.into()),
            ..self
        }
    }

    /// The same error with nothing of the object's content, which may repeat a Secret's.
    pub(crate) fn without_value(self) -> Self {
        Self {
            value: None,
            ..self
        }
    }
}

impl fmt::Display for FieldError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let field = if self.field.is_empty() {
            "<nil>"
        } else {
            &self.field
        };
        write!(f, "{field}: {}", self.reason.words())?;
        // A text is quoted as JSON and never shortened, so that a Secret's value is found and masked.
        match &self.value {
            Some(Value::Number(number)) if number.is_f64() => {
                write!(f, ": {}", float(number.as_f64().unwrap_or_default()))?;
            }
            Some(value) => write!(f, ": {value}")?,
            None => {}
        }
        if !self.detail.is_empty() {
            write!(f, ": {}", self.detail)?;
        }
        if let Some(value) = self.value.as_ref().filter(|_| self.repeats_value) {
            write!(f, ": {value}")?;
        }
        Ok(())
    }
}

/// The message with which the server refuses `target` for these errors.
pub(crate) fn message(target: &Key, errors: &[FieldError]) -> String {
    let mut seen = BTreeSet::new();
    let mut causes = Vec::from_iter(errors.iter().map(FieldError::to_string));
    causes.retain(|cause| seen.insert(cause.clone()));
    let subject = format!(
        "{}.{} {:?} is invalid",
        target.kind.name,
        target.kind.group(),
        target.name
    );
    match causes.as_slice() {
        [cause] => format!("{subject}: {cause}"),
        _ => format!("{subject}: [{}]", causes.join(", ")),
    }
}

/// A number as Go prints a `float64`.
pub(crate) fn float(number: f64) -> String {
    let scientific = format!("{number:e}");
    let (digits, exponent) = scientific.split_once('e').unwrap_or((&scientific, "0"));
    let exponent: i32 = exponent.parse().unwrap_or_default();
    if (-4..6).contains(&exponent) {
        number.to_string()
    } else {
        format!("{digits}e{exponent:+03}")
    }
}

/// The way from an object's root to a value. It is spelled out only for an error.
#[derive(Clone, Copy)]
pub(crate) enum Path<'a> {
    Root,
    Field(&'a Path<'a>, &'a str),
    Key(&'a Path<'a>, &'a str),
    Index(&'a Path<'a>, usize),
}

impl fmt::Display for Path<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Root => Ok(()),
            Self::Field(Self::Root, name) => write!(f, "{name}"),
            Self::Field(parent, name) => write!(f, "{parent}.{name}"),
            Self::Key(parent, key) => write!(f, "{parent}[{key}]"),
            Self::Index(parent, index) => write!(f, "{parent}[{index}]"),
        }
    }
}
