//! Conversions between types, `size`, and the unary operators.

use super::opaque::Typed;
use super::{Function, MISMATCH, count, global, member, time};
use crate::budget::Meter;
use crate::eval::Evaluated;
use crate::{Error, Value};

pub const FUNCTIONS: &[Function] = &[
    global("!_", 1..=1, not),
    global("-_", 1..=1, negate),
    global("size", 1..=1, size),
    member("size", 1..=1, size),
    global("bool", 1..=1, to_bool),
    global("bytes", 1..=1, to_bytes),
    global("double", 1..=1, to_double),
    global("dyn", 1..=1, |arguments, _| Ok(arguments[0].clone())),
    global("int", 1..=1, to_int),
    global("string", 1..=1, to_string),
    global("type", 1..=1, |arguments, _| {
        Ok(Value::Type(arguments[0].type_name()))
    }),
    global("uint", 1..=1, to_uint),
];

const TYPES: [&str; 15] = [
    "bool",
    "bytes",
    "double",
    "google.protobuf.Duration",
    "google.protobuf.Timestamp",
    "int",
    "list",
    "map",
    "net.CIDR",
    "net.IP",
    "null_type",
    "optional_type",
    "string",
    "type",
    "uint",
];

pub fn type_named(name: &str) -> Option<Value> {
    TYPES.into_iter().find(|own| *own == name).map(Value::Type)
}

fn not(arguments: &[Value], _: &mut Meter) -> Evaluated {
    match arguments {
        [Value::Bool(value)] => Ok(Value::Bool(!value)),
        _ => MISMATCH,
    }
}

fn negate(arguments: &[Value], _: &mut Meter) -> Evaluated {
    match arguments {
        [Value::Int(number)] => number
            .checked_neg()
            .map(Value::Int)
            .ok_or(Error::plain("integer overflow")),
        [Value::Double(number)] => Ok(Value::Double(-number)),
        _ => MISMATCH,
    }
}

fn size(arguments: &[Value], _: &mut Meter) -> Evaluated {
    match arguments {
        [Value::String(text)] => Ok(count(text.chars().count())),
        [Value::Bytes(bytes)] => Ok(count(bytes.len())),
        [Value::List(items)] => Ok(count(items.len())),
        [Value::Map(map)] => Ok(count(map.len())),
        _ => MISMATCH,
    }
}

fn to_bool(arguments: &[Value], _: &mut Meter) -> Evaluated {
    match arguments {
        [Value::Bool(value)] => Ok(Value::Bool(*value)),
        [Value::String(text)] => match &**text {
            "1" | "t" | "T" | "true" | "True" | "TRUE" => Ok(Value::Bool(true)),
            "0" | "f" | "F" | "false" | "False" | "FALSE" => Ok(Value::Bool(false)),
            _ => Err(Error::plain(
                "type conversion error from 'string' to 'bool'",
            )),
        },
        _ => MISMATCH,
    }
}

fn to_bytes(arguments: &[Value], _: &mut Meter) -> Evaluated {
    match arguments {
        [Value::Bytes(bytes)] => Ok(Value::Bytes(bytes.clone())),
        [Value::String(text)] => Ok(Value::Bytes(text.as_bytes().into())),
        _ => MISMATCH,
    }
}

fn to_double(arguments: &[Value], _: &mut Meter) -> Evaluated {
    let [Value::String(text)] = arguments else {
        return arguments[0]
            .as_double()
            .map_or(MISMATCH, |number| Ok(number.into()));
    };
    match text.parse::<f64>() {
        // Rust reads digits that are out of range as infinity, and Go refuses them.
        Ok(number) if number.is_finite() || !text.contains(|c: char| c.is_ascii_digit()) => {
            Ok(number.into())
        }
        _ => Err(Error::plain(
            "type conversion error from 'string' to 'double'",
        )),
    }
}

fn to_int(arguments: &[Value], _: &mut Meter) -> Evaluated {
    let overflow = Error::plain("integer overflow");
    let number = match arguments {
        [Value::Int(number)] => *number,
        [Value::Uint(number)] => i64::try_from(*number).map_err(|_| overflow)?,
        [Value::Double(number)] if number.abs() < i64::MAX as f64 => *number as i64,
        [Value::Double(_)] => return Err(overflow),
        [Value::String(text)] => text
            .parse()
            .map_err(|_| Error::plain("type conversion error from 'string' to 'int'"))?,
        [Value::Timestamp(time)] => time::unix_seconds(*time),
        _ => return MISMATCH,
    };
    Ok(Value::Int(number))
}

fn to_uint(arguments: &[Value], _: &mut Meter) -> Evaluated {
    let overflow = Error::plain("unsigned integer overflow");
    let number = match arguments {
        [Value::Uint(number)] => *number,
        [Value::Int(number)] => u64::try_from(*number).map_err(|_| overflow)?,
        [Value::Double(number)] if (0.0..u64::MAX as f64).contains(number) => *number as u64,
        [Value::Double(_)] => return Err(overflow),
        [Value::String(text)] => match text.parse() {
            Ok(number) if !text.starts_with('+') => number,
            _ => {
                return Err(Error::plain(
                    "type conversion error from 'string' to 'uint'",
                ));
            }
        },
        _ => return MISMATCH,
    };
    Ok(Value::Uint(number))
}

fn to_string(arguments: &[Value], _: &mut Meter) -> Evaluated {
    match arguments {
        [Value::Bytes(bytes)] => match std::str::from_utf8(bytes) {
            Ok(text) => Ok(text.into()),
            Err(_) => Err(Error::plain(
                "invalid UTF-8 in bytes, cannot convert to string",
            )),
        },
        _ => text_of(&arguments[0]).map_or(MISMATCH, |text| Ok(text.into())),
    }
}

/// `string(value)`, for the types of which that cannot fail.
pub fn text_of(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.to_string()),
        Value::Bool(value) => Some(value.to_string()),
        Value::Int(number) => Some(number.to_string()),
        Value::Uint(number) => Some(number.to_string()),
        Value::Double(number) => Some(double_text(*number)),
        Value::Timestamp(time) => Some(format!("{time}Z")),
        Value::Duration(duration) => Some(format!("{}s", duration.as_secs_f64())),
        _ => match Typed::of(value)? {
            Typed::Ip(address) => Some(address.to_string()),
            Typed::Cidr(network) => Some(network.to_string()),
            _ => None,
        },
    }
}

/// Go's `%g`: the fewest digits, with an exponent if the number is large or small.
fn double_text(number: f64) -> String {
    if number.is_infinite() {
        return if number > 0.0 { "+Inf" } else { "-Inf" }.into();
    }
    let scientific = format!("{number:e}");
    let Some((digits, exponent)) = scientific.split_once('e') else {
        return scientific;
    };
    match exponent.parse::<i32>() {
        Ok(exponent) if !(-4..6).contains(&exponent) => format!("{digits}e{exponent:+03}"),
        _ => number.to_string(),
    }
}
