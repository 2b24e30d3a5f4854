//! The manager's `--controllers` flag.

use anyhow::{Result, ensure};
use trimtab_model::text;

const ALL: &str = "*";

/// Which modules run in a pass: `*` is all, `NAME` enables one and `-NAME` disables one.
pub struct Controllers<'a>(&'a [String]);

impl<'a> Controllers<'a> {
    /// Refuses an entry that names none of `modules`.
    pub fn new(entries: &'a [String], modules: &[&str]) -> Result<Self> {
        for entry in entries {
            let name = name_in(entry);
            ensure!(
                name == ALL || modules.contains(&name),
                "no module is named `{name}`{}",
                text::suggestion(name, modules.iter().copied())
            );
        }
        Ok(Self(entries))
    }

    /// As in the manager, the first entry that names the module decides, and otherwise `*` does.
    pub fn is_enabled(&self, module: &str) -> bool {
        match self.0.iter().find(|entry| name_in(entry) == module) {
            Some(entry) => !entry.starts_with('-'),
            None => self.0.iter().any(|entry| entry == ALL),
        }
    }
}

fn name_in(entry: &str) -> &str {
    entry.strip_prefix('-').unwrap_or(entry)
}
