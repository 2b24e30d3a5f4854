//! Lists taken as sets.

use super::{Function, MISMATCH, global};
use crate::budget::Meter;
use crate::eval::Evaluated;
use crate::operators::contains;
use crate::{Error, Value};

pub const FUNCTIONS: &[Function] = &[
    global("sets.contains", 2..=2, |arguments, meter| {
        test(arguments, contains_all, meter)
    }),
    global("sets.equivalent", 2..=2, |arguments, meter| {
        test(arguments, equivalent, meter)
    }),
    global("sets.intersects", 2..=2, |arguments, meter| {
        test(arguments, intersects, meter)
    }),
];

type Relation = fn(&[Value], &[Value], &mut Meter) -> Result<bool, Error>;

fn test(arguments: &[Value], relation: Relation, meter: &mut Meter) -> Evaluated {
    match arguments {
        [Value::List(left), Value::List(right)] => relation(left, right, meter).map(Value::Bool),
        _ => MISMATCH,
    }
}

fn contains_all(whole: &[Value], part: &[Value], meter: &mut Meter) -> Result<bool, Error> {
    for item in part {
        if !contains(whole, item, meter)? {
            return Ok(false);
        }
    }
    Ok(true)
}

fn equivalent(left: &[Value], right: &[Value], meter: &mut Meter) -> Result<bool, Error> {
    Ok(contains_all(left, right, meter)? && contains_all(right, left, meter)?)
}

fn intersects(left: &[Value], right: &[Value], meter: &mut Meter) -> Result<bool, Error> {
    for item in left {
        meter.compare(1)?;
        if contains(right, item, meter)? {
            return Ok(true);
        }
    }
    Ok(false)
}
