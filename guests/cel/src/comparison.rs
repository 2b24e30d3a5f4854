//! The comparisons that an evaluation made, which show a person why it came out as it did.

use std::fmt::{self, Display};

use super::Value;

/// An operator or a function that gave true or false. It is displayed with its whole operands, so that they
/// can be masked before they are cut.
#[derive(Clone, Debug)]
pub struct Comparison {
    pub(crate) name: &'static str,
    pub(crate) is_operator: bool,
    pub(crate) operands: Vec<Value>,
    pub(crate) result: bool,
}

fn show(value: &Value) -> String {
    match value.to_json() {
        Ok(Some(json)) => json.to_string(),
        Ok(None) => "optional.none()".into(),
        Err(_) => format!("a {}", value.type_name()),
    }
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
