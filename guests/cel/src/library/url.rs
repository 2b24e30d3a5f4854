//! URLs.

use std::collections::BTreeMap;

use super::opaque::Typed;
use super::{Function, MISMATCH, global, member};
use crate::budget::Meter;
use crate::eval::Evaluated;
use crate::formats::url::Url;
use crate::{Error, Value};

pub const FUNCTIONS: &[Function] = &[
    global("url", 1..=1, to_url),
    global("isURL", 1..=1, is_url),
    member("getScheme", 1..=1, |arguments, _| {
        part(arguments, |url| url.scheme.clone())
    }),
    member("getHost", 1..=1, |arguments, _| {
        part(arguments, |url| url.host.clone())
    }),
    member("getHostname", 1..=1, |arguments, _| {
        part(arguments, |url| url.hostname_and_port().0.into())
    }),
    member("getPort", 1..=1, |arguments, _| {
        part(arguments, |url| url.hostname_and_port().1.into())
    }),
    member("getEscapedPath", 1..=1, |arguments, _| {
        part(arguments, Url::escaped_path)
    }),
    member("getQuery", 1..=1, query),
];

fn to_url(arguments: &[Value], _: &mut Meter) -> Evaluated {
    let [Value::String(text)] = arguments else {
        return MISMATCH;
    };
    match Url::parse(text) {
        Ok(url) => Ok(Typed::Url(url.into()).into_value(size_of::<Url>() + text.len())),
        Err(flaw) => Err(Error::unparsable(
            "URL parse error during conversion from string",
            text,
            flaw,
        )),
    }
}

fn is_url(arguments: &[Value], _: &mut Meter) -> Evaluated {
    match arguments {
        [Value::String(text)] => Ok(Url::parse_request(text).is_ok().into()),
        _ => MISMATCH,
    }
}

fn part(arguments: &[Value], picked: fn(&Url) -> String) -> Evaluated {
    match Typed::of(&arguments[0]) {
        Some(Typed::Url(url)) => Ok(picked(url).into()),
        _ => MISMATCH,
    }
}

fn query(arguments: &[Value], meter: &mut Meter) -> Evaluated {
    let Some(Typed::Url(url)) = Typed::of(&arguments[0]) else {
        return MISMATCH;
    };
    let mut values: BTreeMap<String, Vec<Value>> = BTreeMap::new();
    for (name, value) in url.query_pairs() {
        meter.steps(4)?;
        meter.write(name.len() + value.len())?;
        values.entry(name).or_default().push(value.into());
    }
    Ok(Value::Map(
        values
            .into_iter()
            .map(|(name, values)| (name, values.into()))
            .collect(),
    ))
}
