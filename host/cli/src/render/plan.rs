//! A plan for people: for each object the reason and the changed fields, and then a total.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::sync::Arc;

use rayon::prelude::*;
use trimtab_engine::{Decision, Forecast, Operation, Secrets, Step};
use trimtab_model::text::count;
use trimtab_model::{Key, Verb};

use super::markdown::{self, Section};
use super::{ADDED, BAD, CHANGED, FAINT, NAME, REMOVED, STRONG, changes, paint, plain};

/// How many decisions' text is held at once.
const BATCH: usize = 1024;

#[derive(Clone, Copy, PartialEq)]
enum Effect {
    Create,
    Change,
    Delete,
}

fn effect(step: &Step) -> Option<Effect> {
    let Forecast::Changes { changes, .. } = &step.forecast else {
        return None;
    };
    Some(match &step.shown {
        Some(Verb::Delete(_)) => Effect::Delete,
        _ if changes.iter().any(|change| change.pointer.is_empty()) => Effect::Create,
        _ => Effect::Change,
    })
}

pub fn write(
    out: &mut impl Write,
    decisions: &[Arc<Decision>],
    secrets: impl Fn(&Decision) -> Secrets + Sync,
) -> io::Result<()> {
    let mut refused = 0;
    // Finding the writes that would be refused is as much work as deciding, so it too uses all cores.
    let render = |decision: &&Decision| {
        let mut text = Vec::new();
        write_decision(&mut text, decision, &secrets(decision)).map(|refused| (text, refused))
    };
    for batch in deletions_first(decisions).chunks(BATCH) {
        let rendered: io::Result<Vec<_>> = batch.par_iter().map(render).collect();
        for (text, own) in rendered? {
            out.write_all(&text)?;
            refused += own;
        }
    }
    writeln!(out, "{}", paint(STRONG, total(decisions, refused)))
}

/// The deletions, and then each decision that has something to show.
pub fn write_markdown(
    out: &mut impl Write,
    decisions: &[Arc<Decision>],
    secrets: impl Fn(&Decision) -> Secrets,
) -> io::Result<()> {
    let mut refused = 0;
    let mut deleted = BTreeSet::new();
    let mut items = Vec::new();
    for decision in deletions_first(decisions) {
        let mut steps = decision.steps().iter();
        let acts = steps.any(|step| !matches!(step.forecast, Forecast::Nothing));
        if acts || decision.result.is_err() || decision.has_violations() {
            let mut text = anstream::StripStream::new(Vec::new());
            refused += write_decision(&mut text, decision, &secrets(decision))?;
            items.push(String::from_utf8_lossy(&text.into_inner()).into());
            deleted.extend(deletions(decision));
        }
    }
    let sections = [
        deletions_section(deleted),
        Section {
            heading: "Decisions".into(),
            items,
        },
    ];
    markdown::write(out, "plan", &total(decisions, refused), &sections)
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

fn deletions_first(decisions: &[Arc<Decision>]) -> Vec<&Decision> {
    let mut sorted: Vec<_> = decisions.iter().map(Arc::as_ref).collect();
    sorted.sort_by_cached_key(|decision| deletions(decision).next().is_none());
    sorted
}

fn total(decisions: &[Arc<Decision>], refused: usize) -> String {
    let mut effects: BTreeMap<&Key, Effect> = BTreeMap::new();
    for step in decisions.iter().flat_map(|decision| decision.steps()) {
        if let Some(effect) = effect(step)
            .filter(|new| *new != Effect::Change || !effects.contains_key(&step.action.target))
        {
            effects.insert(&step.action.target, effect);
        }
    }
    let [create, change, delete] = [Effect::Create, Effect::Change, Effect::Delete]
        .map(|one| effects.values().filter(|e| **e == one).count());
    let failed = decisions
        .iter()
        .filter(|decision| decision.result.is_err())
        .count();
    let mut total = match (decisions.len(), effects.len() + refused) {
        (0, _) => "No changes: there is no object that the modules reconcile".to_owned(),
        (decided, 0) => format!("No changes, from {}", count(decided, "decision")),
        (decided, _) => format!(
            "Plan: {create} to create, {change} to change, {delete} to delete, from {}",
            count(decided, "decision")
        ),
    };
    total.extend((refused > 0).then(|| format!("; {} would be refused", count(refused, "write"))));
    total.extend((failed > 0).then(|| format!("; {} failed", count(failed, "decision"))));
    let planned = decisions.iter().flat_map(|decision| &decision.result);
    let violations: usize = planned.map(|own| own.violations.len()).sum();
    if violations > 0 {
        total.push_str(&format!("; {}", count(violations, "violation")));
    }
    total + "."
}

/// Says how many of its writes would be refused.
fn write_decision(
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

fn write_body(out: &mut impl Write, decision: &Decision, secrets: &Secrets) -> io::Result<usize> {
    let mut refused = 0;
    match &decision.result {
        Err(fault) => writeln!(
            out,
            "  {} {}",
            paint(BAD, "failed:"),
            plain(secrets.scrub(&fault.message))
        )?,
        Ok(planned) => {
            writeln!(out, "  {}", plain(secrets.scrub(&planned.reason)))?;
            for violation in decision.violations(secrets) {
                let rule = paint(BAD, format!("! violates {}:", violation.rule));
                writeln!(out, "  {rule} {}", plain(violation.message))?;
            }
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
