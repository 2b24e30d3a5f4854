//! Named formats: `format.dns1123Label().validate(name)` gives what is wrong with `name`, if anything.

use super::opaque::Typed;
use super::{Function, MISMATCH, global, member, string_list};
use crate::Value;
use crate::budget::Meter;
use crate::eval::Evaluated;
use crate::formats;
use crate::formats::url::Url;
use trimtab_conventions::names;

pub const FUNCTIONS: &[Function] = &[
    global("format.dns1123Label", 0..=0, |_, _| format("dns1123Label")),
    global("format.dns1123Subdomain", 0..=0, |_, _| {
        format("dns1123Subdomain")
    }),
    global("format.dns1035Label", 0..=0, |_, _| format("dns1035Label")),
    global("format.dns1123LabelPrefix", 0..=0, |_, _| {
        format("dns1123LabelPrefix")
    }),
    global("format.dns1123SubdomainPrefix", 0..=0, |_, _| {
        format("dns1123SubdomainPrefix")
    }),
    global("format.dns1035LabelPrefix", 0..=0, |_, _| {
        format("dns1035LabelPrefix")
    }),
    global("format.qualifiedName", 0..=0, |_, _| {
        format("qualifiedName")
    }),
    global("format.labelValue", 0..=0, |_, _| format("labelValue")),
    global("format.uri", 0..=0, |_, _| format("uri")),
    global("format.uuid", 0..=0, |_, _| format("uuid")),
    global("format.byte", 0..=0, |_, _| format("byte")),
    global("format.date", 0..=0, |_, _| format("date")),
    global("format.datetime", 0..=0, |_, _| format("datetime")),
    global("format.named", 1..=1, named),
    member("validate", 2..=2, validate),
];

fn format(name: &'static str) -> Evaluated {
    Ok(Typed::Format(name).into_value(0))
}

fn named(arguments: &[Value], meter: &mut Meter) -> Evaluated {
    let [Value::String(name)] = arguments else {
        return MISMATCH;
    };
    for function in FUNCTIONS {
        if function.arguments.contains(&0) && function.name.strip_prefix("format.") == Some(name) {
            return Ok(Value::optional(Some((function.body)(&[], meter)?)));
        }
    }
    Ok(Value::Optional(None))
}

fn validate(arguments: &[Value], meter: &mut Meter) -> Evaluated {
    let (Some(Typed::Format(name)), Value::String(text)) =
        (Typed::of(&arguments[0]), &arguments[1])
    else {
        return MISMATCH;
    };
    let Some(complaint) = complaint(name, text) else {
        return Ok(Value::Optional(None));
    };
    let complaints = string_list([complaint.as_str()].into_iter(), meter)?;
    Ok(Value::optional(Some(complaints)))
}

fn complaint(format: &str, text: &str) -> Option<String> {
    if let Some(format) = format.strip_suffix("Prefix") {
        return complaint(format, &completed(text));
    }
    let has_format = || formats::is_valid(format, text) == Some(true);
    let (is_valid, rule) = match format {
        "dns1123Label" => (
            names::is_dns_label(text),
            "a lowercase RFC 1123 label must be at most 63 lowercase letters, digits or '-', \
             and start and end with a letter or digit",
        ),
        "dns1123Subdomain" => (
            names::is_subdomain(text),
            "a lowercase RFC 1123 subdomain must be at most 253 lowercase letters, digits, '-' or '.', \
             and each part must start and end with a letter or digit",
        ),
        "dns1035Label" => (
            names::is_dns_label(text) && text.starts_with(|c: char| c.is_ascii_lowercase()),
            "a DNS-1035 label must be at most 63 lowercase letters, digits or '-', \
             start with a letter, and end with a letter or digit",
        ),
        "qualifiedName" => (
            names::is_qualified(text),
            "a qualified name must be at most 63 letters, digits, '-', '_' or '.', start and end with a \
             letter or digit, and may follow a DNS subdomain and '/'",
        ),
        "labelValue" => (
            names::is_label_value(text),
            "a valid label must be empty, or at most 63 letters, digits, '-', '_' or '.' \
             that start and end with a letter or digit",
        ),
        "uri" => {
            return Url::parse_request(text)
                .err()
                .map(|cause| format!("parse {text:?}: {cause}"));
        }
        "uuid" => (has_format(), "does not match the UUID format"),
        "byte" => (has_format(), "invalid base64"),
        "date" => (has_format(), "invalid date"),
        _ => (has_format(), "invalid datetime"),
    };
    (!is_valid).then(|| rule.into())
}

/// A prefix may end with a dash. The server puts one letter in place of that and the byte before it.
fn completed(prefix: &str) -> String {
    if prefix.len() > 1 && prefix.ends_with('-') {
        format!(
            "{}a",
            &prefix[..prefix.ceil_char_boundary(prefix.len() - 2)]
        )
    } else {
        prefix.into()
    }
}
