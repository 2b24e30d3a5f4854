//! The comparisons that an evaluation made, which show a person why it came out as it did.

use std::fmt::{self, Display};

use super::Value;

/// How much of a value is shown.
const SHOWN_BYTES: usize = 200;

/// An operator or a function that gave true or false.
#[derive(Clone, Debug)]
pub struct Comparison {
    pub(super) name: &'static str,
    pub(super) is_operator: bool,
    pub(super) operands: Vec<Value>,
    pub(super) result: bool,
}

fn show(value: &Value) -> String {
    let mut text = match value.to_json() {
        Ok(Some(json)) => json.to_string(),
        Ok(None) => "optional.none()".into(),
        Err(_) => format!("a {}", value.type_name()),
    };
    if text.len() > SHOWN_BYTES {
        text.truncate(text.floor_char_boundary(SHOWN_BYTES));
        text.push('…');
    }
    text
}

impl Display for Comparison {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.name;
        let operands: Vec<_> = self.operands.iter().map(show).collect();
        if self.is_operator {
            write!(formatter, "{}", operands.join(&format!(" {name} ")))?;
        } else {
            write!(formatter, "{name}({})", operands.join(", "))?;
        }
        write!(formatter, " is {}", self.result)
    }
}
