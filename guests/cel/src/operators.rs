//! The binary operators, and indexing.

use std::cmp::Ordering;

use super::budget::{Meter, bounded};
use super::eval::{ALLOCATION, Evaluated};
use super::library::{checked_duration, checked_timestamp};
use super::{Error, List, Value};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operator {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    In,
    Add,
    Subtract,
    Multiply,
    Divide,
    Modulo,
}

impl Operator {
    /// What the server calls it in an error.
    fn name(self) -> &'static str {
        match self {
            Self::Equal => "_==_",
            Self::NotEqual => "_!=_",
            Self::Less => "_<_",
            Self::LessOrEqual => "_<=_",
            Self::Greater => "_>_",
            Self::GreaterOrEqual => "_>=_",
            Self::In => "@in",
            Self::Add => "_+_",
            Self::Subtract => "_-_",
            Self::Multiply => "_*_",
            Self::Divide => "_/_",
            Self::Modulo => "_%_",
        }
    }

    /// It as an expression has it.
    pub fn symbol(self) -> &'static str {
        self.name().trim_matches(['_', '@'])
    }

    fn no_overload(self, left: &Value, right: &Value) -> Error {
        Error::no_overload(self.name(), [left, right])
    }

    pub fn apply(self, left: &Value, right: &Value, meter: &mut Meter) -> Evaluated {
        match self {
            Self::Equal => Ok(equal(left, right, meter)?.into()),
            Self::NotEqual => Ok((!equal(left, right, meter)?).into()),
            Self::Less => Ok(self.order(left, right, meter)?.is_lt().into()),
            Self::LessOrEqual => Ok(self.order(left, right, meter)?.is_le().into()),
            Self::Greater => Ok(self.order(left, right, meter)?.is_gt().into()),
            Self::GreaterOrEqual => Ok(self.order(left, right, meter)?.is_ge().into()),
            Self::In => match right {
                Value::List(items) => Ok(contains(items, left, meter)?.into()),
                Value::Map(map) => {
                    meter.compare(left.size())?;
                    Ok(map.get(left).is_some().into())
                }
                _ => Err(self.no_overload(left, right)),
            },
            _ => self.calculate(left, right, meter),
        }
    }

    pub fn order(self, left: &Value, right: &Value, meter: &mut Meter) -> Result<Ordering, Error> {
        meter.compare(left.size().min(right.size()))?;
        match left.order(right) {
            Some(order) => Ok(order),
            None if left.as_double().is_some() && right.as_double().is_some() => {
                Err(Error::plain("NaN values cannot be ordered"))
            }
            None => Err(self.no_overload(left, right)),
        }
    }

    fn calculate(self, left: &Value, right: &Value, meter: &mut Meter) -> Evaluated {
        use Value::{Bytes, Double, Duration, Int, String, Timestamp, Uint};
        match (self, left, right) {
            (Self::Modulo, Int(i64::MIN), Int(-1)) => Err(Error::plain("integer overflow")),
            (_, Int(left), Int(right)) => {
                let result = self.on_integers((*left).into(), (*right).into())?;
                result
                    .try_into()
                    .map(Int)
                    .map_err(|_| Error::plain("integer overflow"))
            }
            (_, Uint(left), Uint(right)) => {
                let result = self.on_integers((*left).into(), (*right).into())?;
                result
                    .try_into()
                    .map(Uint)
                    .map_err(|_| Error::plain("unsigned integer overflow"))
            }
            (Self::Add, Double(left), Double(right)) => Ok(Double(left + right)),
            (Self::Subtract, Double(left), Double(right)) => Ok(Double(left - right)),
            (Self::Multiply, Double(left), Double(right)) => Ok(Double(left * right)),
            (Self::Divide, Double(left), Double(right)) => Ok(Double(left / right)),
            (Self::Add, String(left), String(right)) => {
                meter.write(left.len() + right.len())?;
                Ok([&**left, &**right].concat().into())
            }
            (Self::Add, Bytes(left), Bytes(right)) => {
                meter.write(left.len() + right.len())?;
                Ok(Bytes([&**left, &**right].concat().into()))
            }
            (Self::Add, Value::List(left), Value::List(right)) => concat(left, right, meter),
            (Self::Add, Duration(left), Duration(right)) => {
                checked_duration(left.checked_add(*right))
            }
            (Self::Subtract, Duration(left), Duration(right)) => {
                checked_duration(left.checked_sub(*right))
            }
            (Self::Add, Timestamp(time), Duration(span))
            | (Self::Add, Duration(span), Timestamp(time)) => {
                checked_timestamp(time.checked_add(*span).ok())
            }
            (Self::Subtract, Timestamp(time), Duration(span)) => {
                checked_timestamp(time.checked_sub(*span).ok())
            }
            (Self::Subtract, Timestamp(left), Timestamp(right)) => {
                checked_duration(Some(left.duration_since(*right)))
            }
            _ => Err(self.no_overload(left, right)),
        }
    }

    /// The result in a type wide enough for both kinds of integer. The caller checks that it fits its own.
    fn on_integers(self, left: i128, right: i128) -> Result<i128, Error> {
        match self {
            Self::Add => Ok(left + right),
            Self::Subtract => Ok(left - right),
            Self::Multiply => Ok(left.saturating_mul(right)),
            Self::Divide => left
                .checked_div(right)
                .ok_or_else(|| Error::plain("division by zero")),
            _ => left
                .checked_rem(right)
                .ok_or_else(|| Error::plain("modulus by zero")),
        }
    }
}

fn concat(left: &List, right: &List, meter: &mut Meter) -> Evaluated {
    meter.steps(ALLOCATION + left.len() + right.len())?;
    if !left.is_atomic() {
        meter.compare(left.extent().size.saturating_add(right.extent().size))?;
    }
    bounded(left.concat(right).into())
}

pub fn equal(left: &Value, right: &Value, meter: &mut Meter) -> Result<bool, Error> {
    // A comparison in order ends with the smaller value, but a set first reads all of its items.
    let size = match (left, right) {
        (Value::List(ours), Value::List(theirs)) if ours.len() != theirs.len() => 1,
        (Value::Map(ours), Value::Map(theirs)) if ours.len() != theirs.len() => 1,
        (Value::List(_), Value::List(_))
        | (Value::Map(_), Value::Map(_))
        | (Value::Optional(Some(_)), Value::Optional(Some(_))) => left.size().max(right.size()),
        _ => left.size().min(right.size()),
    };
    meter.compare(size)?;
    Ok(left == right)
}

pub fn contains(items: &[Value], wanted: &Value, meter: &mut Meter) -> Result<bool, Error> {
    for item in items {
        if equal(wanted, item, meter)? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// `container[key]`, or none if there is nothing there.
pub fn look_up(container: &Value, key: &Value) -> Option<Value> {
    match container {
        Value::List(items) => {
            let index = key
                .as_double()
                .filter(|index| *index >= 0.0 && index.fract() == 0.0)?;
            items.get(index as usize).cloned()
        }
        Value::Map(map) => map.get(key).cloned(),
        _ => None,
    }
}
