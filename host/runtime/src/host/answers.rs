//! Answers Explanations.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::Instant;
use trimtab_api::{Answer, Explanation, HistoryQuestion};
use trimtab_engine::WatchEvent;
use trimtab_kube::Clusters;
use trimtab_model::{Key, Kind, Object, Propagation, Request, Verb};

use super::{Done, Host};
use crate::MANAGER;
use crate::explain::history::History;
use crate::explain::note::note;

/// A question that its asker has not deleted by then is deleted by the host.
const QUESTION_LIFETIME: Duration = Duration::from_secs(120);
/// A team's host ignores a question while it has so many open.
const MAX_TEAM_QUESTIONS: usize = 16;

/// Completes an answer, on the history's thread.
type Answering = Box<dyn FnOnce(&History) -> Answer + Send>;

/// The Explanations that exist.
pub(super) struct Questions {
    /// The name that this host answers under. No other host has it, even if neither holds an election.
    answerer: String,
    /// Each with the time when it was first seen.
    open: BTreeMap<Key, (Object, Instant)>,
}

impl Questions {
    pub fn new(answerer: String) -> Self {
        Self {
            answerer,
            open: BTreeMap::new(),
        }
    }

    /// An edit, such as another replica's answer, does not lengthen a question's life.
    fn note(&mut self, question: &Object) {
        let key = question.key().clone();
        let known = self.open.get(&key);
        let first_seen = known.map_or_else(Instant::now, |(_, first_seen)| *first_seen);
        self.open.insert(key, (question.clone(), first_seen));
    }

    fn take_abandoned(&mut self) -> Vec<Object> {
        let abandoned = self.open.extract_if(.., |_, (_, first_seen)| {
            first_seen.elapsed() > QUESTION_LIFETIME
        });
        abandoned.map(|(_, (question, _))| question).collect()
    }
}

impl Host {
    pub(super) fn handle_explanation_event(&mut self, event: WatchEvent) {
        match event {
            WatchEvent::Listed(questions, _) => {
                for question in questions {
                    self.handle_question(question);
                }
            }
            WatchEvent::Changed(question) => self.handle_question(question),
            WatchEvent::Removed(question) => {
                self.questions.open.remove(question.key());
            }
        }
    }

    pub(super) fn flush_history(&self) {
        if let Some(history) = &self.history {
            history.flush();
        }
    }

    fn handle_question(&mut self, question: Object) {
        let key = question.key().clone();
        let open = &self.questions.open;
        if self.team.is_some() && open.len() >= MAX_TEAM_QUESTIONS && !open.contains_key(&key) {
            return;
        }
        self.questions.note(&question);

        let Ok(explanation) = serde_json::from_value::<Explanation>(question.value()) else {
            return;
        };
        let identity = self.answering_as(&self.questions.answerer);
        if explanation.status.answers.contains_key(&identity) {
            return;
        }
        self.note_lost_history();
        let answer = match explanation.spec.history {
            Some(question) => self.answer_from_history(question),
            None => self.answer(explanation.spec.object),
        };
        let (Some(answer), Some(history)) = (answer, &mut self.history) else {
            return;
        };

        let answer = history.read(answer);
        let clusters = self.own.clone();
        self.tasks.spawn(async move {
            if let Some(answer) = answer.await {
                let patch = Verb::MergePatch(json!({"status": {"answers": {identity: answer}}}));
                let mut request = Request::new(MANAGER, key, patch);
                request.status = true;
                send_for_question(&clusters, &question, request).await;
            }
            Done::Other
        });
    }

    /// The name under which `replica` answers. For a namespace, it does once for each account.
    fn answering_as(&self, replica: &str) -> String {
        match &self.team {
            Some(team) => format!("{replica}/{}", team.service_account),
            None => replica.into(),
        }
    }

    fn answer(&self, object: Value) -> Option<Answering> {
        let object = self.in_version_that_modules_use(object)?;
        let mut notes = BTreeMap::new();
        for (name, state) in &self.modules {
            let stable = state.stable_name().unwrap_or(name.clone());
            if self
                .replica
                .is_responsible(&stable, &object.key().namespace)
            {
                notes.insert(name.clone(), note(state, &object, self.engine()));
            }
        }
        let empty = self.empty_answer();
        Some(Box::new(move |history| Answer {
            notes,
            decisions: history.about(object.key()),
            ..empty
        }))
    }

    fn empty_answer(&self) -> Answer {
        Answer {
            modules: self.modules.keys().cloned().collect(),
            other_modules: self.module_watch.others_with_host().collect(),
            ..Answer::default()
        }
    }

    /// Tells the history of the replicas that have gone, and have taken their own with them.
    pub(super) fn note_lost_history(&mut self) {
        if let Some(history) = &mut self.history
            && let Some(peers) = self.replica.peers()
        {
            history.note_peers(peers);
        }
    }

    fn answer_from_history(&self, question: HistoryQuestion) -> Option<Answering> {
        let start = if question.pages.is_empty() {
            u64::MAX
        } else {
            *question
                .pages
                .get(&self.answering_as(&self.questions.answerer))?
        };
        let peers = self.replica.peers().into_iter().flatten();
        let peers = peers.map(|peer| self.answering_as(&peer)).collect();
        let empty = self.empty_answer();
        let elsewhere = self.history.as_ref()?.lost_elsewhere_until();
        Some(Box::new(move |history| {
            let (decisions, page) = history.page(&question, start, peers, elsewhere);
            Answer {
                decisions,
                history: Some(page),
                ..empty
            }
        }))
    }

    /// The asker names the server's preferred version of a kind, and a module may read another.
    fn in_version_that_modules_use(&self, mut object: Value) -> Option<Object> {
        let asked = Kind::new(object["apiVersion"].as_str()?, object["kind"].as_str()?);
        let used = self
            .engine()
            .modules()
            .flat_map(|module| module.manifest.scopes())
            .map(|scope| &scope.kind)
            .find(|kind| kind.cluster.is_empty() && kind.is(asked.group(), &asked.name));
        if let Some(used) = used {
            object["apiVersion"] = json!(used.api_version);
        }
        Object::new("", object).ok()
    }

    pub(super) fn delete_abandoned_questions(&mut self) {
        for question in self.questions.take_abandoned() {
            let key = question.key().clone();
            let request = Request::new(MANAGER, key, Verb::Delete(Propagation::Background));
            let clusters = self.own.clone();
            self.tasks.spawn(async move {
                send_for_question(&clusters, &question, request).await;
                Done::Other
            });
        }
    }
}

async fn send_for_question(clusters: &Clusters, question: &Object, mut request: Request) {
    request.guard.uid = Some(question.uid().into());
    if let Err(refusal) = clusters.send(&request).await {
        tracing::debug!("an Explanation was not written: {refusal}");
    }
}
