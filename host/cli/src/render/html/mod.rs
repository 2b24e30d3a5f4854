//! A timeline as one page that needs nothing else.
//!
//! Each owner has a part of its own, with a lane for each of its objects and a row for each step.
//! The page has no script, and all text from objects passes through [`escape`].

mod story;

use std::collections::BTreeMap;
use std::fmt::{self, Write};
use std::path::Path;

use anyhow::Result;
use jiff::Timestamp;
use trimtab_model::Key;
use trimtab_model::text::{count, shorten};

pub use self::story::Story;
use self::story::{Actor, Effect, Mark, Step};
use super::plain;
use crate::commands::setup;

/// A browser slows down beyond this. The newest steps are kept.
const MAX_STEPS: usize = 3000;
/// An owner's further objects share one more lane.
const MAX_LANES: usize = 10;
const MAX_GIST_BYTES: usize = 160;
/// With more owners than this, the page lists them.
const MAX_OWNERS_WITHOUT_INDEX: usize = 5;

/// Text for an element or a quoted attribute, in HTML or XML.
pub fn escape(text: &str) -> String {
    plain(text)
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
        .replace(['\u{fffe}', '\u{ffff}'], "")
}

/// Writes the stories, with those that failed first.
pub fn write(path: &Path, stories: &[Story]) -> Result<()> {
    let mut sorted: Vec<_> = stories.iter().collect();
    sorted.sort_by_key(|story| story.failure.is_empty());

    let mut page = include_str!("page.html").to_owned();
    for (number, story) in sorted.into_iter().enumerate() {
        draw_story(&mut page, number, story)?;
    }
    setup::write_file(path, page)
}

/// Some steps, each with its index in the story.
type Rows<'a> = Vec<(usize, &'a Step)>;

fn draw_story(page: &mut String, number: usize, story: &Story) -> fmt::Result {
    let skipped = story.steps.len().saturating_sub(MAX_STEPS);
    let rows: Rows<'_> = story.steps.iter().enumerate().skip(skipped).collect();
    let failing = failing_step(story, &rows);
    let mut groups = by_owner(&rows);
    let failing_owner = failing.and_then(|(_, step)| step.owner.as_ref());
    groups.sort_by_key(|(owner, _)| *owner != failing_owner);

    writeln!(page, "<section><h2>{}</h2>", escape(&story.title))?;
    draw_failure(page, story, &rows, failing)?;
    write!(page, "<p class=notes>")?;
    let times = || rows.iter().filter_map(|(_, step)| step.time);
    match times().min().zip(times().max()) {
        Some((first, last)) => {
            let steps = count(rows.len(), "step");
            let owners = count(groups.len(), "owner");
            write!(page, "{steps} for {owners}, from {first:.0} to {last:.0}.")?;
        }
        None => write!(page, "Nothing was written.")?,
    }
    if skipped > 0 {
        write!(page, " The first {skipped} steps are left out.")?;
    }
    writeln!(page, " {}</p>", escape(&story.notes.join(" ")))?;

    let title = |owner: Option<&Key>| owner.map_or("Steps".into(), |key| escape(&key.to_string()));
    if groups.len() > MAX_OWNERS_WITHOUT_INDEX {
        write!(page, "<nav aria-label=Owners>")?;
        for (index, (owner, _)) in groups.iter().enumerate() {
            write!(
                page,
                r##"<a href="#o{number}-{index}">{}</a>"##,
                title(*owner)
            )?;
        }
        writeln!(page, "</nav>")?;
    }
    for (index, (owner, rows)) in groups.iter().enumerate() {
        writeln!(
            page,
            r#"<article id="o{number}-{index}"><h3>{}</h3>"#,
            title(*owner)
        )?;
        draw_rows(page, rows, failing.map(|(index, _)| index))?;
        writeln!(page, "</article>")?;
    }
    writeln!(page, "</section>")
}

/// The write at which a failed run stopped, or else the newest step that failed.
fn failing_step<'a>(story: &Story, rows: &Rows<'a>) -> Option<(usize, &'a Step)> {
    let mut newest_first = rows.iter().rev().copied();
    if story.failure.is_empty() {
        newest_first.find(|(_, step)| step.has_failed())
    } else {
        newest_first.find(|(_, step)| !step.marks.is_empty())
    }
}

fn draw_failure(
    page: &mut String,
    story: &Story,
    rows: &Rows<'_>,
    failing: Option<(usize, &Step)>,
) -> fmt::Result {
    if story.failure.is_empty() && failing.is_none() {
        return Ok(());
    }
    writeln!(page, "<div class=failure>")?;
    let heading = if story.failure.is_empty() {
        "The newest step that failed"
    } else {
        let lines: Vec<_> = story.failure.iter().map(|line| escape(line)).collect();
        writeln!(page, "<pre>{}</pre>", lines.join("\n"))?;
        "The last write before that, and the faults"
    };
    let failing = failing.map(|(index, _)| index);
    let mut shown = rows.clone();
    shown.retain(|(index, step)| step.actor == Actor::Fault || Some(*index) == failing);
    if !shown.is_empty() {
        writeln!(page, "<h3>{heading}</h3>")?;
        draw_rows(page, &shown, None)?;
    }
    writeln!(page, "</div>")
}

/// Each owner's steps, in the order of their first.
///
/// What concerns every object is repeated for each owner: all faults, and the scenario's step that came last before a write.
fn by_owner<'a>(rows: &Rows<'a>) -> Vec<(Option<&'a Key>, Rows<'a>)> {
    let mut groups: Vec<(Option<&Key>, Rows<'_>)> = Vec::new();
    let mut places = BTreeMap::new();
    let mut asides = Rows::new();
    for &(index, step) in rows {
        let Some(owner) = &step.owner else {
            if step.actor != Actor::Fault {
                asides.retain(|(_, earlier)| earlier.actor == Actor::Fault);
            }
            asides.push((index, step));
            continue;
        };
        let place = *places.entry(owner).or_insert(groups.len());
        if place == groups.len() {
            groups.push((Some(owner), Rows::new()));
        }
        let own = &mut groups[place].1;
        let last = own.last().map(|(index, _)| *index);
        own.extend(asides.iter().filter(|(index, _)| Some(*index) > last));
        own.push((index, step));
    }
    if groups.is_empty() && !rows.is_empty() {
        groups.push((None, rows.clone()));
    }
    groups
}

fn draw_rows(page: &mut String, rows: &Rows<'_>, failing: Option<usize>) -> fmt::Result {
    let mut objects: Vec<&Key> = Vec::new();
    for (_, step) in rows {
        let marked = step.marks.iter().map(|mark| &mark.object);
        for object in step.owner.iter().chain(marked) {
            if objects.len() <= MAX_LANES && !objects.contains(&object) {
                objects.push(object);
            }
        }
    }

    writeln!(
        page,
        r#"<div class=timeline style="--lanes:{}">"#,
        objects.len()
    )?;
    for (lane, object) in objects.iter().enumerate() {
        let name = match lane {
            MAX_LANES => "the other objects".into(),
            _ => escape(&object.to_string()),
        };
        writeln!(
            page,
            r#"<div class=lane style="--lane:{lane}">{name}</div>"#
        )?;
    }
    let mut last_time = None;
    for (index, step) in rows {
        let class = class_of(step.actor);
        let highlight = if Some(*index) == failing {
            " failing"
        } else {
            ""
        };
        write!(page, r#"<div class="step by-{class}{highlight}">"#)?;
        write!(page, "<span class=when>{}.", index + 1)?;
        if let Some(time) = step.time {
            write!(
                page,
                r#" <time datetime="{time}">{}</time>"#,
                clock(time, last_time)
            )?;
            last_time = Some(time);
        }
        let (name, reason) = (escape(&step.name), escape(&step.reason));
        writeln!(
            page,
            "</span><p class=why><strong>{name}</strong> {reason}</p>"
        )?;
        for mark in &step.marks {
            let lane = objects.iter().position(|object| **object == mark.object);
            draw_mark(page, mark, step.actor, lane.unwrap_or(MAX_LANES))?;
        }
        writeln!(page, "</div>")?;
    }
    writeln!(page, "</div>")
}

/// The time of day in UTC, with the date if that is not the one of the row above.
fn clock(time: Timestamp, above: Option<Timestamp>) -> String {
    let date = |time: Timestamp| time.strftime("%F").to_string();
    if above.map(date) == Some(date(time)) {
        time.strftime("%T").to_string()
    } else {
        time.strftime("%b %-d %T").to_string()
    }
}

fn class_of(actor: Actor) -> &'static str {
    match actor {
        Actor::Module => "module",
        Actor::Cluster => "cluster",
        Actor::User => "user",
        Actor::Fault => "fault",
    }
}

fn draw_mark(page: &mut String, mark: &Mark, actor: Actor, lane: usize) -> fmt::Result {
    let (sign, verb, actor) = match mark.effect {
        Effect::Created => ('+', "created", actor),
        Effect::Changed => ('~', "changed", actor),
        Effect::Deleted => ('−', "deleted", actor),
        Effect::Failed => ('!', "failed on", Actor::Fault),
    };
    let class = class_of(actor);
    let object = escape(&mark.object.to_string());
    let gist = escape(&shorten(mark.gist.clone(), MAX_GIST_BYTES));
    write!(
        page,
        r#"<details><summary><span class="mark {class}" style="--lane:{lane}">{sign}</span>"#
    )?;
    write!(
        page,
        "{verb} {object} <span class=gist>{gist}</span></summary><pre>"
    )?;
    for line in &mark.diff {
        let class = match line.chars().next() {
            Some('+') => "ins",
            Some('-') => "del",
            _ => "mod",
        };
        writeln!(page, "<span class={class}>{}</span>", escape(line))?;
    }
    writeln!(page, "</pre></details>")
}
