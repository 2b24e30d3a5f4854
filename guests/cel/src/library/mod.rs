//! The functions: CEL's standard ones, and those of Kubernetes' libraries.

mod conversions;
mod encodings;
mod format;
mod lists;
mod network;
mod opaque;
mod optionals;
mod printf;
mod quantity;
mod regex;
mod semver;
mod sets;
mod strings;
mod time;
mod url;

use std::ops::RangeInclusive;

pub use conversions::{text_of, type_named};
pub use lists::sorted_by_key;
pub use opaque::Opaque;
pub use regex::{Search, compile_pattern};
pub use time::{checked_duration, checked_timestamp};

use super::budget::Meter;
use super::eval::Evaluated;
use super::{Error, Value};

const LIBRARIES: [&[Function]; 13] = [
    conversions::FUNCTIONS,
    strings::FUNCTIONS,
    optionals::FUNCTIONS,
    lists::FUNCTIONS,
    sets::FUNCTIONS,
    printf::FUNCTIONS,
    time::FUNCTIONS,
    quantity::FUNCTIONS,
    url::FUNCTIONS,
    network::FUNCTIONS,
    semver::FUNCTIONS,
    format::FUNCTIONS,
    encodings::FUNCTIONS,
];

/// What a function gives for arguments of types that it does not take. [`call`] then tries the next.
const MISMATCH: Evaluated = Err(Error::NoSuchOverload(String::new()));

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Style {
    /// `f(x)`.
    Global,
    /// `x.f()`.
    Member,
}

type Body = fn(&[Value], &mut Meter) -> Evaluated;

/// One meaning of a name.
///
/// [`call`] pays for reading the text in its arguments, and for the text that it gives. It pays itself
/// for going through a list, and beforehand for any result that can be much larger than its arguments.
#[derive(Debug)]
pub struct Function {
    name: &'static str,
    style: Style,
    /// How many arguments it takes. A receiver is one of them.
    arguments: RangeInclusive<usize>,
    body: Body,
}

impl Function {
    pub fn name(&self) -> &'static str {
        self.name
    }
}

const fn global(name: &'static str, arguments: RangeInclusive<usize>, body: Body) -> Function {
    Function {
        name,
        style: Style::Global,
        arguments,
        body,
    }
}

const fn member(name: &'static str, arguments: RangeInclusive<usize>, body: Body) -> Function {
    Function {
        name,
        style: Style::Member,
        arguments,
        body,
    }
}

fn named(name: &str) -> impl Iterator<Item = &'static Function> {
    LIBRARIES
        .into_iter()
        .flatten()
        .filter(move |function| function.name == name)
}

pub fn has_function(name: &str) -> bool {
    Search::named(name).is_some() || named(name).next().is_some()
}

pub fn overloads(name: &str, style: Style, arguments: usize) -> Vec<&'static Function> {
    named(name)
        .filter(|function| function.style == style && function.arguments.contains(&arguments))
        .collect()
}

/// False for a literal argument that the server refuses when it compiles a rule.
pub fn is_valid_literal(function: &str, text: &str) -> bool {
    match function {
        "duration" => time::parse_duration(text).is_ok(),
        "timestamp" => time::parse_timestamp(text).is_ok(),
        _ => true,
    }
}

pub fn call(overloads: &[&Function], arguments: &[Value], meter: &mut Meter) -> Evaluated {
    for argument in arguments {
        meter.read(text_bytes(argument))?;
    }
    for function in overloads {
        match (function.body)(arguments, meter) {
            Err(Error::NoSuchOverload(call)) if call.is_empty() => {}
            Err(error) => return Err(error),
            Ok(value) => {
                meter.write(text_bytes(&value))?;
                return Ok(value);
            }
        }
    }
    Err(Error::no_overload(
        overloads.first().map_or("", |function| function.name),
        arguments,
    ))
}

fn text_bytes(value: &Value) -> usize {
    match value {
        Value::String(text) => text.len(),
        Value::Bytes(bytes) => bytes.len(),
        Value::Opaque(opaque) => opaque.bytes(),
        _ => 0,
    }
}

/// A length or an index as an `int`.
fn count(number: usize) -> Value {
    Value::Int(number as i64)
}

/// A list of new strings, each paid for before it is made.
fn string_list<'t>(texts: impl Iterator<Item = &'t str>, meter: &mut Meter) -> Evaluated {
    let mut items = Vec::new();
    for text in texts {
        meter.steps(1)?;
        meter.write(text.len())?;
        items.push(text.into());
    }
    Ok(Value::from(items))
}
