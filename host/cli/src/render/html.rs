//! One page that needs nothing else: a lane for each object, a mark for each write, and its reason and diff
//! on a click. It has no script, and all text from objects passes through [`escape`].

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::Path;

use anyhow::Result;
use jiff::Timestamp;
use trimtab_engine::Secrets;
use trimtab_journal::FieldChange;
use trimtab_memory::Change;
use trimtab_model::schema::Catalog;
use trimtab_model::{Object, diff};
use trimtab_scenario::Entry;

use super::journal::change_lines;
use super::plain;
use crate::commands::setup;

/// A browser slows down beyond this. The newest marks are kept.
const MAX_MARKS: usize = 3000;
/// The lane of what happens to no one object.
const EVENTS: &str = "steps and faults";

pub struct Story {
    pub title: String,
    /// Why it failed, if it did.
    pub failure: Vec<String>,
    marks: Vec<Mark>,
}

struct Mark {
    lane: String,
    /// `module`, `cluster`, `user` or `fault`.
    class: &'static str,
    sign: char,
    title: String,
    reason: String,
    diff: Vec<String>,
}

/// Text for an element or a quoted attribute, in HTML or XML.
pub fn escape(text: &str) -> String {
    plain(text)
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
        .replace(['\u{fffe}', '\u{ffff}'], "")
}

fn verb(created: bool, deleted: bool) -> (char, &'static str) {
    match (created, deleted) {
        (true, _) => ('+', "created"),
        (_, true) => ('−', "deleted"),
        _ => ('~', "changed"),
    }
}

impl Mark {
    fn of_change(change: &Change, catalog: &Catalog, shown: bool) -> Self {
        let secrets = change
            .by
            .as_ref()
            .map_or_else(Secrets::default, |by| by.secrets());
        let secrets = if shown { Secrets::revealed() } else { secrets };
        let [before, after] =
            [&change.before, &change.after].map(|object| object.as_ref().map(Object::value));
        let fields = diff::objects(
            &catalog.get(&change.key.kind),
            before.as_ref(),
            after.as_ref(),
        );
        let diff = fields
            .iter()
            .flat_map(|field| change_lines(&FieldChange::new(field, &change.key.kind, &secrets)))
            .collect();
        let (class, actor, reason) = match (&change.by, &change.note) {
            (Some(by), _) => (
                "module",
                &*by.input.module.name,
                by.result
                    .as_ref()
                    .map(|plan| secrets.scrub(&plan.reason))
                    .unwrap_or_default(),
            ),
            (None, Some(note)) => ("cluster", "the cluster", note.clone()),
            (None, None) => ("user", "a user", String::new()),
        };
        let (sign, verb) = verb(before.is_none(), after.is_none());
        Self {
            lane: change.key.to_string(),
            class,
            sign,
            title: Self::title(actor, verb, &change.key, change.at),
            reason,
            diff,
        }
    }

    fn title(actor: &str, verb: &str, key: &trimtab_model::Key, at: Timestamp) -> String {
        format!("{actor} {verb} {key} at {at:.0}")
    }
}

impl Story {
    pub fn of_run(title: &str, entries: &[Entry], catalog: &Catalog, show_secrets: bool) -> Self {
        let note = |class, sign, text: &String| Mark {
            lane: EVENTS.into(),
            class,
            sign,
            title: text.clone(),
            reason: String::new(),
            diff: Vec::new(),
        };
        let mark = |entry: &Entry| match entry {
            Entry::Step(text) => Some(note("user", '▸', text)),
            Entry::Fault(text) => Some(note("fault", '!', text)),
            Entry::Change(change) => (!change.key.kind.is("", "Event"))
                .then(|| Mark::of_change(change, catalog, show_secrets)),
        };
        Self {
            title: title.into(),
            failure: Vec::new(),
            marks: entries.iter().filter_map(mark).collect(),
        }
    }

    pub fn of_journal(title: &str, entries: &[trimtab_journal::Entry]) -> Self {
        let mut marks = Vec::new();
        for entry in entries {
            let reason = format!("decision {}: {}", entry.id, entry.reason());
            let mut add = |key: &trimtab_model::Key, class, (sign, verb), diff| {
                marks.push(Mark {
                    lane: key.to_string(),
                    class,
                    sign,
                    title: Mark::title(&entry.module.name, verb, key, entry.time),
                    reason: reason.clone(),
                    diff,
                });
            };
            if entry.plan["error"].is_string() {
                add(&entry.object.key(), "fault", ('!', "failed on"), Vec::new());
            }
            for (_, target, outcome) in entry
                .actions()
                .filter_map(|(action, target, outcome)| Some((action, target, outcome?)))
            {
                let whole = outcome.changes.iter().find(|change| change.path.is_empty());
                let verb = verb(
                    whole.is_some_and(|own| own.after.is_some()),
                    whole.is_some_and(|own| own.after.is_none()),
                );
                match &outcome.message {
                    Some(cause) => add(
                        &target,
                        "fault",
                        ('!', "could not write"),
                        vec![cause.clone()],
                    ),
                    None if !outcome.changes.is_empty() => add(
                        &target,
                        "module",
                        verb,
                        outcome.changes.iter().flat_map(change_lines).collect(),
                    ),
                    None => {}
                }
            }
        }
        Self {
            title: title.into(),
            failure: Vec::new(),
            marks,
        }
    }

    fn draw(&self, number: usize, page: &mut String) -> std::fmt::Result {
        let (skipped, mut lanes) = (
            self.marks.len().saturating_sub(MAX_MARKS),
            BTreeMap::<_, String>::new(),
        );
        writeln!(page, "<section><h2>{}</h2>", escape(&self.title))?;
        if !self.failure.is_empty() {
            writeln!(
                page,
                "<pre class=failure>{}</pre>",
                Vec::from_iter(self.failure.iter().map(|line| escape(line))).join("\n")
            )?;
        }
        match (self.marks.len(), skipped) {
            (0, _) => writeln!(page, "<p>Nothing was written.</p>")?,
            (_, 0) => {}
            _ => writeln!(page, "<p>The first {skipped} marks are left out.</p>")?,
        }
        for (
            index,
            Mark {
                lane,
                class,
                sign,
                title,
                reason,
                diff,
            },
        ) in self.marks[skipped..].iter().enumerate()
        {
            let (id, title) = (format!("m{number}-{index}"), escape(title));
            let marks = lanes.entry((lane != EVENTS, lane)).or_default();
            write!(
                marks,
                r##"<a class="mark {class}" href="#{id}" style="--at:{index}" title="{title}">{sign}</a>"##
            )?;
            write!(
                marks,
                r##"<aside id="{id}"><a class=close href="#closed" aria-label=Close>×</a><h3>{title}</h3><p>{}</p><pre>"##,
                escape(reason)
            )?;
            for line in diff {
                let class = if line.starts_with('+') {
                    "ins"
                } else if line.starts_with('-') {
                    "del"
                } else {
                    "mod"
                };
                writeln!(marks, "<span class={class}>{}</span>", escape(line))?;
            }
            marks.push_str("</pre></aside>");
        }
        writeln!(
            page,
            r#"<div class=lanes style="--marks:{}">"#,
            self.marks.len() - skipped
        )?;
        for ((_, lane), marks) in lanes {
            writeln!(
                page,
                r#"<div class=lane><div class=name title="{0}">{0}</div><div class=track>{marks}</div></div>"#,
                escape(lane)
            )?;
        }
        writeln!(page, "</div></section>")
    }
}

pub fn write(path: &Path, stories: &[Story]) -> Result<()> {
    let mut page = include_str!("page.html").to_owned();
    stories
        .iter()
        .enumerate()
        .try_for_each(|(number, story)| story.draw(number, &mut page))?;
    setup::write_file(path, page)
}
