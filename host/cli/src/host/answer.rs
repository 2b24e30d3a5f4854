//! Keeps the recent decisions, and answers `explain --live` with them.
//!
//! A question is an Explanation object, and the answer is its status. So the cluster's own RBAC decides
//! who may ask and its audit log records it, and the host serves nothing that needs guarding.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::time::Instant;
use trimtab_api::API_VERSION;
use trimtab_engine::{Manifest, Report};
use trimtab_journal::{Entry, Results};
use trimtab_model::{Guard, Key, Kind, Object, Propagation, Request, Verb};

use super::roster::Seat;
use super::{Host, MANAGER};

/// For the decisions that wrote or failed, and as much again for the others, so that a resync evicts no write.
const MAX_BYTES: usize = 8 << 20;
/// One replica's answer. An object holds about 1.5 MiB.
const MAX_ANSWER_BYTES: usize = 400 << 10;
/// A question whose asker has not removed it by then is removed by the host.
const LIFETIME: Duration = Duration::from_secs(120);

pub fn explanations() -> Kind {
    Kind::new(API_VERSION, "Explanation")
}

/// One replica's answer.
#[derive(Serialize, Deserialize)]
pub struct Answer {
    /// Every module that the host has.
    pub modules: Vec<String>,
    /// For those for which this replica is responsible, how each stands to the object.
    pub notes: BTreeMap<String, String>,
    /// Lines of a journal, oldest first.
    pub decisions: Vec<String>,
}

/// Decisions as lines of a journal, with the objects that they concern.
#[derive(Default)]
struct Ring {
    lines: VecDeque<(u64, Vec<Key>, String)>,
    bytes: usize,
}

#[derive(Default)]
pub struct Recent {
    eventful: Ring,
    quiet: Ring,
    count: u64,
}

impl Recent {
    pub fn add(&mut self, report: &Report) {
        self.count += 1;
        let mut entry = Entry::new(self.count, &report.decision);
        entry.results = (!report.outcomes.is_empty()).then(|| Results::new(self.count, report));
        let written = report
            .writes()
            .map(|(step, ..)| &step.action.target)
            .chain(report.failures().map(|failure| &failure.target));
        let keys: Vec<_> = [report.decision.input.object.key()]
            .into_iter()
            .chain(written)
            .cloned()
            .collect();
        let (ring, line) = (
            if keys.len() > 1 || report.decision.result.is_err() {
                &mut self.eventful
            } else {
                &mut self.quiet
            },
            entry.line(),
        );
        ring.bytes += line.len();
        ring.lines.push_back((self.count, keys, line));
        while ring.bytes > MAX_BYTES
            && let Some((.., oldest)) = ring.lines.pop_front()
        {
            ring.bytes -= oldest.len();
        }
    }

    fn about(&self, key: &Key) -> Vec<String> {
        let mut found = BTreeMap::new();
        for (ring, most) in [(&self.eventful, 20), (&self.quiet, 3)] {
            let (newest, mut room) = (
                ring.lines
                    .iter()
                    .rev()
                    .filter(|(_, keys, _)| keys.contains(key))
                    .take(most),
                MAX_ANSWER_BYTES / 2,
            );
            let fitting = newest.filter(|(.., line)| {
                room.checked_sub(line.len())
                    .inspect(|left| room = *left)
                    .is_some()
            });
            found.extend(fitting.map(|(id, _, line)| (id, line.clone())));
        }
        found.into_values().collect()
    }
}

/// Why a manifest does not have its module reconcile `object`.
fn passed_over(manifest: &Manifest, object: &Object) -> String {
    let key = object.key();
    let Some(scope) = manifest
        .reconciles
        .iter()
        .map(|access| &access.scope)
        .find(|scope| scope.kind.is(key.kind.group(), &key.kind.name))
    else {
        let kinds = manifest
            .reconciles
            .iter()
            .map(|access| &*access.scope.kind.name);
        return format!(
            "reconciles {}, not {}",
            Vec::from_iter(kinds).join(", "),
            key.kind.name
        );
    };
    let lacks = |set: &Option<std::collections::BTreeSet<_>>, own| {
        set.as_ref()
            .filter(|set| !set.contains(own))
            .map(|set| json!(set))
    };
    match (
        lacks(&scope.namespaces, &key.namespace).filter(|_| !key.namespace.is_empty()),
        lacks(&scope.names, &key.name),
    ) {
        _ if !scope.kind.cluster.is_empty() => {
            format!("reconciles that kind in the cluster {}", scope.kind.cluster)
        }
        (Some(namespaces), _) => format!("is kept to the namespaces {namespaces}"),
        (_, Some(names)) => format!("reconciles only the names {names}"),
        _ if object.is_deleting() => "leaves it alone, since it is being deleted".into(),
        _ => format!("selects {}, which its labels do not match", scope.selector),
    }
}

fn note(seat: &Seat, object: &Object) -> String {
    match (&seat.in_engine, &seat.problem) {
        (Some(module), _) if module.manifest.standing(object).is_some() => "reconciles it".into(),
        (Some(module), _) => passed_over(&module.manifest, object),
        (None, _) if seat.is_suspended() => "is suspended".into(),
        (None, Some((_, cause))) => format!("does not run: {cause}"),
        (None, None) => "does not run".into(),
    }
}

impl Host<'_> {
    pub(super) fn answer(&mut self, question: Object) {
        let since = self
            .questions
            .get(question.key())
            .map_or_else(Instant::now, |(_, since)| *since);
        self.questions
            .insert(question.key().clone(), (question.clone(), since));
        let (mut value, Some(recent)) = (question.value(), &self.recent) else {
            return;
        };
        // The asker's kubectl-like name for a kind gives the server's preferred version, and a module may read another.
        let kind = Kind::new(
            value["spec"]["object"]["apiVersion"]
                .as_str()
                .unwrap_or_default(),
            value["spec"]["object"]["kind"].as_str().unwrap_or_default(),
        );
        let mut used = self
            .engine()
            .modules()
            .flat_map(|module| module.manifest.scopes())
            .map(|scope| &scope.kind);
        if let Some(own) =
            used.find(|own| own.cluster.is_empty() && own.is(kind.group(), &kind.name))
        {
            value["spec"]["object"]["apiVersion"] = json!(own.api_version);
        }
        let Ok(object) = Object::new("", value["spec"]["object"].take()) else {
            return;
        };
        if value["status"]["answers"].get(&self.identity).is_some() {
            return;
        }
        let own = self
            .seats
            .iter()
            .filter(|(name, _)| self.is_responsible(name, &object.key().namespace));
        let notes = own
            .map(|(name, seat)| (name.clone(), note(seat, &object)))
            .collect();
        let answer = Answer {
            modules: self.seats.keys().cloned().collect(),
            notes,
            decisions: recent.about(object.key()),
        };
        let patch = Verb::MergePatch(json!({"status": {"answers": {&self.identity: answer}}}));
        self.send_about(
            &question,
            Request {
                status: true,
                ..Request::new(MANAGER, question.key().clone(), patch)
            },
        );
    }

    pub(super) fn sweep_questions(&mut self) {
        for (key, (question, _)) in Vec::from_iter(
            self.questions
                .extract_if(.., |_, (_, since)| since.elapsed() > LIFETIME),
        ) {
            self.send_about(
                &question,
                Request::new(MANAGER, key, Verb::Delete(Propagation::Background)),
            );
        }
    }

    fn send_about(&self, question: &Object, request: Request) {
        let (clusters, guard) = (
            self.driver.clusters().clone(),
            Guard {
                uid: Some(question.uid().into()),
                ..Guard::default()
            },
        );
        tokio::spawn(async move {
            clusters
                .send(&Request { guard, ..request })
                .await
                .inspect_err(|refusal| tracing::debug!("an Explanation was not written: {refusal}"))
        });
    }
}
