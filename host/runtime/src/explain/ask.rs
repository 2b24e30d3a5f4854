//! Asks the host in a cluster about an object.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::{Value, json};
use trimtab_api::Note;
use trimtab_engine::{PAUSED, is_paused};
use trimtab_journal::Entry;
use trimtab_kube::Clusters;
use trimtab_model::{Key, Object, Refusal, Verb, write};

use super::question::{self, Answers};

/// The metadata that decides whether a module reconciles an object. The host is told only this, and of a pause.
const SELECTING_FIELDS: [&str; 3] = ["labels", "finalizers", "deletionTimestamp"];

/// What the replicas said about an object, together.
pub struct Reply {
    /// Whether the object exists.
    pub exists: bool,
    /// The recent decisions that concern it, oldest first.
    pub decisions: Vec<Entry>,
    /// By module, whether that reconciles it.
    pub notes: BTreeMap<String, Note>,
    /// The modules for which no replica answered in time.
    pub unanswered: BTreeSet<String>,
    /// Whether the caller may ask only the modules of the object's namespace.
    pub is_teams_only: bool,
}

/// Asks about the object `key`, and waits until every module is answered for, or for `timeout`.
pub async fn ask(mut clusters: Clusters, key: &Key, timeout: Duration) -> Result<Reply> {
    question::find_host(&mut clusters, "").await?;
    let object = question::send(&clusters, key, Verb::Get)
        .await
        .with_context(|| format!("cannot read {key}"))?;

    let spec = json!({"object": summary(key, object.as_ref())});
    let are_complete = |answers: &Answers, _| unanswered(answers).is_empty();
    let namespace = &*key.namespace;
    // Someone who may not list a namespace's modules may not ask them either.
    let has_team = question::has_modules(&mut clusters, namespace).await;
    let has_team = has_team.unwrap_or(false);
    if has_team {
        question::find_host(&mut clusters, namespace).await?;
    }

    let put = |namespace| question::put(&clusters, namespace, spec.clone(), timeout, are_complete);
    let mut answers = Answers::new();
    let mut is_teams_only = false;
    match put("").await {
        Err(error) if has_team && error.downcast_ref().is_some_and(Refusal::is_unauthorized) => {
            is_teams_only = true;
        }
        result => answers = result?,
    }
    if has_team {
        match put(namespace).await {
            Err(error) if !is_teams_only => tracing::warn!("the modules of {namespace}: {error:#}"),
            result => answers.extend(result?),
        }
    }

    let mut reply = Reply {
        exists: object.is_some(),
        decisions: Vec::new(),
        notes: BTreeMap::new(),
        unanswered: unanswered(&answers),
        is_teams_only,
    };
    for answer in answers.into_values() {
        reply.decisions.extend(question::decisions(&answer)?);
        reply.notes.extend(answer.notes);
    }
    reply.decisions.sort_by_key(|entry| (entry.time, entry.id));
    Ok(reply)
}

fn summary(key: &Key, object: Option<&Object>) -> Value {
    let mut summary = write::identity(key);
    let value = object.map(Object::value).unwrap_or_default();
    for field in SELECTING_FIELDS {
        if let Some(found) = value["metadata"].get(field) {
            summary["metadata"][field] = found.clone();
        }
    }
    // The host is not told the managedFields, which show whether the annotation counts.
    let counts = |names: &&str| {
        let mut names = names.split(',').map(str::trim);
        names.any(|name| object.is_some_and(|object| is_paused(object, name)))
    };
    if let Some(paused) = value["metadata"]["annotations"][PAUSED]
        .as_str()
        .filter(counts)
    {
        summary["metadata"]["annotations"] = json!({PAUSED: paused});
    }
    summary
}

/// Each replica lists every module of every host, and has a note only for those that it runs for the object.
fn unanswered(answers: &Answers) -> BTreeSet<String> {
    let mut modules = BTreeSet::new();
    for answer in answers.values() {
        modules.extend(answer.modules.iter().chain(&answer.other_modules).cloned());
    }
    for answer in answers.values() {
        modules.retain(|module| !answer.notes.contains_key(module));
    }
    modules
}
