//! A simulation for people: numbered steps, each with who did what and why.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::io::{self, Write};
use std::sync::Arc;

use jiff::Timestamp;
use trimtab_engine::Report;
use trimtab_journal::{Record, StepEnd, StepRecord};
use trimtab_memory::{Ending, Happening};
use trimtab_model::Key;
use trimtab_model::text::count;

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
        let secrets = super::secrets(&report.decision, self.show_secrets);
        let record = Record::of_report(report, secrets);
        let (module, key) = (record.module(), record.object());
        trimtab_runtime::logs::module_lines(module, key, &record.logs());

        let mut details = Vec::new();
        for step in record.steps() {
            details.extend(self.outcome(&record, step));
        }
        for step in record.steps_that_act().filter(|_| record.is_shadow()) {
            details.push(paint(FAINT, format!("· would {step} (shadow mode)")));
        }
        let reason = match record.reason() {
            Ok(reason) => plain(reason),
            Err(cause) => format!("{} {}", paint(BAD, "failed:"), plain(cause)),
        };

        let said = format!("{reason}{}", report.problem().unwrap_or_default());
        let last = self
            .said
            .insert((module.clone(), key.clone()), said.clone());
        let is_done = |step: StepRecord<'_>| matches!(step.end(), Some(StepEnd::Done));
        if last != Some(said) || record.steps().any(is_done) {
            let module = paint(NAME, format!("{module}:"));
            lines.push(format!("{module} {}: {reason}", paint(STRONG, key)));
            lines.extend(details.into_iter().map(|line| format!("  {line}")));
        }
    }

    fn outcome(&mut self, record: &Record<'_>, step: StepRecord<'_>) -> Option<String> {
        match (step.end()?, step.event()) {
            (StepEnd::Failed(cause), _) => return Some(paint(BAD, format!("✗ {step}: {cause}"))),
            (StepEnd::Done, Some(event)) => {
                return Some(paint(FAINT, format!("· event {}", event.reason)));
            }
            _ => {}
        }
        let difference = step.difference()?;
        self.writes += 1;

        let target = name(step.target(), record.object());
        let mut write = format!("{} keeps sending {step}", record.module());
        let line = if !difference.existed {
            paint(ADDED, format!("+ created {target}"))
        } else if step.verb() == "delete" {
            paint(REMOVED, format!("- deleted {target}"))
        } else if !difference.exists {
            paint(REMOVED, format!("- released {target}, which is now gone"))
        } else {
            let whose = match (step.target() == record.object(), step.is_status()) {
                (true, true) => "its status".into(),
                (true, false) => "itself".into(),
                (false, true) => format!("the status of {target}"),
                (false, false) => target,
            };
            let first = difference.changes.iter().take(LOOP_PARTS);
            let paths = Vec::from_iter(first.map(|change| change.path.as_str()));
            write.push_str(&format!(" ({})", paths.join(", ")));
            let label = paint(CHANGED, format!("~ changed {whose}:"));
            format!("{label} {}", plain(changes::summary(&difference)))
        };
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
