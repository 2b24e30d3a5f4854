//! A scenario's failure and its story, for people and for programs.

use std::io::{self, Write};

use serde_json::{Value, json};
use trimtab_engine::Secrets;
use trimtab_journal::{Difference, Record};
use trimtab_memory::Change;
use trimtab_model::Object;
use trimtab_model::schema::Catalog;
use trimtab_scenario::{Entry, Outcome, Violation};

use super::{ADDED, BAD, REMOVED, changes, html, json as data, paint, plain};

/// A longer story loses the writes that are furthest from its faults and its end.
const LONGEST_STORY: usize = 16;

/// Where, what, the line that asks for it, and what was found.
pub fn violation(
    Violation {
        title,
        place,
        details,
        ..
    }: &Violation,
    secrets: &Secrets,
) -> Vec<String> {
    let quote = place.as_ref().and_then(|place| {
        let (number, text) = (place.line?, std::fs::read_to_string(&*place.file).ok()?);
        // It may spell out the value that a Secret is expected to have.
        let line = text
            .lines()
            .nth(number - 1)
            .filter(|line| line.len() < 200 && !line.contains("Secret"))?;
        Some(format!("{number:>4} | {}", secrets.scrub(line.trim())))
    });
    let head = place
        .as_ref()
        .map_or_else(|| title.clone(), |place| format!("{place}: {title}"));
    [head]
        .into_iter()
        .chain(quote)
        .chain(details.iter().map(|line| abridged(line)))
        .collect()
}

/// `line` with each long run of one letter cut short. Made-up names and values have such.
fn abridged(line: &str) -> String {
    const LONGEST_RUN: usize = 12;
    let letters = Vec::from_iter(line.chars());
    let mut abridged = String::new();
    for run in letters.chunk_by(|a, b| a == b && a.is_alphabetic()) {
        abridged.extend(run.iter().take(LONGEST_RUN));
        if run.len() > LONGEST_RUN {
            abridged.push('…');
        }
    }
    abridged
}

pub fn write_violation(
    out: &mut impl Write,
    found: &Violation,
    secrets: &Secrets,
) -> io::Result<()> {
    violation(found, secrets)
        .iter()
        .enumerate()
        .try_for_each(|(index, line)| match line.get(..2) {
            _ if index == 0 => writeln!(out, "  {}", paint(BAD, line)),
            Some("- ") => writeln!(out, "    {}", paint(REMOVED, line)),
            Some("+ ") => writeln!(out, "    {}", paint(ADDED, line)),
            _ => writeln!(out, "    {}", plain(line)),
        })
}

fn tell(change: &Change, catalog: &Catalog, secrets: &Secrets) -> Option<String> {
    let Change {
        key,
        before,
        after,
        by,
        note,
        ..
    } = change;
    let Some(by) = by else {
        return note
            .as_ref()
            .map(|note| format!("the cluster: {key}: {note}"));
    };
    let info = catalog.get(&key.kind);
    let what = match (before, after) {
        (None, _) => format!("creates {key}"),
        (_, None) => format!("deletes {key}"),
        (Some(before), Some(after)) => {
            let difference = Difference::new(&info, Some(before), Some(after), secrets);
            format!("changes {key}: {}", changes::summary(&difference))
        }
    };
    let record = Record::new(by, secrets.clone());
    let reason = record.reason().unwrap_or_default();
    Some(format!("{} {what} (\"{reason}\")", record.module()))
}

/// A run in a few lines. Each says whether it is a fault.
pub fn story(outcome: &Outcome<'_>) -> Vec<(bool, String)> {
    let entries: Vec<_> = outcome
        .story
        .iter()
        .filter(|entry| !matches!(entry, Entry::Change(change) if change.key.kind.is("", "Event")))
        .collect();
    let mut lines: Vec<(&Entry, String)> = Vec::new();
    for (index, entry) in entries.iter().enumerate() {
        let text = match (entry, entries.get(index + 1)) {
            (Entry::Step(text) | Entry::Fault(text), _) => Some(text.clone()),
            // Only where a rollout has got to matters, not each of its steps.
            (Entry::Change(own), Some(Entry::Change(next)))
                if own.by.is_none() && next.by.is_none() && own.key == next.key =>
            {
                None
            }
            (Entry::Change(change), _) => tell(change, &outcome.script.catalog, &outcome.secrets),
        };
        lines.extend(text.map(|text| (*entry, abridged(&text))));
    }
    let is_fault = |index: &usize| matches!(lines[*index].0, Entry::Fault(_));
    let anchors: Vec<_> = (0..lines.len())
        .filter(is_fault)
        .chain([lines.len()])
        .collect();
    let distance = |index: usize| match lines[index].0 {
        Entry::Change(_) => anchors
            .iter()
            .map(|anchor| anchor.abs_diff(index))
            .min()
            .unwrap_or(0),
        _ => 0,
    };
    let mut distances: Vec<_> = (0..lines.len()).map(distance).collect();
    distances.sort_unstable();
    let reach = distances
        .get(LONGEST_STORY)
        .map_or(usize::MAX, |too_far| too_far.saturating_sub(1));
    let mut story: Vec<_> = (0..lines.len())
        .map(|index| {
            (
                is_fault(&index),
                if distance(index) <= reach {
                    lines[index].1.clone()
                } else {
                    "…".into()
                },
            )
        })
        .collect();
    story.dedup_by(|next, own| own.1 == "…" && next.1 == "…");
    story
}

pub fn write_story(out: &mut impl Write, outcome: &Outcome<'_>) -> io::Result<()> {
    story(outcome)
        .iter()
        .enumerate()
        .try_for_each(|(index, (fault, line))| {
            writeln!(
                out,
                "  {:>2}. {}",
                index + 1,
                if *fault {
                    paint(BAD, format!("FAULT: {line}"))
                } else {
                    plain(line)
                }
            )
        })
}

pub fn page(outcome: &Outcome<'_>) -> html::Story {
    let mut page = html::Story::of_run(
        &outcome.script.scenario.name,
        &outcome.story,
        &outcome.script.catalog,
        &outcome.secrets,
    );
    page.failure = outcome
        .result
        .as_ref()
        .err()
        .map(|found| violation(found, &outcome.secrets))
        .unwrap_or_default();
    page
}

/// Its name, place and verdict, the modules' writes, and the final objects without Secret values.
pub fn json(outcome: &Outcome<'_>) -> Value {
    let write = |entry: &Entry| {
        let Entry::Change(Change {
            key,
            before,
            after,
            by: Some(by),
            ..
        }) = entry
        else {
            return None;
        };
        let without_status = |object: &Option<Object>| {
            let mut value = object.as_ref()?.value();
            (value["status"], value["metadata"]["resourceVersion"]) = (Value::Null, Value::Null);
            Some(value)
        };
        let mut value = json!(data::reference(key));
        value["module"] = json!(by.input.module.name);
        value["effect"] = json!(match (before, after) {
            (None, _) => "created",
            (_, None) => "deleted",
            _ if without_status(before) == without_status(after) => "status",
            _ => "changed",
        });
        Some(value)
    };
    let place = outcome.script.scenario.lines.place("");
    let failure = outcome.result.as_ref().err().map(|found| {
        json!({"title": found.title, "line": found.place.as_ref().and_then(|place| place.line), "details": found.details})
    });
    let objects = outcome
        .objects
        .iter()
        .filter(|object| &*object.key().kind.name != "CustomResourceDefinition");
    json!({"name": outcome.script.scenario.name, "file": place.file, "line": place.line, "failure": failure,
        "writes": Vec::from_iter(outcome.story.iter().filter_map(write)), "objects": data::list(objects, &outcome.secrets)["items"]})
}
