//! `trimtab explain`.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use serde_json::json;
use trimtab_api::API_VERSION;
use trimtab_journal::{Entry, Journal};
use trimtab_model::schema::Catalog;
use trimtab_model::{Key, Propagation, Request, Verb, write};

use super::setup;
use crate::args::{Explain, Format};
use crate::host::{Answer, explanations};
use crate::{Verdict, render};

/// Whether a decision is about the object, or has an action for it.
fn concerns(entry: &Entry, is_it: impl Fn(&Key) -> bool) -> bool {
    is_it(&entry.object.key())
        || entry
            .actions()
            .any(|(action, target, _)| action["verb"] != "assert" && is_it(&target))
}

pub fn run(args: &Explain) -> Result<Verdict> {
    let (entries, notes) = match &args.journal {
        Some(journal) => {
            let (word, name) = setup::split_object(&args.object)?;
            let is_it = |key: &Key| {
                let (word, group) = word.split_once('.').unwrap_or((word, key.kind.group()));
                let is_kind = word.eq_ignore_ascii_case(&key.kind.name)
                    || word == Catalog::default().get(&key.kind).plural;
                &*key.name == name
                    && is_kind
                    && group == key.kind.group()
                    && args
                        .namespace
                        .as_ref()
                        .is_none_or(|own| [&**own, ""].contains(&&*key.namespace))
            };
            let entries = trimtab_journal::read(journal, |entry| concerns(entry, is_it))?;
            if entries.is_empty() {
                bail!(
                    "{} has no decision about {} or with an action for it",
                    journal.display(),
                    args.object
                );
            }
            (entries, Vec::new())
        }
        None => setup::block_on(ask(args))?,
    };
    let wrote = entries.iter().rposition(|entry| {
        entry
            .actions()
            .any(|(.., outcome)| outcome.is_some_and(|own| !own.changes.is_empty()))
    });
    let shown = entries
        .iter()
        .enumerate()
        .filter(|(index, _)| Some(*index) == wrote || index + args.last >= entries.len());
    let shown: Vec<_> = shown.map(|(_, entry)| entry).collect();

    let mut out = render::stdout();
    if args.output == Format::Text {
        shown.iter().try_for_each(|entry| {
            render::journal::explain(&mut out, entry).and_then(|()| writeln!(out))
        })?;
        notes
            .iter()
            .try_for_each(|note| writeln!(out, "{}", render::plain(note)))?;
    } else {
        render::data(
            &mut out,
            args.output,
            &json!({"apiVersion": API_VERSION, "decisions": shown, "notes": notes}),
        )?;
    }
    out.flush()?;
    Ok(Verdict::Done)
}

/// Asks the installed host, and gives its decisions and what each module has to do with the object.
async fn ask(args: &Explain) -> Result<(Vec<Entry>, Vec<String>)> {
    let (mut clusters, key) =
        setup::locate(&args.connection, &args.object, args.namespace.as_deref()).await?;
    clusters
        .discover([explanations()])
        .await
        .context("no host is installed; `trimtab manifests` prints one")?;
    let send = async |key: &Key, verb| {
        clusters
            .send(&Request::new("trimtab-explain", key.clone(), verb))
            .await
    };
    let found = send(&key, Verb::Get)
        .await
        .with_context(|| format!("cannot read {key}"))?
        .map(|object| object.value()["metadata"].take());
    let mut object = write::identity(&key);
    for (name, value) in ["labels", "finalizers", "deletionTimestamp"]
        .iter()
        .filter_map(|name| Some((name, found.as_ref()?.get(name)?)))
    {
        object["metadata"][name] = value.clone();
    }
    let question = explanations().key(
        "",
        &format!(
            "question-{}",
            String::from_iter((0..10).map(|_| fastrand::lowercase()))
        ),
    );
    let mut body = write::identity(&question);
    body["spec"] = json!({"object": object});
    send(&question, Verb::Create(body))
        .await
        .context("cannot ask the host; the ClusterRole trimtab-explain allows it")?;

    let (start, mut answers) = (Instant::now(), BTreeMap::<String, Answer>::new());
    let unanswered = |answers: &BTreeMap<String, Answer>| {
        let all = answers.values().flat_map(|answer| &answer.modules);
        BTreeSet::from_iter(
            all.filter(|name| {
                answers
                    .values()
                    .all(|answer| !answer.notes.contains_key(*name))
            })
            .cloned(),
        )
    };
    while (answers.is_empty() || !unanswered(&answers).is_empty()) && start.elapsed() < args.timeout
    {
        tokio::time::sleep(Duration::from_millis(100)).await;
        let Ok(Some(state)) = send(&question, Verb::Get).await else {
            continue;
        };
        answers =
            serde_json::from_value(state.value()["status"]["answers"].take()).unwrap_or_default();
    }
    let _ = send(&question, Verb::Delete(Propagation::Background)).await;
    if answers.is_empty() {
        bail!("no host answered; is one running without -m?");
    }

    let lines = answers.values().flat_map(|answer| &answer.decisions);
    let mut entries = lines
        .map(|line| serde_json::from_str(line))
        .collect::<Result<Vec<Entry>, _>>()
        .context("the host's answer cannot be read")?;
    entries.sort_by_key(|entry| (entry.time, entry.id));
    if let Some(folder) = &args.save {
        let mut journal = Journal::open(folder, u64::MAX)?;
        for entry in &mut entries {
            entry.id = journal.next_id();
            journal.add(entry)?;
        }
    }
    let said = BTreeMap::from_iter(answers.values().flat_map(|answer| &answer.notes));
    let verdict = match (found, said.values().any(|note| *note == "reconciles it")) {
        (None, _) => Some(format!("{key} does not exist.")),
        (_, false) if said.is_empty() => Some("The host has no module.".into()),
        (_, false) => Some(format!("No module reconciles {key}.")),
        _ => entries
            .is_empty()
            .then(|| "The host remembers no decision about it.".into()),
    };
    let notes = said
        .iter()
        .map(|(module, note)| format!("{module} {note}."));
    let silent = unanswered(&answers)
        .into_iter()
        .map(|module| format!("No replica answered for {module}."));
    Ok((
        entries,
        verdict.into_iter().chain(notes).chain(silent).collect(),
    ))
}
