//! Both sides' decisions on the states that a journal has recorded.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use trimtab_engine::{Decision, Snapshot};
use trimtab_journal::Replay;
use trimtab_loader::Loader;
use trimtab_loader::recorded::ReplayModules;

use crate::args::Diff;
use crate::render;
use crate::render::difference::Pair;

pub fn pairs(args: &Diff, journal: &Path, loader: &Loader) -> Result<Vec<Pair>> {
    ensure!(
        args.modules.modules.len() < 2 && args.against.len() < 2,
        "with --journal, -m and --against take one module each"
    );
    let old = args.modules.modules.first().map(String::as_str);
    let new = args.against.first().map(String::as_str).or(old);
    let old_settings = args.modules.settings.clone();
    let new_settings = [&old_settings[..], &args.against_set].concat();
    let mut old = ReplayModules::new(loader, journal, old, old_settings);
    let mut new = ReplayModules::new(loader, journal, new, new_settings);

    let namespace = args.modules.namespace.as_deref();
    let entries = trimtab_journal::read(journal, |entry| {
        namespace.is_none_or(|wanted| *wanted == *entry.object.key().namespace)
    });
    let mut pairs = Vec::new();
    for entry in entries.context("cannot read the journal")? {
        let old = entry.replay(old.module(&entry)?);
        let new = entry.replay(new.module(&entry)?);
        let mut replays = old.iter().chain(&new);
        pairs.push(Pair {
            id: Some(entry.id),
            doubt: replays.find_map(|replay| render::journal::doubt(&replay.verdict)),
            old: old.map(previewed),
            new: new.map(previewed),
        });
    }
    Ok(pairs)
}

fn previewed(mut replay: Replay) -> Arc<Decision> {
    trimtab_preview::foresee_refusals(
        &mut replay.decision,
        &Snapshot::default(),
        &Default::default(),
    );
    Arc::new(replay.decision)
}
