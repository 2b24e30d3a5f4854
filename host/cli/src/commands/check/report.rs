//! What `check` says of one search, for people and for programs.

use std::fmt;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use serde::Serialize;
use serde_json::{Value, json};
use trimtab_model::text::count;
use trimtab_scenario::invent::{Coverage, IdleRules};
use trimtab_scenario::search::{Findings, Progress};
use trimtab_scenario::{Outcome, Violation};

use super::save::written;
use crate::render::{self, ADDED, BAD, CHANGED, FAINT, paint, plain};

/// `-o json` has them all.
const MAX_FIELDS_SHOWN: usize = 6;

/// The work that a search took.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Effort {
    states: u64,
    runs: u64,
    merged: u64,
    random_runs: u64,
    seconds: f64,
}

impl Effort {
    pub fn of(progress: &Progress, time: Duration) -> Self {
        Self {
            states: progress.states.load(Relaxed),
            runs: progress.runs.load(Relaxed),
            merged: progress.merged.load(Relaxed),
            random_runs: progress.random.load(Relaxed),
            seconds: time.as_secs_f64(),
        }
    }
}

impl fmt::Display for Effort {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            states,
            runs,
            merged,
            random_runs,
            seconds,
        } = self;
        write!(
            f,
            "{states} states in {runs} runs ({merged} merged, {random_runs} random), {seconds:.1} s"
        )
    }
}

pub struct Report<'a> {
    /// The number of faults that was asked for.
    pub depth: usize,
    /// The run that fails, or else the one without faults.
    pub outcome: Outcome<'a>,
    pub findings: &'a Findings,
    pub effort: &'a Effort,
    /// Only made-up scenarios have this.
    pub coverage: Option<&'a Coverage>,
    pub is_warning: bool,
    pub saved: Option<PathBuf>,
}

impl Report<'_> {
    fn is_complete(&self) -> bool {
        self.findings.proved == Some(self.depth)
    }

    pub fn json(&self) -> Value {
        let script = self.outcome.script;
        let story = render::scenario::story(&self.outcome);
        let story = Vec::from_iter(story.into_iter().map(|(_, line)| line));
        let mut search = json!({
            "depth": self.depth,
            "complete": self.is_complete(),
            "holdsUpTo": self.findings.proved,
            "injected": self.findings.injected,
            "skipped": script.scenario.file.skip_faults,
            "faults": self.findings.failure.as_deref().map(written),
            "story": self.saved.as_ref().map(|_| story),
            "saved": self.saved,
        });
        if let (Value::Object(search), Value::Object(effort)) = (&mut search, json!(self.effort)) {
            search.extend(effort);
        }
        if let Some(coverage) = self.coverage {
            search["madeUp"] = coverage_json(coverage);
        }

        let mut entry = render::scenario::json(&self.outcome);
        entry["search"] = search;
        if self.is_warning {
            entry["warning"] = entry["failure"].take();
        }
        entry
    }

    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        let scenario = &self.outcome.script.scenario;
        let (style, verdict, claim) = self.verdict();
        let file = paint(FAINT, format!("({})", scenario.lines.place("").file));
        writeln!(
            out,
            "{} {} {file}",
            paint(style, verdict),
            plain(&scenario.name)
        )?;
        writeln!(out, "  {claim}")?;

        if let (Err(violation), Some(file)) = (&self.outcome.result, &self.saved) {
            render::scenario::write_story(out, &self.outcome)?;
            write_violation(out, violation, &self.outcome)?;
            writeln!(
                out,
                "  Saved as {}, which `trimtab test` fails on.",
                plain(file.display())
            )?;
        }
        if self.is_warning {
            return writeln!(out);
        }
        if let Some(coverage) = self.coverage {
            if coverage.stopped > 0 {
                let stopped = coverage.stopped;
                writeln!(
                    out,
                    "  The search for faults was stopped early in {stopped} of them. --time lifts that limit."
                )?;
            }
            write_fields(out, coverage)?;
            write_rules(out, &coverage.rules)?;
        }

        writeln!(out, "  {}", paint(FAINT, self.effort))?;

        let mut faults = Vec::new();
        for (kind, times) in &self.findings.injected {
            faults.push(format!("{} {times}", name(kind)));
        }
        for kind in &scenario.file.skip_faults {
            faults.push(format!("{} skipped", name(kind)));
        }
        if faults.is_empty() {
            faults.push("none".into());
        }
        writeln!(
            out,
            "  {}\n",
            paint(FAINT, format!("faults: {}", faults.join(", ")))
        )
    }

    fn verdict(&self) -> (anstyle::Style, &'static str, String) {
        if let Some(faults) = &self.findings.failure {
            let faults = count(faults.len(), "fault");
            return if self.is_warning {
                (CHANGED, "WARN", format!("With {faults}:"))
            } else {
                (BAD, "FAIL", format!("It breaks with {faults}:"))
            };
        }

        let faults = count(self.findings.proved.unwrap_or(0), "fault");
        match self.coverage {
            Some(coverage) if coverage.is_cut => (
                CHANGED,
                "CUT ",
                format!(
                    "Cut short by --time, so this is no proof: {}.",
                    stories(coverage)
                ),
            ),
            Some(coverage) => (
                ADDED,
                "ok  ",
                format!("A sample, and no proof: {}.", stories(coverage)),
            ),
            None if self.is_complete() => (
                ADDED,
                "ok  ",
                format!("Complete: every run with up to {faults} holds."),
            ),
            None => (
                CHANGED,
                "CUT ",
                format!(
                    "Cut short by --time, so this is no proof: only the runs with up to {faults} were all tried."
                ),
            ),
        }
    }
}

pub fn write_violation(
    out: &mut impl Write,
    violation: &Violation,
    outcome: &Outcome<'_>,
) -> io::Result<()> {
    render::scenario::write_violation(out, violation, &outcome.secrets)?;
    match violation.oracle {
        Some(oracle) => writeln!(out, "  The oracle is {}.", name(oracle)),
        None => Ok(()),
    }
}

pub fn coverage_json(coverage: &Coverage) -> Value {
    json!({
        "storiesByFaults": coverage.stories,
        "searchesStopped": coverage.stopped,
        "races": coverage.races,
        "fieldsTried": coverage.fields_tried,
        "fieldsThatChangedNothing": coverage.fields_idle,
        "fieldsNotTried": coverage.fields_untried,
        "rulesThatNeverHeld": coverage.rules.never_held,
        "rulesNeverBroken": coverage.rules.never_broken,
        "cut": coverage.is_cut,
    })
}

pub fn write_rules(out: &mut impl Write, rules: &IdleRules) -> io::Result<()> {
    for (names, what) in [
        (&rules.never_held, "never held"),
        (&rules.never_broken, "that no object broke"),
    ] {
        if !names.is_empty() {
            let list = Vec::from_iter(names.iter().map(String::as_str)).join(", ");
            writeln!(
                out,
                "  {} {what}: {}",
                count(names.len(), "rule"),
                plain(list)
            )?;
        }
    }
    Ok(())
}

/// The name that a scenario has for a fault or an oracle.
fn name(value: impl Serialize) -> String {
    json!(value).as_str().unwrap_or_default().into()
}

fn stories(coverage: &Coverage) -> String {
    let mut parts = Vec::new();
    for (faults, stories) in &coverage.stories {
        parts.push(match faults {
            0 => format!("{stories} hold"),
            _ => format!("{stories} of them with up to {}", count(*faults, "fault")),
        });
    }
    if coverage.races > 0 {
        parts.push(format!("and {}", count(coverage.races, "race")));
    }
    parts.join(", ")
}

fn write_fields(out: &mut impl Write, coverage: &Coverage) -> io::Result<()> {
    let busy = Vec::from_iter(coverage.fields_tried.difference(&coverage.fields_idle));
    let idle = Vec::from_iter(&coverage.fields_idle);
    for (fields, result) in [(busy, "had an effect"), (idle, "changed nothing")] {
        if fields.is_empty() {
            continue;
        }
        // A map or a list is named only if nothing in it is.
        let holds = |outer: &str, inner: &str| {
            inner
                .strip_prefix(outer)
                .is_some_and(|rest| rest.starts_with(['.', '[']))
        };
        let mut names = Vec::from_iter(fields.iter().map(|own| own.as_str()));
        names.retain(|outer| !fields.iter().any(|inner| holds(outer, inner)));
        let total = names.len();
        if total > MAX_FIELDS_SHOWN {
            names.splice(MAX_FIELDS_SHOWN.., ["…"]);
        }
        writeln!(
            out,
            "  Edits of {} {result}: {}",
            count(total, "field"),
            plain(names.join(", "))
        )?;
    }
    if coverage.fields_untried > 0 {
        writeln!(
            out,
            "  No valid edit was tried for {}.",
            count(coverage.fields_untried, "other field")
        )?;
    }
    Ok(())
}
