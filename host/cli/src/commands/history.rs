//! `trimtab history`.

use std::io::Write;

use anyhow::Result;
use serde_json::json;
use trimtab_api::{API_VERSION, HistoryQuestion};
use trimtab_engine::{module_name, split_module_name};
use trimtab_journal::{Entry, Writes};
use trimtab_model::Refusal;
use trimtab_model::text::count;
use trimtab_runtime::explain;

use super::setup;
use crate::Verdict;
use crate::args::{Format, History};
use crate::render::html::{self, Story};
use crate::render::{self, STRONG, paint, plain};

pub fn run(args: &History) -> Result<Verdict> {
    let (mut writes, mut gaps) = match &args.journal {
        Some(journal) => {
            let writes = trimtab_journal::read_writes(journal, |entry| is_wanted(args, entry))?;
            (writes, Vec::new())
        }
        None => setup::block_on(ask_host(args))?,
    };
    let last = args.last.unwrap_or(usize::MAX);
    writes
        .decisions
        .drain(..writes.decisions.len().saturating_sub(last));
    gaps.extend(gaps_in(&writes, args));

    let mut notes = Vec::new();
    if let Some(time) = writes.reaches_back {
        notes.push(format!("The record reaches back to {time:.0}."));
    }
    notes.extend(gaps.iter().cloned());

    let mut out = render::stdout();
    if args.output == Format::Text {
        for entry in &writes.decisions {
            render::journal::write_writes(&mut out, entry)?;
        }
        let total = format!("{} wrote.", count(writes.decisions.len(), "decision"));
        writeln!(out, "{} {}", paint(STRONG, total), plain(notes.join(" ")))?;
    } else {
        let document = json!({
            "apiVersion": API_VERSION,
            "decisions": writes.decisions,
            "reachesBack": writes.reaches_back,
            "notes": notes,
        });
        render::data(&mut out, args.output, &document)?;
    }
    out.flush()?;

    if let Some(path) = &args.html {
        let mut story = Story::of_journal("History", &writes.decisions);
        story.notes = notes;
        html::write(path, &[story])?;
    }
    Ok(Verdict::finding_if(!gaps.is_empty()))
}

/// Sentences on what `writes` are known to lack of what was asked for.
fn gaps_in(writes: &Writes, args: &History) -> Vec<String> {
    let is_full = args.last == Some(writes.decisions.len());
    let oldest = writes.decisions.first().filter(|_| is_full);
    let start = oldest.map(|entry| entry.time).or(args.since);

    let mut gaps = Vec::new();
    if let Some(time) = writes
        .lost_until
        .filter(|time| start.is_none_or(|start| start < *time))
    {
        gaps.push(format!(
            "It is not whole: writes up to {time:.0} may be missing."
        ));
    }
    let unfinished = writes.decisions.iter().filter(|own| own.is_unfinished());
    if let number @ 1.. = unfinished.count() {
        let plans = count(number, "plan");
        gaps.push(format!(
            "It is not whole: the host did not record the end of {plans}."
        ));
    }
    gaps
}

fn is_wanted(args: &History, entry: &Entry) -> bool {
    args.module.as_ref().is_none_or(|name| entry.is_by(name))
        && args.since.is_none_or(|since| entry.time >= since)
}

/// The replicas' writes, and sentences on what is missing from them.
async fn ask_host(args: &History) -> Result<(Writes, Vec<String>)> {
    let clusters = setup::own_cluster(&args.connection).await?;
    let ask = |namespace| {
        let qualify = |name: &String| match split_module_name(name) {
            ("", name) => module_name(namespace, name),
            _ => name.clone(),
        };
        let question = HistoryQuestion {
            module: args.module.as_ref().map(qualify),
            since: args.since.map(|time| time.to_string()),
            ..HistoryQuestion::default()
        };
        let last = args.last.unwrap_or(usize::MAX);
        explain::ask_history(clusters.clone(), namespace, question, last, args.timeout)
    };
    let all = match ask(args.namespace.as_deref().unwrap_or_default()).await {
        Err(error)
            if args.namespace.is_none()
                && error.downcast_ref().is_some_and(Refusal::is_unauthorized) =>
        {
            let namespace = clusters.default_namespace();
            let own = ask(namespace).await.map_err(|_| error)?;
            tracing::warn!(
                "you may not ask the ReconcileModules, so these are the modules of {namespace}"
            );
            own
        }
        result => result?,
    };

    let mut gaps = Vec::new();
    for replica in &all.unanswered {
        gaps.push(format!("The replica {replica} did not answer."));
    }
    for module in &all.uncovered {
        gaps.push(format!("No host answered for the module {module}."));
    }
    if all.too_large > 0 {
        let decisions = count(all.too_large, "decision");
        gaps.push(format!("It lacks {decisions} that no answer could hold."));
    }
    Ok((all.writes, gaps))
}
