//! `trimtab explain`.

use std::io::Write;
use std::path::Path;

use anyhow::{Result, ensure};
use serde_json::json;
use trimtab_api::{API_VERSION, Note};
use trimtab_journal::{Entry, Journal};
use trimtab_model::Key;
use trimtab_model::schema::Catalog;
use trimtab_runtime::explain::{self, Reply};

use super::setup;
use crate::args::{Explain, Format};
use crate::{Verdict, render};

pub fn run(args: &Explain) -> Result<Verdict> {
    let (entries, notes) = match &args.journal {
        Some(journal) => (read_journal(args, journal)?, Vec::new()),
        None => setup::block_on(ask_host(args))?,
    };
    let shown = worth_showing(&entries, args.last);

    let mut out = render::stdout();
    if args.output == Format::Text {
        for entry in shown {
            render::journal::explain(&mut out, entry)?;
            writeln!(out)?;
        }
        for note in &notes {
            writeln!(out, "{}", render::plain(note))?;
        }
    } else {
        let document = json!({"apiVersion": API_VERSION, "decisions": shown, "notes": notes});
        render::data(&mut out, args.output, &document)?;
    }
    out.flush()?;
    Ok(Verdict::Done)
}

/// The last `count` decisions, and before them the last one that wrote, if it is not among them.
fn worth_showing(entries: &[Entry], count: usize) -> Vec<&Entry> {
    let (earlier, last) = entries.split_at(entries.len().saturating_sub(count));
    let mut shown = Vec::new();
    if !last.iter().any(Entry::has_written) {
        shown.extend(earlier.iter().rfind(|entry| entry.has_written()));
    }
    shown.extend(last);
    shown
}

/// The decisions that are about the object, or have an action for it.
fn read_journal(args: &Explain, journal: &Path) -> Result<Vec<Entry>> {
    let (kind, name) = setup::split_object(&args.object)?;
    let is_the_object = |key: &Key| {
        let is_in_namespace = match &args.namespace {
            Some(namespace) => key.namespace.is_empty() || *key.namespace == **namespace,
            None => true,
        };
        &*key.name == name && is_of_kind(key, kind) && is_in_namespace
    };
    let concerns_it = |entry: &Entry| {
        let mut writes = entry
            .actions()
            .filter(|(action, ..)| action.verb != "assert");
        is_the_object(&entry.object.key()) || writes.any(|(_, target, _)| is_the_object(&target))
    };
    let entries = trimtab_journal::read(journal, concerns_it)?;
    ensure!(
        !entries.is_empty(),
        "{} has no decision about {} or with an action for it",
        journal.display(),
        args.object
    );
    Ok(entries)
}

/// Whether `word` is the object's kind or its plural, perhaps with a dot and its API group.
fn is_of_kind(key: &Key, word: &str) -> bool {
    let kind = &key.kind;
    let (word, group) = word.split_once('.').unwrap_or((word, kind.group()));
    let is_named =
        word.eq_ignore_ascii_case(&kind.name) || word == Catalog::default().get(kind).plural;
    is_named && group == kind.group()
}

/// The installed host's decisions, and sentences on what each module has to do with the object.
async fn ask_host(args: &Explain) -> Result<(Vec<Entry>, Vec<String>)> {
    let (clusters, key) =
        setup::locate(&args.connection, &args.object, args.namespace.as_deref()).await?;
    let mut reply = explain::ask(clusters, &key, args.timeout).await?;
    if let Some(folder) = &args.save {
        let mut journal = Journal::open(folder, u64::MAX)?;
        for entry in &mut reply.decisions {
            entry.id = journal.next_id();
            journal.add(entry)?;
        }
    }

    let mut sentences = Vec::new();
    sentences.extend(why_there_is_nothing(&reply, &key));
    for (module, note) in &reply.notes {
        sentences.push(format!("{module} {note}."));
    }
    for module in &reply.unanswered {
        sentences.push(format!("No replica answered for {module}."));
    }
    if reply.is_teams_only {
        sentences.push(
            "You may ask only this namespace's modules, and not the ReconcileModules.".into(),
        );
    }
    Ok((reply.decisions, sentences))
}

fn why_there_is_nothing(reply: &Reply, key: &Key) -> Option<String> {
    if !reply.exists {
        Some(format!("{key} does not exist."))
    } else if reply.notes.is_empty() {
        Some("The host has no module.".into())
    } else if reply.notes.values().all(|note| *note != Note::Reconciles) {
        Some(format!("No module reconciles {key}."))
    } else if reply.decisions.is_empty() {
        Some("The host remembers no decision about it.".into())
    } else {
        None
    }
}
