//! Puts one question to the replicas, and collects their answers.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use trimtab_api::{Answer, Explanation, NamespacedReconcileModule};
use trimtab_engine::Watch;
use trimtab_journal::Entry;
use trimtab_kube::Clusters;
use trimtab_model::{Key, Propagation, Reply, Request, Verb, write};

const MANAGER: &str = "trimtab-explain";
/// The least time to wait for answers. A host with no module left may have a history,
/// and nothing shows that it exists until it answers.
const LEAST_WAIT: Duration = Duration::from_secs(1);
const POLL_PERIOD: Duration = Duration::from_millis(100);

/// By the identity of a replica.
pub type Answers = BTreeMap<String, Answer>;

/// Finds the kind of a question to the modules of `namespace`, or with an empty one to the ReconcileModules.
pub async fn find_host(clusters: &mut Clusters, namespace: &str) -> Result<()> {
    clusters
        .discover([Explanation::kind_in(namespace)])
        .await
        .context("no host is installed; `trimtab manifests` prints one")
}

/// Whether `namespace` has a NamespacedReconcileModule.
pub async fn has_modules(clusters: &mut Clusters, namespace: &str) -> Result<bool> {
    let kind = NamespacedReconcileModule::kind();
    if namespace.is_empty() || !clusters.is_served(&kind).await? {
        return Ok(false);
    }
    clusters.discover([kind.clone()]).await?;
    let modules = clusters.list(&Watch::all(kind, namespace)).await?;
    Ok(!modules.is_empty())
}

/// Waits until the answers are complete, or for `timeout`. It fails only if there is none at all.
///
/// `are_complete` is also told whether each host has had time to answer.
pub async fn put(
    clusters: &Clusters,
    namespace: &str,
    spec: Value,
    timeout: Duration,
    are_complete: impl Fn(&Answers, bool) -> bool,
) -> Result<Answers> {
    let suffix: String = std::iter::repeat_with(fastrand::lowercase)
        .take(10)
        .collect();
    let question = Explanation::kind_in(namespace).key(namespace, &format!("question-{suffix}"));
    let mut body = write::identity(&question);
    body["spec"] = spec;
    let hint = match namespace {
        "" => {
            "the ClusterRole trimtab-explain allows it, and with -n a team can ask about its own modules"
        }
        _ => "`admin` or `edit` in the namespace allows it",
    };
    send(clusters, &question, Verb::Create(body))
        .await
        .with_context(|| format!("cannot ask the host; {hint}"))?;

    let start = Instant::now();
    let mut answers = Answers::new();
    let is_done = |answers: &Answers| {
        !answers.is_empty() && are_complete(answers, start.elapsed() >= LEAST_WAIT)
    };
    while start.elapsed() < timeout && !is_done(&answers) {
        tokio::time::sleep(POLL_PERIOD).await;
        if let Ok(Some(object)) = send(clusters, &question, Verb::Get).await
            && let Ok(explanation) = serde_json::from_value::<Explanation>(object.value())
        {
            answers = explanation.status.answers;
        }
    }
    // If this fails, the host removes the question later.
    let _ = send(clusters, &question, Verb::Delete(Propagation::Background)).await;
    ensure!(
        !answers.is_empty(),
        "no host answered; is one running without -m?"
    );
    Ok(answers)
}

pub async fn send(clusters: &Clusters, key: &Key, verb: Verb) -> Reply {
    clusters
        .send(&Request::new(MANAGER, key.clone(), verb))
        .await
}

pub fn decisions(answer: &Answer) -> Result<Vec<Entry>> {
    let entries = answer
        .decisions
        .iter()
        .map(|line| serde_json::from_str(line));
    entries
        .collect::<Result<_, _>>()
        .context("the host's answer cannot be read")
}
