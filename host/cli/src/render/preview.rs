//! The output of `plan`: each decision is rendered as it is made, and the pieces are joined at the end.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::sync::Arc;

use serde_json::{Value, json};
use trimtab_engine::{Decision, Forecast, Secrets};
use trimtab_model::text::count;
use trimtab_model::{Key, Packed, Packer};

use super::contested::{self, Contest, NewChild};
use super::json::API_VERSION;
use super::markdown::{self, Section};
use super::plan::{self, Effect};
use super::{STRONG, escape_controls, json, paint};
use crate::args::{Format, PreviewFormat};

/// All that the output needs of one decision.
pub struct Piece {
    text: Packed,
    /// The module whose budget its deletes count against.
    pub stable_module: Arc<str>,
    pub deletions: Box<[Key]>,
    effects: Box<[(Key, Effect)]>,
    new_children: Box<[NewChild]>,
    /// How many of its writes would be refused.
    refused: usize,
    violations: usize,
    has_failed: bool,
    acts: bool,
}

impl Piece {
    pub fn is_finding(&self) -> bool {
        self.has_failed || self.violations > 0 || self.refused > 0
    }
}

/// The writes that would be refused only because of another of `pieces`.
pub fn contests<'a>(pieces: &[&'a Piece]) -> Vec<Contest<'a>> {
    contested::find(pieces.iter().flat_map(|piece| &piece.new_children))
}

/// Renders the decisions of one run.
pub struct Preview {
    format: PreviewFormat,
    packer: Packer,
}

impl Preview {
    pub fn new(format: PreviewFormat) -> Self {
        Self {
            format,
            packer: Packer::default(),
        }
    }

    pub fn piece(&self, decision: &Decision, secrets: &Secrets) -> Piece {
        let (text, refused) = match self.format {
            PreviewFormat::Text | PreviewFormat::Markdown => {
                let mut text = Vec::new();
                let refused = plan::write_decision(&mut text, decision, secrets);
                let text = String::from_utf8_lossy(&text).into();
                (text, refused.expect("it is written to memory"))
            }
            PreviewFormat::Json => {
                let item = json::decision(decision, secrets);
                let text = escape_controls(&format!("{item:#}")).replace('\n', "\n    ");
                (text, count_refusals(&item))
            }
            PreviewFormat::Yaml => {
                let list = json!([json::decision(decision, secrets)]);
                (
                    trimtab_files::yaml::to_string(&list),
                    count_refusals(&list[0]),
                )
            }
        };

        let steps = || decision.steps().iter();
        let effects =
            steps().filter_map(|step| Some((step.action.target.clone(), plan::effect(step)?)));
        Piece {
            text: self.packer.pack(&text),
            stable_module: decision.input.module.stable_name().clone(),
            deletions: plan::deletions(decision).cloned().collect(),
            effects: effects.collect(),
            new_children: NewChild::all_of(decision),
            refused,
            violations: decision.violation_count(),
            has_failed: decision.result.is_err(),
            acts: steps().any(|step| !matches!(step.forecast, Forecast::Nothing)),
        }
    }

    pub fn write(&self, out: &mut impl Write, pieces: &[&Piece]) -> io::Result<()> {
        let nothing = json!({"apiVersion": API_VERSION, "decisions": []});
        match self.format {
            PreviewFormat::Text => write_text(out, pieces),
            PreviewFormat::Markdown => write_markdown(out, pieces),
            PreviewFormat::Json if pieces.is_empty() => super::data(out, Format::Json, &nothing),
            PreviewFormat::Yaml if pieces.is_empty() => super::data(out, Format::Yaml, &nothing),
            PreviewFormat::Json => write_json(out, pieces),
            PreviewFormat::Yaml => write_yaml(out, pieces),
        }
    }
}

fn count_refusals(decision: &Value) -> usize {
    let actions = decision["actions"].as_array().into_iter().flatten();
    actions.filter(|own| !own["refusal"].is_null()).count()
}

fn write_text(out: &mut impl Write, pieces: &[&Piece]) -> io::Result<()> {
    for piece in deletions_first(pieces) {
        write!(out, "{}", piece.text.text())?;
    }
    writeln!(out, "{}", paint(STRONG, total(pieces)))
}

/// The deletions, and then each decision that has something to show.
fn write_markdown(out: &mut impl Write, pieces: &[&Piece]) -> io::Result<()> {
    let mut deleted = BTreeSet::new();
    let mut items = Vec::new();
    for piece in deletions_first(pieces) {
        if piece.acts || piece.is_finding() {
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
    markdown::write(out, "plan", &total(pieces), &sections)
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

fn total(pieces: &[&Piece]) -> String {
    let mut effects: BTreeMap<&Key, Effect> = BTreeMap::new();
    for (key, effect) in pieces.iter().flat_map(|piece| &piece.effects) {
        // An object that is made and then changed counts as made.
        if *effect != Effect::Change || !effects.contains_key(key) {
            effects.insert(key, *effect);
        }
    }
    let [create, change, delete] = [Effect::Create, Effect::Change, Effect::Delete]
        .map(|one| effects.values().filter(|own| **own == one).count());
    let mut refused: usize = pieces.iter().map(|piece| piece.refused).sum();
    refused += contests(pieces).len();
    let failed = pieces.iter().filter(|piece| piece.has_failed).count();
    let violations: usize = pieces.iter().map(|piece| piece.violations).sum();

    let decisions = count(pieces.len(), "decision");
    let mut total = if pieces.is_empty() {
        "No changes: there is no object that the modules reconcile".to_owned()
    } else if effects.is_empty() && refused == 0 {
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
    total + "."
}
