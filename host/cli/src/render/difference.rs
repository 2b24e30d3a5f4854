//! How two sides' settings and decisions differ, for people and for programs.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::sync::Arc;

use serde::Serialize;
use serde_json::{Value, json};
use trimtab_api::API_VERSION;
use trimtab_engine::Decision;
use trimtab_model::Key;
use trimtab_model::text::count;

use super::markdown::{self, Section};
use super::{BAD, CHANGED, NAME, REMOVED, STRONG, changes, json, paint, plain, plan, record};

/// One object's decision on each side. A side that does not reconcile it has none.
#[derive(Default)]
pub struct Pair {
    pub old: Option<Arc<Decision>>,
    pub new: Option<Arc<Decision>>,
    /// Its number in a journal.
    pub id: Option<u64>,
    /// Why the two cannot be compared.
    pub doubt: Option<String>,
}

/// A field of a module's spec that differs, with its two values in words.
#[derive(Serialize)]
pub struct Setting {
    pub module: String,
    pub field: &'static str,
    pub old: String,
    pub new: String,
}

pub struct Difference {
    pub settings: Vec<Setting>,
    /// The decisions that differ, or that cannot be compared.
    pub pairs: Vec<Pair>,
    pub compared: usize,
    pub show_secrets: bool,
}

impl Pair {
    fn either(&self) -> Option<&Decision> {
        self.new.as_deref().or(self.old.as_deref())
    }

    /// What only the new side would delete.
    fn new_deletions(&self) -> BTreeSet<&Key> {
        if self.doubt.is_some() {
            return BTreeSet::new();
        }
        let [old, new] = [&self.old, &self.new]
            .map(|side| BTreeSet::from_iter(side.iter().flat_map(|own| deletions(own))));
        &new - &old
    }
}

fn deletions(decision: &Decision) -> impl Iterator<Item = &Key> {
    let deletes = decision.steps().iter().filter(|step| step.deletes());
    deletes.map(|step| &step.action.target)
}

impl Setting {
    fn line(&self) -> String {
        format!(
            "~ {}: spec.{}: {} → {}",
            self.module, self.field, self.old, self.new
        )
    }
}

impl Difference {
    pub fn is_found(&self) -> bool {
        self.differing() > 0 || !self.settings.is_empty()
    }

    fn differing(&self) -> usize {
        self.pairs
            .iter()
            .filter(|pair| pair.doubt.is_none())
            .count()
    }

    fn total(&self) -> String {
        let decisions = count(self.compared, "decision");
        let settings = count(self.settings.len(), "setting");
        match (self.differing(), self.settings.len()) {
            (0, 0) => format!("No difference in {decisions}."),
            (0, _) => format!("{settings} would change, and none of {decisions}."),
            (differing, 0) => format!("{differing} of {decisions} would change."),
            (differing, _) => format!("{settings} and {differing} of {decisions} would change."),
        }
    }

    fn deletions(&self) -> Section {
        plan::deletions_section(self.pairs.iter().flat_map(Pair::new_deletions).collect())
    }

    fn deletions_first(&self) -> Vec<&Pair> {
        let mut pairs: Vec<_> = self.pairs.iter().collect();
        pairs.sort_by_cached_key(|pair| pair.new_deletions().is_empty());
        pairs
    }

    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        let deletions = self.deletions();
        if !deletions.items.is_empty() {
            writeln!(out, "{}", paint(BAD, format!("{}:", deletions.heading)))?;
            for item in &deletions.items {
                writeln!(out, "  {}", paint(REMOVED, item))?;
            }
            writeln!(out)?;
        }
        for setting in &self.settings {
            writeln!(out, "{}", paint(CHANGED.bold(), setting.line()))?;
        }
        if !self.settings.is_empty() {
            writeln!(out)?;
        }
        for pair in self.deletions_first() {
            self.write_pair(out, pair)?;
        }
        writeln!(out, "{}", paint(STRONG, self.total()))
    }

    fn write_pair(&self, out: &mut impl Write, pair: &Pair) -> io::Result<()> {
        let Some(either) = pair.either() else {
            return Ok(());
        };
        let number = pair.id.map(|id| format!("#{id} ")).unwrap_or_default();
        let object = paint(STRONG, either.input.object.key());
        let module = paint(NAME, format!("({})", either.input.module.name));
        writeln!(out, "{number}{object} {module}")?;

        if let Some(doubt) = &pair.doubt {
            writeln!(out, "  {}", paint(CHANGED, doubt))?;
        } else {
            let body = |own: &Decision| plan::body(&record(own, self.show_secrets));
            let old = pair.old.as_deref().map(body);
            let new = pair.new.as_deref().map(body);
            changes::write_text_difference(out, old.as_deref(), new.as_deref())?;
        }
        writeln!(out)
    }

    pub fn write_markdown(&self, out: &mut impl Write) -> io::Result<()> {
        let mut decisions = Vec::new();
        for pair in self.deletions_first() {
            let mut text = anstream::StripStream::new(Vec::new());
            self.write_pair(&mut text, pair)?;
            decisions.push(String::from_utf8_lossy(&text.into_inner()).into());
        }
        let sections = [
            self.deletions(),
            Section {
                heading: "Settings".into(),
                items: self.settings.iter().map(|own| plain(own.line())).collect(),
            },
            Section {
                heading: "Decisions".into(),
                items: decisions,
            },
        ];
        markdown::write(out, "diff", &self.total(), &sections)
    }

    pub fn json(&self) -> Value {
        let shown = |own: &Decision| json!(json::decision(&record(own, self.show_secrets)));
        let mut differences = Vec::new();
        for pair in &self.pairs {
            let Some(either) = pair.either() else {
                continue;
            };
            differences.push(json!({
                "module": either.input.module.name,
                "object": json::reference(either.input.object.key()),
                "decision": pair.id,
                "unknown": pair.doubt,
                "old": pair.old.as_deref().map(shown),
                "new": pair.new.as_deref().map(shown),
            }));
        }
        json!({
            "apiVersion": API_VERSION,
            "compared": self.compared,
            "settings": self.settings,
            "differences": differences,
        })
    }
}
