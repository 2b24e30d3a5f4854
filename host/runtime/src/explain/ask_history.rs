//! Asks the host in a cluster what it has written.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use serde_json::json;
use trimtab_api::HistoryQuestion;
use trimtab_journal::Writes;
use trimtab_kube::Clusters;

use super::question::{self, Answers};

/// What the replicas remember, together.
#[derive(Default)]
pub struct Recollection {
    /// It reaches back as far as the shortest memory does.
    pub writes: Writes,
    /// The replicas that did not give all their pages in time.
    pub unanswered: BTreeSet<String>,
    /// The modules for which no host answered.
    pub uncovered: BTreeSet<String>,
    /// How many decisions were too large to be sent.
    pub too_large: usize,
}

/// Asks each replica, page by page, until it has given all its writes or its newest `count`.
///
/// It asks about the modules of `namespace`, or with an empty one about the ReconcileModules.
pub async fn ask_history(
    mut clusters: Clusters,
    namespace: &str,
    mut question: HistoryQuestion,
    count: usize,
    timeout: Duration,
) -> Result<Recollection> {
    question::find_host(&mut clusters, namespace).await?;
    ensure!(
        namespace.is_empty() || question::has_modules(&mut clusters, namespace).await?,
        "the namespace {namespace} has no NamespacedReconcileModule; for the ReconcileModules, leave out -n"
    );
    let mut all = Recollection::default();
    let mut given = BTreeMap::<String, usize>::new();
    loop {
        let spec = json!({"history": question});
        let are_complete = |answers: &Answers, have_had_time: bool| {
            silent(&question, answers).is_empty()
                && uncovered(&question, answers).is_empty()
                && (have_had_time || !question.pages.is_empty())
        };
        let answers = question::put(&clusters, namespace, spec, timeout, are_complete).await?;
        all.unanswered.extend(silent(&question, &answers));
        all.uncovered.extend(uncovered(&question, &answers));
        let mut known = answers
            .values()
            .flat_map(|own| own.modules.iter().chain(&own.other_modules));
        if let Some(name) = &question.module
            && question.pages.is_empty()
            && !known.any(|own| own == name)
        {
            tracing::warn!("no host has a module called {name} now");
        }

        question.pages.clear();
        for (replica, answer) in answers {
            all.writes.decisions.extend(question::decisions(&answer)?);
            let page = answer.history.context("the host keeps no history")?;
            let is_elsewhere = |name: &String| answer.other_modules.contains(name);
            if question
                .module
                .as_ref()
                .is_none_or(|name| !is_elsewhere(name))
            {
                let reaches_back: Timestamp = page.reaches_back.parse()?;
                let lost_until = page.lost_until.map(|time| time.parse()).transpose()?;
                all.writes.reaches_back = all.writes.reaches_back.max(Some(reaches_back));
                all.writes.lost_until = all.writes.lost_until.max(lost_until);
            }
            all.too_large += page.too_large;

            let given = given.entry(replica.clone()).or_default();
            *given += answer.decisions.len();
            if let Some(next) = page.next.filter(|_| *given < count) {
                question.pages.insert(replica, next);
            }
        }
        if question.pages.is_empty() {
            break;
        }
    }
    let decisions = &mut all.writes.decisions;
    decisions.sort_by_key(|entry| (entry.time, entry.id));
    Ok(all)
}

/// The replicas that should answer `question`, and have not.
fn silent(question: &HistoryQuestion, answers: &Answers) -> BTreeSet<String> {
    let mut expected: BTreeSet<_> = question.pages.keys().cloned().collect();
    if question.pages.is_empty() {
        for page in answers.values().flat_map(|answer| &answer.history) {
            expected.extend(page.peers.iter().cloned());
        }
    }
    expected.retain(|replica| !answers.contains_key(replica));
    expected
}

/// The modules that the first page of `question` is about, and whose hosts have not answered.
fn uncovered(question: &HistoryQuestion, answers: &Answers) -> BTreeSet<String> {
    let mut modules = BTreeSet::new();
    for answer in answers.values().filter(|_| question.pages.is_empty()) {
        modules.extend(answer.other_modules.iter().cloned());
    }
    modules.retain(|name| question.module.as_ref().is_none_or(|asked| asked == name));
    modules.retain(|name| answers.values().all(|own| !own.modules.contains(name)));
    modules
}
