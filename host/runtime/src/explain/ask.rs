//! Asks the host in a cluster about an object.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use trimtab_api::{Answer, Explanation, Note};
use trimtab_engine::PAUSED;
use trimtab_journal::Entry;
use trimtab_kube::Clusters;
use trimtab_model::{Key, Object, Propagation, Request, Verb, write};

const MANAGER: &str = "trimtab-explain";
const POLL_PERIOD: Duration = Duration::from_millis(100);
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
}

/// Asks about the object `key`, and waits until every module is answered for, or for `timeout`.
pub async fn ask(mut clusters: Clusters, key: &Key, timeout: Duration) -> Result<Reply> {
    clusters
        .discover([Explanation::kind()])
        .await
        .context("no host is installed; `trimtab manifests` prints one")?;
    let object = send(&clusters, key, Verb::Get)
        .await
        .with_context(|| format!("cannot read {key}"))?;

    let suffix: String = std::iter::repeat_with(fastrand::lowercase)
        .take(10)
        .collect();
    let question = Explanation::kind().key("", &format!("question-{suffix}"));
    let mut body = write::identity(&question);
    body["spec"] = json!({"object": summary(key, object.as_ref())});
    send(&clusters, &question, Verb::Create(body))
        .await
        .context("cannot ask the host; the ClusterRole trimtab-explain allows it")?;

    let answers = wait_for_answers(&clusters, &question, timeout).await;
    // If this fails, the host removes the question later.
    let _ = send(&clusters, &question, Verb::Delete(Propagation::Background)).await;
    ensure!(
        !answers.is_empty(),
        "no host answered; is one running without -m?"
    );

    let mut reply = Reply {
        exists: object.is_some(),
        decisions: Vec::new(),
        notes: BTreeMap::new(),
        unanswered: unanswered(&answers),
    };
    for answer in answers {
        reply.notes.extend(answer.notes);
        for line in answer.decisions {
            let entry = serde_json::from_str(&line).context("the host's answer cannot be read")?;
            reply.decisions.push(entry);
        }
    }
    reply.decisions.sort_by_key(|entry| (entry.time, entry.id));
    Ok(reply)
}

async fn send(clusters: &Clusters, key: &Key, verb: Verb) -> trimtab_model::Reply {
    clusters
        .send(&Request::new(MANAGER, key.clone(), verb))
        .await
}

fn summary(key: &Key, object: Option<&Object>) -> Value {
    let mut summary = write::identity(key);
    let value = object.map(Object::value).unwrap_or_default();
    for field in SELECTING_FIELDS {
        if let Some(found) = value["metadata"].get(field) {
            summary["metadata"][field] = found.clone();
        }
    }
    if let Some(paused) = value["metadata"]["annotations"].get(PAUSED) {
        summary["metadata"]["annotations"] = json!({PAUSED: paused});
    }
    summary
}

async fn wait_for_answers(clusters: &Clusters, question: &Key, timeout: Duration) -> Vec<Answer> {
    let start = Instant::now();
    let mut answers = Vec::new();
    while start.elapsed() < timeout {
        tokio::time::sleep(POLL_PERIOD).await;
        let Ok(Some(object)) = send(clusters, question, Verb::Get).await else {
            continue;
        };
        let explanation: Explanation = serde_json::from_value(object.value()).unwrap_or_default();
        answers = explanation.status.answers.into_values().collect();
        if !answers.is_empty() && unanswered(&answers).is_empty() {
            break;
        }
    }
    answers
}

/// Each replica lists every module, and has a note only for those that it runs for the object.
fn unanswered(answers: &[Answer]) -> BTreeSet<String> {
    let mut modules = BTreeSet::new();
    for answer in answers {
        modules.extend(answer.modules.iter().cloned());
    }
    for answer in answers {
        modules.retain(|module| !answer.notes.contains_key(module));
    }
    modules
}
