//! Why an expression is refused, and why one fails.

use std::fmt::{self, Display};

use super::Value;

/// The longest text that an error quotes.
const QUOTED_BYTES: usize = 256;

/// Why an expression is refused, and where.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CompileError {
    /// The line within the expression, from 1.
    pub line: usize,
    /// The character within that line, from 1.
    pub column: usize,
    /// What is wrong there.
    pub cause: Cause,
}

impl CompileError {
    pub(crate) fn at(text: &str, offset: usize, cause: Cause) -> Self {
        let (line, column) = position(text, offset);
        Self {
            line,
            column,
            cause,
        }
    }
}

/// The line and column of the byte at `offset`.
pub(crate) fn position(text: &str, offset: usize) -> (usize, usize) {
    let before = &text[..offset];
    let line = before.matches('\n').count() + 1;
    let column = before.chars().rev().take_while(|c| *c != '\n').count() + 1;
    (line, column)
}

/// What is wrong with an expression.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cause {
    /// It does not parse, or has a literal that can never be right, such as a bad regular expression.
    Syntax(String),
    /// No function has this name.
    UnknownFunction(String),
    /// The function exists, but is not called in this way or with this many arguments.
    WrongArguments(String),
    /// This variable is not declared.
    UnknownVariable(String),
    /// It is too long, or nested too deeply.
    Limit(String),
}

impl Display for Cause {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Syntax(message) | Self::Limit(message) => formatter.write_str(message),
            Self::UnknownFunction(name) => write!(formatter, "unknown function `{name}`"),
            Self::WrongArguments(name) => {
                write!(formatter, "`{name}` does not take these arguments")
            }
            Self::UnknownVariable(name) => write!(formatter, "unknown variable `{name}`"),
        }
    }
}

impl Display for CompileError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.line > 1 {
            write!(formatter, "line {}, ", self.line)?;
        }
        write!(formatter, "column {}: {}", self.column, self.cause)
    }
}

impl std::error::Error for CompileError {}

/// Why an evaluation failed. It is displayed in the API server's words.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Error {
    /// A map lacks this key.
    NoSuchKey {
        /// The key.
        key: String,
        /// Whether the key is written in the expression. Otherwise it may come from a variable.
        is_literal: bool,
    },
    /// A function or an operator got the wrong types. It holds the call with types only: `size(int)`.
    NoSuchOverload(String),
    /// Anything else that is wrong with a value.
    Invalid {
        /// What went wrong. It never quotes a value.
        cause: &'static str,
        /// More about it, which may quote a value, or be empty.
        detail: String,
    },
    /// A variable could not be worked out. The text is that of whoever gives the variables.
    Variable(String),
    /// This evaluation cost more than one may.
    CostLimit,
    /// The evaluations that share the budget cost more than they may together.
    BudgetSpent,
}

impl Error {
    pub(crate) fn plain(cause: &'static str) -> Self {
        Self::Invalid {
            cause,
            detail: String::new(),
        }
    }

    pub(crate) fn detailed(cause: &'static str, detail: &str) -> Self {
        Self::Invalid {
            cause,
            detail: quotable(detail),
        }
    }

    /// `text` cannot be parsed, because of `flaw`.
    pub(crate) fn unparsable(cause: &'static str, text: &str, flaw: &str) -> Self {
        let detail = if text.len() > QUOTED_BYTES {
            format!("parse {}: {flaw}", quotable(text))
        } else {
            format!("parse {text:?}: {flaw}")
        };
        Self::Invalid { cause, detail }
    }

    pub(crate) fn no_such_key(key: &str, is_literal: bool) -> Self {
        Self::NoSuchKey {
            key: quotable(key),
            is_literal,
        }
    }

    pub(crate) fn no_overload<'v>(
        function: &str,
        arguments: impl IntoIterator<Item = &'v Value>,
    ) -> Self {
        let types = Vec::from_iter(arguments.into_iter().map(Value::type_name));
        Self::NoSuchOverload(format!("{function}({})", types.join(", ")))
    }

    /// It in words for the expression's author. Without `may_quote` it shows no value.
    pub fn advice(&self, may_quote: bool) -> String {
        match self {
            Self::NoSuchKey { key, is_literal } if *is_literal || may_quote => {
                let is_word = key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
                let optional = if is_word {
                    format!(".?{key}")
                } else {
                    format!("[?'{key}']")
                };
                format!(
                    "there is no `{key}`; write `{optional}.orValue(…)` where it may be missing"
                )
            }
            Self::NoSuchKey { .. } => {
                "a key is missing; write `[?KEY].orValue(…)` where it may be".into()
            }
            Self::NoSuchOverload(call) => format!("no such overload: {call}"),
            Self::Invalid { cause, .. } if !may_quote => cause.to_string(),
            _ => self.to_string(),
        }
    }

    /// Whether it ends the evaluation even where `&&`, `||` or a macro would overlook an error.
    pub fn is_over_budget(&self) -> bool {
        matches!(self, Self::CostLimit | Self::BudgetSpent)
    }
}

/// A text is quoted whole or not at all, since the host could not tell the start of a Secret's value for one.
fn quotable(text: &str) -> String {
    if text.len() > QUOTED_BYTES {
        return format!("a text of {} bytes", text.len());
    }
    text.into()
}

impl Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoSuchKey { key, .. } => write!(formatter, "no such key: {key}"),
            Self::NoSuchOverload(_) => formatter.write_str("no such overload"),
            Self::Invalid { cause, detail } if detail.is_empty() => formatter.write_str(cause),
            Self::Invalid { cause, detail } => write!(formatter, "{cause}: {detail}"),
            Self::Variable(message) => formatter.write_str(message),
            Self::CostLimit => {
                formatter.write_str("operation cancelled: actual cost limit exceeded")
            }
            Self::BudgetSpent => formatter.write_str("ran out of cost budget"),
        }
    }
}

impl std::error::Error for Error {}
