//! Recorded decisions, for people.

use std::io::{self, Write};

use serde_json::Value;
use trimtab_journal::{Entry, FieldChange, Probed, Verdict, Violation};
use trimtab_model::text;

use super::{ADDED, BAD, CHANGED, FAINT, NAME, REMOVED, STRONG, paint, plain};
use crate::incident::action_name;

const SHOWN_READS: usize = 12;

pub fn heading(entry: &Entry) -> String {
    let shadow = if entry.module.shadow { ", shadow" } else { "" };
    let module = paint(NAME, format!("({}{shadow})", entry.module.name));
    format!(
        "#{} {} {module} {}",
        entry.id,
        paint(STRONG, entry.object.key()),
        paint(FAINT, format!("{:.0}", entry.time))
    )
}

/// Why a replay says nothing about a module.
pub fn doubt(verdict: &Verdict) -> Option<String> {
    match verdict {
        Verdict::NeedsSecret(key) => Some(format!(
            "it needs the Secret values in {key}, which a journal does not hold"
        )),
        Verdict::Unrecorded(what) => Some(format!(
            "it reads {what}, which the recorded decision did not"
        )),
        Verdict::Same | Verdict::Different => None,
    }
}

/// A changed field on one line, or for a whole object on as many as its YAML has.
pub fn change_lines(change: &FieldChange) -> Vec<String> {
    let path = &change.path;
    let show = |value: &Value| text::shorten(value.to_string(), 300);
    match (&change.before, &change.after) {
        (_, Some(object)) if path.is_empty() => trimtab_files::yaml::to_string(object)
            .lines()
            .map(|line| format!("+ {line}"))
            .collect(),
        (Some(before), Some(after)) => {
            vec![format!("~ {path}: {} → {}", show(before), show(after))]
        }
        (None, Some(after)) => vec![format!("+ {path}: {}", show(after))],
        (Some(before), None) if !path.is_empty() => vec![format!("- {path}: {}", show(before))],
        _ => vec!["- the whole object".into()],
    }
}

/// A decision in short: its reason, and the fields that it changed.
pub fn write_writes(out: &mut impl Write, entry: &Entry) -> io::Result<()> {
    writeln!(out, "{}", heading(entry))?;
    writeln!(out, "  {}", plain(entry.reason()))?;
    for (action, target, outcome) in entry.actions() {
        let name = action_name(action, &target);
        if entry.is_unfinished() && action.verb != "assert" {
            let line = format!("? {name}: the record does not tell whether this was done");
            writeln!(out, "  {}", paint(CHANGED, line))?;
        }
        let Some(outcome) = outcome else { continue };
        let whole = outcome.changes.iter().find(|change| change.path.is_empty());
        let line = match (whole, &outcome.message) {
            (_, Some(cause)) => paint(BAD, format!("! {name}: {cause}")),
            _ if outcome.changes.is_empty() => continue,
            _ if action.verb == "delete" => paint(REMOVED, format!("- {name}")),
            (Some(change), _) if change.after.is_some() => paint(ADDED, format!("+ {name}")),
            _ => paint(CHANGED, format!("~ {name}")),
        };
        writeln!(out, "  {line}")?;
        let fields = outcome.changes.iter().filter(|own| !own.path.is_empty());
        for line in fields.flat_map(change_lines) {
            writeln!(out, "      {}", plain(line))?;
        }
    }
    writeln!(out)
}

pub fn explain(out: &mut impl Write, entry: &Entry) -> io::Result<()> {
    writeln!(out, "{}", heading(entry))?;
    let mut section = |title: &str, lines: Vec<String>| {
        lines.iter().enumerate().try_for_each(|(index, line)| {
            writeln!(out, "  {:<6} {line}", if index == 0 { title } else { "" })
        })
    };
    section("woken", entry.woken_by.iter().map(plain).collect())?;
    let object = |(reference, value): (&trimtab_journal::Reference, Value)| match &value["metadata"]
    {
        Value::Null => format!("{}: missing", reference.key()),
        meta if meta["generation"].is_null() => format!("{}", reference.key()),
        meta => format!("{}, generation {}", reference.key(), meta["generation"]),
    };
    let lists = entry
        .reads
        .lists
        .iter()
        .map(|list| format!("a list of {}: {} found", list.of.key().kind, list.found));
    let probes = entry
        .reads
        .probes
        .iter()
        .map(|(target, probed)| match probed {
            Probed::Replied(status, ..) => format!("a probe of {target}: status {status}"),
            Probed::Failed(cause) => format!("a probe of {target}: {cause}"),
            other => format!(
                "a probe of {target}: {}",
                format!("{other:?}").to_lowercase()
            ),
        });
    let mut reads: Vec<_> = entry
        .reads
        .objects()
        .take(SHOWN_READS)
        .map(object)
        .chain(lists)
        .chain(probes)
        .map(plain)
        .collect();
    reads.extend(
        entry
            .reads
            .objects()
            .len()
            .checked_sub(SHOWN_READS + 1)
            .map(|more| format!("and {} more", more + 1)),
    );
    section("read", reads)?;
    let failed = entry.plan.error().is_some();
    section(
        if failed { "failed" } else { "why" },
        vec![if failed {
            paint(BAD, entry.reason())
        } else {
            plain(entry.reason())
        }],
    )?;

    let mut violations = Vec::new();
    for Violation { rule, message, .. } in entry.plan.violations() {
        violations.push(plain(format!("{rule}: {message}")));
    }
    section("breaks", violations)?;

    let mut did = Vec::new();
    for (action, target, outcome) in entry.actions() {
        let name = action_name(action, &target);
        did.push(
            match outcome.map(|outcome| {
                (
                    &*outcome.outcome,
                    outcome.message.as_deref().unwrap_or_default(),
                )
            }) {
                Some(("done", _)) => plain(name),
                Some(("skipped", _)) => paint(FAINT, format!("{name}: not needed")),
                Some((_, cause)) => paint(BAD, format!("{name}: {cause}")),
                None if entry.module.shadow => {
                    paint(FAINT, format!("{name}: not sent, in shadow mode"))
                }
                None if entry.results.is_some() => paint(FAINT, format!("{name}: not reached")),
                None => paint(FAINT, format!("{name}: no result was recorded")),
            },
        );
        let changes = outcome
            .iter()
            .flat_map(|outcome| &outcome.changes)
            .filter(|change| !change.path.is_empty());
        did.extend(
            changes
                .flat_map(change_lines)
                .map(|line| format!("  {}", plain(line))),
        );
    }
    section(
        "did",
        if did.is_empty() {
            vec!["nothing".into()]
        } else {
            did
        },
    )
}
