//! A decision for people: the reason and the changed fields.

use std::collections::BTreeSet;
use std::io::{self, Write};

use trimtab_engine::WriteKind;
use trimtab_files::Place;
use trimtab_journal::{Record, StepRecord};
use trimtab_model::Key;
use trimtab_model::text::count;

use super::markdown::Section;
use super::{ADDED, BAD, CHANGED, FAINT, NAME, REMOVED, STRONG, changes, paint, plain};

pub fn deletions_section(deleted: BTreeSet<&Key>) -> Section {
    Section {
        heading: format!("It deletes {}", count(deleted.len(), "object")),
        items: deleted
            .iter()
            .map(|key| plain(format!("- {key}")))
            .collect(),
    }
}

pub(super) fn write_decision(
    out: &mut impl Write,
    record: &Record<'_>,
    place: Option<&Place>,
) -> io::Result<()> {
    let module = paint(NAME, format!("({})", record.module()));
    writeln!(out, "{} {module}", paint(STRONG, record.object()))?;
    write_body(out, record, place)?;
    writeln!(out)
}

/// What a plan shows below a decision's heading, without colour.
pub fn body(record: &Record<'_>) -> String {
    let mut text = anstream::StripStream::new(Vec::new());
    let _ = write_body(&mut text, record, None);
    String::from_utf8_lossy(&text.into_inner()).into()
}

fn write_body(out: &mut impl Write, record: &Record<'_>, place: Option<&Place>) -> io::Result<()> {
    let violations = record.violations();
    let acts = record.steps_that_act().next().is_some();
    match record.reason() {
        // The violations say more than the reason for doing nothing.
        Ok(_) if !violations.is_empty() && !acts => {}
        Ok(reason) => writeln!(out, "  {}", plain(reason))?,
        Err(cause) => writeln!(out, "  {} {}", paint(BAD, "failed:"), plain(cause))?,
    }
    for violation in violations {
        let style = if violation.warn { CHANGED } else { BAD };
        let rule = paint(style, format!("! violates {}:", violation.rule));
        write!(out, "  {rule} {}", plain(violation.message))?;
        let warning = violation.warn.then(|| "warning".to_owned());
        let notes = [warning, violation.severity, place.map(Place::to_string)];
        let notes = Vec::from_iter(notes.into_iter().flatten());
        if !notes.is_empty() {
            write!(out, " {}", paint(FAINT, format!("({})", notes.join(", "))))?;
        }
        writeln!(out)?;
    }

    let mut first_unreached = record.first_unreached();
    for step in record.steps_that_act() {
        if first_unreached
            .take_if(|first| step.index >= *first)
            .is_some()
        {
            let line = "· the rest is sent only once nothing above is refused";
            writeln!(out, "  {}", paint(FAINT, line))?;
        }
        write_step(out, step)?;
    }
    if let Some(wait) = record.requeue() {
        let line = format!("· decide again in {wait:?}");
        writeln!(out, "  {}", paint(FAINT, line))?;
    }
    Ok(())
}

fn write_step(out: &mut impl Write, step: StepRecord<'_>) -> io::Result<()> {
    writeln!(out, "  {}", heading(step))?;
    for (change, losers) in step.foreseen_changes() {
        changes::write(out, change)?;
        if !losers.is_empty() {
            let line = format!("taken from {}", losers.join(", "));
            writeln!(out, "        {}", paint(FAINT, line))?;
        }
    }
    if let Some(cause) = step.refusal() {
        let label = paint(BAD, "would be refused:");
        writeln!(out, "      {label} {}", plain(cause))?;
    }
    for warning in step.warnings() {
        let label = paint(CHANGED, "warning:");
        writeln!(out, "      {label} {}", plain(warning))?;
    }
    if let Some(Err(cause)) = step.confirmation() {
        let line = format!("not confirmed: {cause}");
        writeln!(out, "      {}", paint(FAINT, line))?;
    }
    Ok(())
}

fn heading(step: StepRecord<'_>) -> String {
    if let Some(event) = step.event() {
        let kind = event.type_name();
        let line = format!("· event {kind} {}: {}", event.reason, event.message);
        return paint(FAINT, line);
    }
    match step.write_kind() {
        _ if !step.is_write() => paint(FAINT, format!("· {step} is as it was read")),
        Some(WriteKind::Create) => paint(ADDED.bold(), format!("+ create {}", step.target())),
        Some(WriteKind::Delete) => paint(REMOVED.bold(), format!("- {step}")),
        Some(WriteKind::Change) | None => paint(CHANGED.bold(), format!("~ {step}")),
    }
}
