//! `trimtab check --against`: the causes for which two versions end differently.

use std::collections::BTreeSet;
use std::io::{self, Write};

use anyhow::{Result, anyhow};
use serde_json::{Value, json};
use trimtab_api::API_VERSION;
use trimtab_model::text::count;
use trimtab_scenario::invent::{self, Comparison, Difference, Finding, Subject};
use trimtab_scenario::{Outcome, Violation};

use super::report::{self, Effort};
use super::{timed, without_colour};
use crate::args::{Check, Format, PreviewFormat};
use crate::render::markdown::{self, Section};
use crate::render::{self, ADDED, BAD, CHANGED, FAINT, STRONG, html, paint, plain};

/// Says whether there is a difference that is not accepted.
pub fn run(args: &Check, old: &Subject, new: &Subject) -> Result<bool> {
    let accepted = accepted(args)?;
    let (result, effort) = timed(args, &new.script, |settings, progress| {
        invent::compare(old, new, settings, progress)
    });
    let comparison = result.map_err(|cause| anyhow!(cause))?;
    let review = Review::new(&comparison, &accepted, args.scenarios.seed);

    if !comparison.coverage.is_cut {
        for id in &accepted {
            if comparison.differences.iter().all(|own| own.id != *id) {
                tracing::warn!("{id} is accepted, and no difference has that id");
            }
        }
    }
    let mut out = render::stdout();
    match args.output {
        PreviewFormat::Text => review.write(&mut out, &effort)?,
        PreviewFormat::Markdown => review.write_markdown(&mut out)?,
        PreviewFormat::Json => render::data(&mut out, Format::Json, &review.json(&effort))?,
        PreviewFormat::Yaml => render::data(&mut out, Format::Yaml, &review.json(&effort))?,
    }
    out.flush()?;
    if let Some(path) = &args.scenarios.html {
        let outcomes = review.entries.iter().map(|entry| &entry.outcome);
        html::write(path, &Vec::from_iter(outcomes.map(render::scenario::page)))?;
    }
    Ok(review.count(Standing::Open) > 0)
}

/// The ids of `--accept`, and the keys of the map in `--accept-from`.
fn accepted(args: &Check) -> Result<BTreeSet<String>> {
    let mut ids = BTreeSet::from_iter(args.accept.iter().cloned());
    let Some(path) = &args.accept_from else {
        return Ok(ids);
    };
    for document in trimtab_files::read(path)? {
        let help = "write one `ID: why it is meant` on each line";
        match &document.value {
            Value::Object(map) => ids.extend(map.keys().cloned()),
            Value::Null => {}
            _ => return Err(document.place.error(help).into()),
        }
    }
    Ok(ids)
}

#[derive(Clone, Copy, PartialEq)]
enum Standing {
    Open,
    Accepted,
    /// The old version has this failure too.
    Old,
    Warning,
}

struct Entry<'a> {
    standing: Standing,
    id: Option<&'a str>,
    outcome: Outcome<'a>,
}

struct Review<'a> {
    comparison: &'a Comparison,
    entries: Vec<Entry<'a>>,
}

impl<'a> Review<'a> {
    fn new(comparison: &'a Comparison, accepted: &BTreeSet<String>, seed: u64) -> Self {
        let play =
            |finding: &'a Finding| trimtab_scenario::play(&finding.script, &finding.faults, seed);
        let mut entries = Vec::new();
        for Difference {
            id,
            finding,
            violation,
        } in &comparison.differences
        {
            let outcome = play(finding).showing(violation.clone());
            let standing = match accepted.contains(id) {
                true => Standing::Accepted,
                false => Standing::Open,
            };
            entries.push(Entry {
                standing,
                id: Some(id),
                outcome,
            });
        }
        for (standing, findings) in [
            (Standing::Old, &comparison.old_failures),
            (Standing::Warning, &comparison.warnings),
        ] {
            entries.extend(findings.iter().map(|finding| Entry {
                standing,
                id: None,
                outcome: play(finding),
            }));
        }
        Self {
            comparison,
            entries,
        }
    }

    fn count(&self, standing: Standing) -> usize {
        self.entries
            .iter()
            .filter(|own| own.standing == standing)
            .count()
    }

    fn total(&self) -> String {
        let open = match self.count(Standing::Open) {
            0 => "No difference found".into(),
            open => count(open, "difference"),
        };
        let accepted = match self.count(Standing::Accepted) {
            0 => String::new(),
            accepted => format!(", apart from {accepted} accepted"),
        };
        let how = match self.comparison.coverage.is_cut {
            true => "Cut short by --time, so this is no proof",
            false => "A sample, and no proof",
        };
        let stories = self.comparison.stories;
        format!(
            "{open}{accepted}. {how}: {stories} stories ran on both versions, and again with a swap."
        )
    }

    fn write(&self, out: &mut impl Write, effort: &Effort) -> io::Result<()> {
        for entry in &self.entries {
            entry.write(out)?;
        }
        writeln!(out, "{}", paint(STRONG, self.total()))?;
        report::write_rules(out, &self.comparison.coverage.rules)?;
        writeln!(out, "  {}", paint(FAINT, effort))
    }

    fn write_markdown(&self, out: &mut impl Write) -> io::Result<()> {
        let mut sections = Vec::new();
        for (standing, heading) in [
            (Standing::Open, "Differences"),
            (Standing::Accepted, "Accepted"),
            (Standing::Old, "Failures of both versions"),
            (Standing::Warning, "Warnings"),
        ] {
            let mut items = Vec::new();
            for entry in self.entries.iter().filter(|own| own.standing == standing) {
                items.push(without_colour(|text| entry.write(text))?);
            }
            sections.push(Section {
                heading: heading.into(),
                items,
            });
        }
        let rules =
            without_colour(|text| report::write_rules(text, &self.comparison.coverage.rules))?;
        sections.push(Section {
            heading: "Not reached".into(),
            items: rules.lines().map(String::from).collect(),
        });
        markdown::write(out, "check", &self.total(), &sections)
    }

    fn json(&self, effort: &Effort) -> Value {
        let entries = |is_warning: bool| {
            let entries = self.entries.iter();
            let entries = entries.filter(|own| own.id.is_none() == is_warning);
            Value::from_iter(entries.map(Entry::json))
        };
        let mut search = json!(effort);
        search["complete"] = false.into();
        search["stories"] = self.comparison.stories.into();
        search["madeUp"] = report::coverage_json(&self.comparison.coverage);
        json!({
            "apiVersion": API_VERSION,
            "differences": entries(false),
            "warnings": entries(true),
            "search": search,
        })
    }
}

impl Entry<'_> {
    fn violation(&self) -> Option<&Violation> {
        self.outcome.result.as_ref().err()
    }

    fn write(&self, out: &mut impl Write) -> io::Result<()> {
        let verdict = match self.standing {
            Standing::Open => paint(BAD, "DIFF"),
            Standing::Accepted => paint(ADDED, "ok  "),
            Standing::Old | Standing::Warning => paint(CHANGED, "WARN"),
        };
        writeln!(
            out,
            "{verdict} {}",
            plain(&self.outcome.script.scenario.name)
        )?;
        if self.standing != Standing::Accepted {
            render::scenario::write_story(out, &self.outcome)?;
        }
        if let Some(violation) = self.violation() {
            report::write_violation(out, violation, &self.outcome)?;
        }
        match (self.standing, self.id) {
            (Standing::Open, Some(id)) => writeln!(out, "  If that is meant, add --accept {id}.\n"),
            (_, Some(id)) => writeln!(out, "  Accepted as {id}.\n"),
            (Standing::Old, _) => writeln!(out, "  The old version fails in this way too.\n"),
            _ => writeln!(out),
        }
    }

    fn json(&self) -> Value {
        let story = render::scenario::story(&self.outcome);
        let violation = self.violation();
        json!({
            "id": self.id,
            "accepted": self.standing == Standing::Accepted,
            "name": self.outcome.script.scenario.name,
            "story": Vec::from_iter(story.into_iter().map(|(_, line)| line)),
            "title": violation.map(|own| &own.title),
            "details": violation.map(|own| &own.details),
            "oracle": violation.and_then(|own| own.oracle),
        })
    }
}
