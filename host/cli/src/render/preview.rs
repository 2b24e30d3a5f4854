//! The output of `plan`: each decision is rendered as it is made, and the pieces are joined at the end.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::sync::Arc;

use serde_json::json;
use trimtab_engine::WriteKind;
use trimtab_files::Place;
use trimtab_journal::{Record, StepRecord};
use trimtab_model::text::count;
use trimtab_model::{Key, Packed, Packer};

use super::json::API_VERSION;
use super::markdown::{self, Section};
use super::{STRONG, escape_controls, json, paint, plan};
use crate::args::{Format, PreviewFormat};

/// All that the output needs of one decision.
pub struct Piece {
    text: Packed,
    /// The module whose budget its deletes count against.
    pub stable_module: Arc<str>,
    pub deletions: Box<[Key]>,
    writes: Box<[(Key, WriteKind)]>,
    /// How many of its writes would be refused.
    refused: usize,
    violations: usize,
    /// The violations that only warn. They are not among `violations`.
    warnings: usize,
    has_failed: bool,
    acts: bool,
}

impl Piece {
    pub fn is_finding(&self) -> bool {
        self.has_failed || self.violations > 0 || self.refused > 0
    }
}

/// Renders the decisions of one run.
pub struct Renderer {
    format: PreviewFormat,
    packer: Packer,
}

impl Renderer {
    pub fn new(format: PreviewFormat) -> Self {
        Self {
            format,
            packer: Packer::default(),
        }
    }

    /// `place` is where the object is written. Without `shows_pass`, text leaves out a decision with nothing to tell.
    pub fn piece(&self, record: &Record<'_>, place: Option<&Place>, shows_pass: bool) -> Piece {
        let violations = record.violations();
        let warnings = violations.iter().filter(|own| own.warn).count();
        let acts = record.steps_that_act().next().is_some();
        let passes = violations.is_empty() && !acts && !record.has_failed();
        let mut text = String::new();
        if shows_pass || !passes || self.format != PreviewFormat::Text {
            text = self.text(record, place);
        }

        let deletes = record.steps().filter(|step| step.deletes());
        let write = |step: StepRecord<'_>| Some((step.target().clone(), step.write_kind()?));
        Piece {
            text: self.packer.pack(&text),
            stable_module: record.stable_module().clone(),
            deletions: deletes.map(|step| step.target().clone()).collect(),
            writes: record.steps().filter_map(write).collect(),
            refused: record.steps().filter_map(StepRecord::refusal).count(),
            violations: violations.len() - warnings,
            warnings,
            has_failed: record.has_failed(),
            acts,
        }
    }

    fn text(&self, record: &Record<'_>, place: Option<&Place>) -> String {
        const IN_MEMORY: &str = "it is written to memory";
        match self.format {
            PreviewFormat::Text | PreviewFormat::Markdown => {
                let mut text = Vec::new();
                plan::write_decision(&mut text, record, place).expect(IN_MEMORY);
                String::from_utf8_lossy(&text).into()
            }
            PreviewFormat::Json => {
                let item = serde_json::to_string_pretty(&json::decision(record).at(place));
                escape_controls(&item.expect(IN_MEMORY)).replace('\n', "\n    ")
            }
            PreviewFormat::Yaml => {
                trimtab_files::yaml::to_string(&json!([json::decision(record).at(place)]))
            }
        }
    }

    /// `contests` is the number of writes that would be refused only because of another decision.
    pub fn write(
        &self,
        out: &mut impl Write,
        pieces: &[&Piece],
        contests: usize,
    ) -> io::Result<()> {
        let nothing = json!({"apiVersion": API_VERSION, "decisions": []});
        match self.format {
            PreviewFormat::Text => write_text(out, pieces, &total(pieces, contests)),
            PreviewFormat::Markdown => write_markdown(out, pieces, &total(pieces, contests)),
            PreviewFormat::Json if pieces.is_empty() => super::data(out, Format::Json, &nothing),
            PreviewFormat::Yaml if pieces.is_empty() => super::data(out, Format::Yaml, &nothing),
            PreviewFormat::Json => write_json(out, pieces),
            PreviewFormat::Yaml => write_yaml(out, pieces),
        }
    }
}

fn write_text(out: &mut impl Write, pieces: &[&Piece], total: &str) -> io::Result<()> {
    for piece in deletions_first(pieces) {
        write!(out, "{}", piece.text.text())?;
    }
    writeln!(out, "{}", paint(STRONG, total))
}

/// The deletions, and then each decision that has something to show.
fn write_markdown(out: &mut impl Write, pieces: &[&Piece], total: &str) -> io::Result<()> {
    let mut deleted = BTreeSet::new();
    let mut items = Vec::new();
    for piece in deletions_first(pieces) {
        if piece.acts || piece.is_finding() || piece.warnings > 0 {
            items.push(anstream::adapter::strip_str(&piece.text.text()).to_string());
            deleted.extend(&piece.deletions);
        }
    }
    let sections = [
        plan::deletions_section(deleted),
        Section {
            heading: "Decisions".into(),
            items,
        },
    ];
    markdown::write(out, "plan", total, &sections)
}

fn write_json(out: &mut impl Write, pieces: &[&Piece]) -> io::Result<()> {
    write!(
        out,
        "{{\n  \"apiVersion\": \"{API_VERSION}\",\n  \"decisions\": ["
    )?;
    for (index, piece) in pieces.iter().enumerate() {
        let comma = if index == 0 { "" } else { "," };
        write!(out, "{comma}\n    {}", piece.text.text())?;
    }
    writeln!(out, "\n  ]\n}}")
}

fn write_yaml(out: &mut impl Write, pieces: &[&Piece]) -> io::Result<()> {
    writeln!(out, "apiVersion: {API_VERSION}\ndecisions:")?;
    for piece in pieces {
        write!(out, "{}", piece.text.text())?;
    }
    Ok(())
}

fn deletions_first<'a>(pieces: &[&'a Piece]) -> Vec<&'a Piece> {
    let mut sorted = pieces.to_vec();
    sorted.sort_by_key(|piece| piece.deletions.is_empty());
    sorted
}

fn total(pieces: &[&Piece], contests: usize) -> String {
    let mut writes: BTreeMap<&Key, WriteKind> = BTreeMap::new();
    for (key, kind) in pieces.iter().flat_map(|piece| &piece.writes) {
        // An object that is made and then changed counts as made.
        if *kind != WriteKind::Change || !writes.contains_key(key) {
            writes.insert(key, *kind);
        }
    }
    let [create, change, delete] = [WriteKind::Create, WriteKind::Change, WriteKind::Delete]
        .map(|one| writes.values().filter(|own| **own == one).count());
    let mut refused: usize = pieces.iter().map(|piece| piece.refused).sum();
    refused += contests;
    let failed = pieces.iter().filter(|piece| piece.has_failed).count();
    let violations: usize = pieces.iter().map(|piece| piece.violations).sum();

    let decisions = count(pieces.len(), "decision");
    let mut total = if pieces.is_empty() {
        "No changes: there is no object that the modules reconcile".to_owned()
    } else if writes.is_empty() && refused == 0 {
        format!("No changes, from {decisions}")
    } else {
        format!(
            "Plan: {create} to create, {change} to change, {delete} to delete, from {decisions}"
        )
    };
    if refused > 0 {
        total.push_str(&format!("; {} would be refused", count(refused, "write")));
    }
    if failed > 0 {
        total.push_str(&format!("; {} failed", count(failed, "decision")));
    }
    if violations > 0 {
        total.push_str(&format!("; {}", count(violations, "violation")));
    }
    let warnings: usize = pieces.iter().map(|piece| piece.warnings).sum();
    if warnings > 0 {
        total.push_str(&format!("; {}", count(warnings, "warning")));
    }
    total + "."
}
