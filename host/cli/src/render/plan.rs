//! A decision for people: the reason and the changed fields.

use std::collections::BTreeSet;
use std::io::{self, Write};

use trimtab_engine::{Decision, Forecast, Operation, Secrets, Step};
use trimtab_model::text::count;
use trimtab_model::{Key, Verb};

use super::markdown::Section;
use super::{ADDED, BAD, CHANGED, FAINT, NAME, REMOVED, STRONG, changes, paint, plain};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Effect {
    Create,
    Change,
    Delete,
}

pub(super) fn effect(step: &Step) -> Option<Effect> {
    let Forecast::Changes { changes, .. } = &step.forecast else {
        return None;
    };
    Some(match &step.shown {
        Some(Verb::Delete(_)) => Effect::Delete,
        _ if changes.iter().any(|change| change.pointer.is_empty()) => Effect::Create,
        _ => Effect::Change,
    })
}

/// The objects that `decision` would delete.
pub fn deletions(decision: &Decision) -> impl Iterator<Item = &Key> {
    let deletes = decision.steps().iter().filter(|step| step.deletes());
    deletes.map(|step| &step.action.target)
}

pub fn deletions_section(deleted: BTreeSet<&Key>) -> Section {
    Section {
        heading: format!("It deletes {}", count(deleted.len(), "object")),
        items: deleted
            .iter()
            .map(|key| plain(format!("- {key}")))
            .collect(),
    }
}

/// Says how many of its writes would be refused.
pub(super) fn write_decision(
    out: &mut impl Write,
    decision: &Decision,
    secrets: &Secrets,
) -> io::Result<usize> {
    writeln!(
        out,
        "{} {}",
        paint(STRONG, decision.input.object.key()),
        paint(NAME, format!("({})", decision.input.module.name))
    )?;
    let refused = write_body(out, decision, secrets)?;
    writeln!(out).map(|()| refused)
}

/// What a plan shows below a decision's heading, without colour.
pub fn body(decision: &Decision, secrets: &Secrets) -> String {
    let mut text = anstream::StripStream::new(Vec::new());
    let _ = write_body(&mut text, decision, secrets);
    String::from_utf8_lossy(&text.into_inner()).into()
}

fn write_violations(
    out: &mut impl Write,
    decision: &Decision,
    secrets: &Secrets,
) -> io::Result<()> {
    for violation in decision.violations(secrets) {
        let rule = paint(BAD, format!("! violates {}:", violation.rule));
        writeln!(out, "  {rule} {}", plain(violation.message))?;
    }
    Ok(())
}

fn write_body(out: &mut impl Write, decision: &Decision, secrets: &Secrets) -> io::Result<usize> {
    let mut refused = 0;
    match &decision.result {
        Err(fault) => {
            let cause = plain(secrets.scrub(&fault.message));
            writeln!(out, "  {} {cause}", paint(BAD, "failed:"))?;
            write_violations(out, decision, secrets)?;
        }
        Ok(planned) => {
            writeln!(out, "  {}", plain(secrets.scrub(&planned.reason)))?;
            write_violations(out, decision, secrets)?;
            let mut first_unreached = None;
            for (index, step) in planned.steps.iter().enumerate() {
                if matches!(step.forecast, Forecast::Nothing) {
                    continue;
                }
                if first_unreached.take_if(|first| index >= *first).is_some() {
                    let line = "· the rest is sent only once nothing above is refused";
                    writeln!(out, "  {}", paint(FAINT, line))?;
                }
                write_step(out, step, secrets)?;
                if let Some(refusal) = decision.refusal(step) {
                    if refused == 0 {
                        first_unreached = decision.first_unreached();
                    }
                    refused += 1;
                    let cause = plain(secrets.scrub(&refusal.message));
                    writeln!(out, "      {} {cause}", paint(BAD, "would be refused:"))?;
                }
                for warning in step.warnings() {
                    let warning = plain(secrets.scrub(warning));
                    writeln!(out, "      {} {warning}", paint(CHANGED, "warning:"))?;
                }
                if let Some(cause) = step.why_unconfirmed() {
                    let line = format!("not confirmed: {}", secrets.scrub(cause));
                    writeln!(out, "      {}", paint(FAINT, line))?;
                }
            }
            if let Some(wait) = planned.requeue {
                writeln!(
                    out,
                    "  {}",
                    paint(FAINT, format!("· decide again in {wait:?}"))
                )?;
            }
        }
    }
    Ok(refused)
}

fn write_step(out: &mut impl Write, step: &Step, secrets: &Secrets) -> io::Result<()> {
    let action = &step.action;
    let line = match (&action.operation, effect(step)) {
        (Operation::Event(event), _) => paint(
            FAINT,
            secrets.scrub(&format!(
                "· event {} {}: {}",
                event.type_name(),
                event.reason,
                event.message
            )),
        ),
        (Operation::Assert, _) => paint(FAINT, format!("· {action} is as it was read")),
        (_, Some(Effect::Create)) => paint(ADDED.bold(), format!("+ create {}", action.target)),
        (_, Some(Effect::Delete)) => paint(REMOVED.bold(), format!("- {action}")),
        _ => paint(CHANGED.bold(), format!("~ {action}")),
    };
    writeln!(out, "  {line}")?;
    if let Forecast::Changes { changes, taken, .. } = &step.forecast {
        for change in changes {
            changes::write(out, change, &action.target.kind, secrets)?;
            let overlaps = |field: &Vec<String>| {
                field.starts_with(&change.field) || change.field.starts_with(field)
            };
            let losers: BTreeSet<_> = taken
                .iter()
                .filter(|(field, _)| overlaps(field))
                .map(|(_, manager)| manager.as_str())
                .collect();
            if !losers.is_empty() {
                writeln!(
                    out,
                    "        {}",
                    paint(
                        FAINT,
                        format!("taken from {}", Vec::from_iter(losers).join(", "))
                    )
                )?;
            }
        }
    }
    Ok(())
}
