//! A simulation for people: numbered steps, each with who did what and why.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::io::{self, Write};
use std::sync::Arc;

use jiff::Timestamp;
use trimtab_engine::{Forecast, Operation, Outcome, Report, Secrets, Step};
use trimtab_memory::{Ending, Happening};
use trimtab_model::text::count;
use trimtab_model::{Key, Object, diff};

use super::{ADDED, BAD, CHANGED, FAINT, NAME, REMOVED, STRONG, changes, paint, plain};

/// How many of the last rounds are searched for a loop, and how many steps of one are printed.
const LOOP_WINDOW: usize = 12;
const LOOP_PARTS: usize = 8;

pub struct Timeline {
    start: Timestamp,
    show_secrets: bool,
    steps: Vec<(Timestamp, Vec<String>)>,
    writes: usize,
    /// What each module last said about each object, so that it is not repeated.
    said: BTreeMap<(Arc<str>, Key), String>,
    /// The writes of the last rounds: who wrote what.
    recent: VecDeque<BTreeSet<String>>,
}

/// An object by kind and name. Its namespace is shown only where it differs from `near`'s.
fn name(key: &Key, near: &Key) -> String {
    let nearby = key.namespace == near.namespace;
    Key {
        namespace: if nearby {
            Arc::default()
        } else {
            key.namespace.clone()
        },
        ..key.clone()
    }
    .to_string()
}

impl Timeline {
    pub fn new(start: Timestamp, show_secrets: bool) -> Self {
        Self {
            start,
            show_secrets,
            steps: Vec::new(),
            writes: 0,
            said: BTreeMap::new(),
            recent: VecDeque::new(),
        }
    }

    /// Takes one round.
    pub fn add(&mut self, now: Timestamp, happenings: &[Happening]) {
        if self.recent.len() == LOOP_WINDOW {
            self.recent.pop_front();
        }
        self.recent.push_back(BTreeSet::new());
        let mut lines = Vec::new();
        for happening in happenings {
            match happening {
                Happening::Decided(report) => self.add_report(report, &mut lines),
                Happening::Controller(key, what) => {
                    lines.push(paint(FAINT, format!("cluster: {key}: {what}")))
                }
            }
        }
        self.steps
            .extend((!lines.is_empty()).then_some((now, lines)));
    }

    fn add_report(&mut self, report: &Report, lines: &mut Vec<String>) {
        let decision = &report.decision;
        let (module, key, secrets) = (
            &decision.input.module,
            decision.input.object.key(),
            super::secrets(decision, self.show_secrets),
        );
        trimtab_runtime::logs::module_lines(decision, &secrets);
        let mut details: Vec<_> = report
            .steps()
            .filter_map(|(step, outcome)| self.outcome(report, step, outcome, &secrets))
            .collect();
        let wanted = decision
            .steps()
            .iter()
            .filter(|step| module.is_shadow() && !matches!(step.forecast, Forecast::Nothing));
        details.extend(
            wanted.map(|step| paint(FAINT, format!("· would {} (shadow mode)", step.action))),
        );
        let reason = match &decision.result {
            Ok(planned) => plain(secrets.scrub(&planned.reason)),
            Err(fault) => format!(
                "{} {}",
                paint(BAD, "failed:"),
                plain(secrets.scrub(&fault.message))
            ),
        };
        let said = format!("{reason}{}", report.problem().unwrap_or_default());
        let repeated = self
            .said
            .insert((module.name.clone(), key.clone()), said.clone())
            == Some(said);
        if !repeated
            || report
                .outcomes
                .iter()
                .any(|outcome| matches!(outcome, Outcome::Done { .. }))
        {
            lines.push(format!(
                "{} {}: {reason}",
                paint(NAME, format!("{}:", module.name)),
                paint(STRONG, key)
            ));
            lines.extend(details.into_iter().map(|line| format!("  {line}")));
        }
    }

    fn outcome(
        &mut self,
        report: &Report,
        step: &Step,
        outcome: &Outcome,
        secrets: &Secrets,
    ) -> Option<String> {
        let (action, own) = (&step.action, report.decision.input.object.key());
        let (before, after) = match (outcome, &action.operation) {
            (Outcome::Failed(failure), _) => {
                return Some(paint(BAD, format!("✗ {action}: {}", failure.message)));
            }
            (Outcome::Done { .. }, Operation::Event(event)) => {
                return Some(paint(
                    FAINT,
                    format!("· event {}", secrets.scrub(&event.reason)),
                ));
            }
            (Outcome::Done { before, after }, Operation::Write { .. }) => (before, after),
            _ => return None,
        };
        self.writes += 1;
        let (kind, target) = (&action.target.kind, name(&action.target, own));
        let (line, fields) = match (
            before,
            after
                .as_ref()
                .filter(|_| action.verb() != "delete")
                .map(Object::value),
        ) {
            (None, _) => (paint(ADDED, format!("+ created {target}")), String::new()),
            (_, None) if action.verb() == "delete" => {
                (paint(REMOVED, format!("- deleted {target}")), String::new())
            }
            (_, None) => (
                paint(REMOVED, format!("- released {target}, which is now gone")),
                String::new(),
            ),
            (Some(before), Some(after)) => {
                let changes = diff::objects(
                    &report.decision.catalog.get(kind),
                    Some(&before.value()),
                    Some(&after),
                );
                let whose = match (action.target == *own, action.is_status()) {
                    (true, true) => "its status".into(),
                    (true, false) => "itself".into(),
                    (false, true) => format!("the status of {target}"),
                    (false, false) => target,
                };
                let paths = Vec::from_iter(
                    changes
                        .iter()
                        .take(LOOP_PARTS)
                        .map(|change| change.path.as_str()),
                )
                .join(", ");
                let summary = plain(changes::summary(&changes, &after, kind, secrets));
                (
                    format!(
                        "{} {summary}",
                        paint(CHANGED, format!("~ changed {whose}:"))
                    ),
                    format!(" ({})", secrets.scrub(&paths)),
                )
            }
        };
        let write = format!(
            "{} keeps sending {action}{fields}",
            report.decision.input.module.name
        );
        self.recent.back_mut()?.insert(write);
        Some(line)
    }

    /// Who was still writing what when the simulation was cut off.
    pub fn describe_loop(&self) -> String {
        let writes: BTreeSet<_> = self.recent.iter().flatten().map(String::as_str).collect();
        match Vec::from_iter(writes.iter().take(LOOP_PARTS).copied()).join("; ") {
            named if named.is_empty() => {
                "it was still busy at the last step; raise --max-steps".into()
            }
            named if writes.len() > LOOP_PARTS => {
                format!("{named}; and {} more", writes.len() - LOOP_PARTS)
            }
            named => named,
        }
    }

    pub fn write(&self, out: &mut impl Write, ending: Ending) -> io::Result<()> {
        let shown = if ending == Ending::Restless {
            LOOP_WINDOW
        } else {
            usize::MAX
        };
        let mut clock = self.start;
        for (index, (now, lines)) in self.steps.iter().take(shown).enumerate() {
            if *now != clock {
                clock = *now;
                writeln!(
                    out,
                    "     {}",
                    paint(
                        FAINT,
                        format!("the clock is now {:#} on", now.duration_since(self.start))
                    )
                )?;
            }
            for (place, line) in lines.iter().enumerate() {
                let number = if place == 0 {
                    format!("{}.", index + 1)
                } else {
                    String::new()
                };
                writeln!(out, "{number:>4} {line}")?;
            }
        }
        let work = format!(
            "{} and {}",
            count(self.steps.len(), "step"),
            count(self.writes, "write")
        );
        match ending {
            Ending::Quiet if self.said.is_empty() => {
                writeln!(
                    out,
                    "\n{}",
                    paint(
                        STRONG,
                        "Quiet: there is no object that the modules reconcile."
                    )
                )
            }
            Ending::Quiet => writeln!(out, "\n{}", paint(STRONG, format!("Quiet after {work}."))),
            Ending::Restless => writeln!(
                out,
                "     …\n\n{} {}",
                paint(BAD, format!("A loop: not quiet after {work}.")),
                plain(self.describe_loop())
            ),
        }
    }
}
