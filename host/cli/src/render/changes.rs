//! Changed fields, as a diff and as a one-line summary.

use std::io::{self, Write};

use serde_json::{Value, json};
use similar::{ChangeTag, TextDiff};
use trimtab_journal::{Difference, FieldChange, Plan};
use trimtab_model::text;

use super::{ADDED, CHANGED, FAINT, REMOVED, paint, plain};

const INDENT: &str = "      ";
/// A longer value is cut in a diff. `-o json` has it whole.
const LONGEST_VALUE: usize = 2000;
const LONGEST_INLINE: usize = 60;
const SUMMARY_PARTS: usize = 4;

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

pub fn write(out: &mut impl Write, change: FieldChange) -> io::Result<()> {
    if change.is_release {
        let path = paint(CHANGED, format!("~ {}:", change.path));
        return writeln!(out, "{INDENT}{path} it stays, and the module gives it up");
    }
    let (before, after) = (change.before, change.after);
    let (style, sign) = match (&before, &after) {
        (None, _) => (ADDED, "+"),
        (_, None) => (REMOVED, "-"),
        _ => (CHANGED, "~"),
    };
    let head = paint(style, format!("{sign} {}:", change.path));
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
    old: Option<&Plan>,
    new: Option<&Plan>,
) -> io::Result<()> {
    let [old, new] =
        [old, new].map(|plan| plan.map(|own| trimtab_files::yaml::to_string(&json!(own))));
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

/// The conditions that `change` sets, each as it stands now.
fn conditions_set_by(change: &FieldChange, conditions: &Value) -> Vec<String> {
    let rest = change.pointer.strip_prefix("/status/conditions");
    let set: Vec<&Value> = match rest.filter(|_| change.after.is_some()) {
        Some("") => conditions.as_array().into_iter().flatten().collect(),
        Some(rest) => {
            let index = rest.split('/').nth(1);
            Vec::from_iter(index.and_then(|index| conditions.pointer(&format!("/{index}"))))
        }
        None => Vec::new(),
    };
    let describe = |condition: &Value| {
        let [name, status, reason] =
            ["type", "status", "reason"].map(|own| condition[own].as_str().unwrap_or_default());
        format!("{name}={status} ({reason})")
    };
    set.into_iter().map(describe).collect()
}

fn gist(change: &FieldChange) -> String {
    let path = change.path.trim_start_matches("status.");
    let path = path.trim_start_matches("metadata.");
    match &change.after {
        None => format!("{path} removed"),
        Some(value) if value.to_string().len() <= LONGEST_INLINE / 2 && !value.is_object() => {
            format!("{path} → {value}")
        }
        Some(_) => path.into(),
    }
}

/// The changes to an object, in a few words.
pub fn summary(difference: &Difference) -> String {
    let mut parts: Vec<String> = Vec::new();
    for change in &difference.changes {
        let conditions = conditions_set_by(change, &difference.conditions);
        if conditions.is_empty() {
            parts.push(gist(change));
        }
        parts.extend(conditions);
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
