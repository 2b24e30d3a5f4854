//! `trimtab replay`.

use std::io::Write;

use anyhow::{Context, Result, ensure};
use trimtab_journal::{Entry, Verdict as Replayed};
use trimtab_loader::Loader;
use trimtab_loader::recorded::ReplayModules;
use trimtab_model::text::count;

use crate::Verdict;
use crate::args::Replay;
use crate::incident;
use crate::progress::Spinner;
use crate::render::{self, CHANGED, STRONG, html, paint};

pub fn run(args: &Replay, loader: &Loader) -> Result<Verdict> {
    let entries = trimtab_journal::read(&args.journal, |entry| {
        args.id.is_none_or(|id| id == entry.id)
            && args
                .name
                .as_ref()
                .is_none_or(|name| *name == entry.module.name)
            && args
                .object
                .as_ref()
                .is_none_or(|pattern| pattern.matches(&entry.object.key()))
    })?;
    ensure!(
        !entries.is_empty(),
        "{} has no such decision",
        args.journal.display()
    );
    if let Some(path) = &args.html {
        html::write(
            path,
            &[html::Story::of_journal(
                &args.journal.display().to_string(),
                &entries,
            )],
        )?;
    }
    let mut out = render::stdout();
    if let Some(path) = &args.to_scenario {
        let eventful = |entry: &&Entry| {
            entry.plan.error().is_some()
                || entry
                    .actions()
                    .any(|(.., outcome)| outcome.is_some_and(|own| own.outcome != "skipped"))
        };
        let entry = entries
            .iter()
            .rfind(eventful)
            .or(entries.last())
            .context("there is no decision")?;
        incident::write(loader, &args.journal, entry, path)?;
        entry.reads.redacted.iter().for_each(|secret| {
            tracing::warn!("the scenario lacks the Secret values in {}", secret.key())
        });
        writeln!(
            out,
            "{}",
            render::plain(format!(
                "Wrote decision {} about {} to {}.",
                entry.id,
                entry.object.key(),
                path.display()
            ))
        )?;
        out.flush()?;
        return Ok(Verdict::Done);
    }

    let replacement = args.module.as_deref();
    let mut modules = ReplayModules::new(loader, &args.journal, replacement, args.settings.clone());
    let spinner = Spinner::new("replaying");
    let (mut same, mut masked, mut different, mut unknown) = (0, 0, 0, 0);
    for entry in &entries {
        spinner.count("decisions");
        let replay = entry.replay(modules.module(entry)?);
        let doubt = match replay.as_ref().map(|replay| &replay.verdict) {
            Some(Replayed::Same) => {
                (same, masked) = (
                    same + 1,
                    masked + usize::from(!entry.reads.redacted.is_empty()),
                );
                continue;
            }
            verdict => verdict.and_then(render::journal::doubt),
        };
        writeln!(out, "{}", render::journal::heading(entry))?;
        match (&doubt, replay) {
            (Some(doubt), _) => writeln!(out, "  {}", paint(CHANGED, doubt))?,
            (None, replay) => render::changes::write_difference(
                &mut out,
                Some(&entry.plan),
                replay.as_ref().map(|replay| &replay.plan),
            )?,
        }
        *(if doubt.is_some() {
            &mut unknown
        } else {
            &mut different
        }) += 1;
        writeln!(out)?;
    }
    drop(spinner);
    let mut total = format!(
        "{same} of {} gave the same bytes",
        count(entries.len(), "decision")
    );
    total.extend(
        (masked > 0)
            .then(|| format!(", {masked} of them from Secrets whose values are not recorded")),
    );
    total.extend((different > 0).then(|| format!("; {different} differed")));
    total.extend((unknown > 0).then(|| format!("; {unknown} could not be replayed")));
    writeln!(out, "{}", paint(STRONG, format!("{total}.")))?;
    out.flush()?;
    Ok(Verdict::finding_if(different > 0))
}
