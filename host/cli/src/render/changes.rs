//! Changed fields, as a diff and as a one-line summary.

use std::io::{self, Write};

use serde_json::Value;
use similar::{ChangeTag, TextDiff};
use trimtab_engine::Secrets;
use trimtab_model::diff::Change;
use trimtab_model::{Kind, text};

use super::{ADDED, CHANGED, FAINT, REMOVED, paint, plain};

const INDENT: &str = "      ";
/// A longer value is cut in a diff. `-o json` has it whole.
const LONGEST_VALUE: usize = 2000;
const LONGEST_INLINE: usize = 60;
const SUMMARY_PARTS: usize = 4;

fn values(change: &Change, kind: &Kind, secrets: &Secrets) -> [Option<Value>; 2] {
    [&change.before, &change.after].map(|value| {
        value
            .as_ref()
            .map(|value| secrets.redact(kind, &change.pointer, value))
    })
}

fn inline(value: &Value) -> String {
    text::shorten(value.to_string(), LONGEST_VALUE)
}

fn is_tall(value: &Value) -> bool {
    match value {
        Value::String(text) => text.trim_end().contains('\n'),
        other => other.to_string().len() > LONGEST_INLINE,
    }
}

fn lines(value: Option<&Value>) -> String {
    value
        .map(|value| {
            value
                .as_str()
                .map_or_else(|| trimtab_files::yaml::to_string(value), String::from)
        })
        .unwrap_or_default()
}

pub fn write(
    out: &mut impl Write,
    change: &Change,
    kind: &Kind,
    secrets: &Secrets,
) -> io::Result<()> {
    if change.is_release() {
        let path = paint(CHANGED, format!("~ {}:", secrets.scrub(&change.path)));
        return writeln!(out, "{INDENT}{path} it stays, and the module gives it up");
    }
    let [before, after] = values(change, kind, secrets);
    let (style, sign) = match (&before, &after) {
        (None, _) => (ADDED, "+"),
        (_, None) => (REMOVED, "-"),
        _ => (CHANGED, "~"),
    };
    let head = paint(style, format!("{sign} {}:", secrets.scrub(&change.path)));
    match (change.pointer.as_str(), after) {
        // The action's own line says which object is made or deleted.
        ("", None) => Ok(()),
        ("", Some(mut object)) => {
            object
                .as_object_mut()
                .into_iter()
                .for_each(|map| map.retain(|name, _| name != "apiVersion" && name != "kind"));
            write_lines(out, "", &lines(Some(&object)), INDENT)
        }
        (_, after) if before.iter().chain(&after).any(is_tall) => {
            writeln!(out, "{INDENT}{head}")?;
            write_lines(
                out,
                &lines(before.as_ref()),
                &lines(after.as_ref()),
                &format!("{INDENT}    "),
            )
        }
        (_, after) => writeln!(
            out,
            "{INDENT}{head} {}",
            plain(Vec::from_iter(before.iter().chain(&after).map(inline)).join(" → "))
        ),
    }
}

/// Two plans as a journal holds them. A side with none does not reconcile the object.
pub fn write_difference(
    out: &mut impl Write,
    old: Option<&Value>,
    new: Option<&Value>,
) -> io::Result<()> {
    let [old, new] = [old, new].map(|plan| plan.map(trimtab_files::yaml::to_string));
    write_text_difference(out, old.as_deref(), new.as_deref())
}

pub fn write_text_difference(
    out: &mut impl Write,
    old: Option<&str>,
    new: Option<&str>,
) -> io::Result<()> {
    if old == new {
        return writeln!(
            out,
            "  {}",
            paint(
                CHANGED,
                "~ they differ in a Secret's value, or in how they write; see -o json"
            )
        );
    }
    let [old, new] = [old, new].map(|side| side.unwrap_or("  it is not reconciled\n"));
    write_lines(out, old, new, "  ")
}

fn write_lines(out: &mut impl Write, before: &str, after: &str, indent: &str) -> io::Result<()> {
    let diff = TextDiff::from_lines(before, after);
    for (index, group) in diff.grouped_ops(2).iter().enumerate() {
        if index > 0 {
            writeln!(out, "{indent}{}", paint(FAINT, "  …"))?;
        }
        for line in group.iter().flat_map(|op| diff.iter_changes(op)) {
            let (style, sign) = match line.tag() {
                ChangeTag::Insert => (ADDED, '+'),
                ChangeTag::Delete => (REMOVED, '-'),
                ChangeTag::Equal => (FAINT, ' '),
            };
            let text = text::shorten(line.value().trim_end_matches('\n').into(), LONGEST_VALUE);
            writeln!(out, "{indent}{}", paint(style, format!("{sign} {text}")))?;
        }
    }
    Ok(())
}

/// The changes that made `object`, in a few words. A condition is told by how it stands now.
pub fn summary(changes: &[Change], object: &Value, kind: &Kind, secrets: &Secrets) -> String {
    let mut parts: Vec<String> = Vec::new();
    for change in changes {
        let conditions = match change
            .pointer
            .strip_prefix("/status/conditions")
            .filter(|_| change.after.is_some())
        {
            Some("") => object["status"]["conditions"]
                .as_array()
                .into_iter()
                .flatten()
                .collect(),
            Some(rest) => Vec::from_iter(
                rest.split('/')
                    .nth(1)
                    .and_then(|index| object.pointer(&format!("/status/conditions/{index}"))),
            ),
            None => Vec::new(),
        };
        let word = |value: &Value| secrets.scrub(value.as_str().unwrap_or_default());
        parts.extend(conditions.iter().map(|c| {
            format!(
                "{}={} ({})",
                word(&c["type"]),
                word(&c["status"]),
                word(&c["reason"])
            )
        }));
        if conditions.is_empty() {
            let path = secrets.scrub(&change.path);
            let path = path
                .trim_start_matches("status.")
                .trim_start_matches("metadata.");
            parts.push(match &values(change, kind, secrets)[1] {
                None => format!("{path} removed"),
                Some(value)
                    if value.to_string().len() <= LONGEST_INLINE / 2 && !value.is_object() =>
                {
                    format!("{path} → {value}")
                }
                Some(_) => path.into(),
            });
        }
    }
    parts.dedup();
    if parts.len() > SUMMARY_PARTS {
        // The top of each path says more than the first few in full.
        let is_condition = |part: &String| part.ends_with(')');
        let top = |part: &String| part[..part.find(['.', '[']).unwrap_or(part.len())].to_owned();
        parts = parts
            .iter()
            .map(|part| {
                if is_condition(part) {
                    part.clone()
                } else {
                    top(part)
                }
            })
            .collect();
        parts.dedup();
    }
    parts.join(", ")
}
