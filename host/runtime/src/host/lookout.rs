//! Asks the server what no watch tells: whether it is there at all, and whether it has the optional kinds.

use std::time::Duration;

use tokio::time::Instant;
use trimtab_kube::Outage;
use trimtab_model::RefusalKind;

use super::{Done, Host};

const PERIOD: Duration = Duration::from_secs(5);
/// A server that takes longer to answer counts as silent.
const PATIENCE: Duration = Duration::from_secs(5);

/// How long a watch may fail while the server answers, before its modules' statuses say so.
const BLIP: Duration = Duration::from_secs(15);

/// What the host remembers between two looks.
#[derive(Default)]
pub(super) struct Lookout {
    last_start: Option<Instant>,
    is_looking: bool,
    /// Whether a watch has failed, and the server has then not answered a greeting either.
    pub is_server_silent: bool,
    last_silence: Option<Instant>,
}

impl Lookout {
    /// Whether `outage` is its kind's trouble. A watch that has only just broken, or whose server is only just
    /// back, mostly recovers before anyone could act on that.
    pub fn blames_kind(&self, outage: &Outage) -> bool {
        let since = self
            .last_silence
            .map_or(outage.since, |time| time.max(outage.since));
        outage.cause.kind != RefusalKind::Unavailable || since.elapsed() > BLIP
    }
}

/// The result of one look.
pub(super) struct Sighting {
    is_server_silent: bool,
    /// The modules one of whose optional kinds has come or gone.
    outdated: Vec<String>,
}

impl Host {
    pub(super) fn look_at_server(&mut self) {
        let is_early = self
            .lookout
            .last_start
            .is_some_and(|time| time.elapsed() < PERIOD);
        let mut outages = self.driver.outages();
        let is_in_doubt = outages.any(|own| own.cause.kind == RefusalKind::Unavailable);
        self.lookout.is_server_silent &= is_in_doubt;

        let mut questions = Vec::new();
        for (name, state) in &self.modules {
            let running = state.running.as_ref().filter(|_| state.failure().is_none());
            if let Some(own) = running.filter(|own| !own.module.manifest.optional.is_empty()) {
                questions.push((name.clone(), own.module.clone()));
            }
        }
        if is_early || self.lookout.is_looking || (!is_in_doubt && questions.is_empty()) {
            return;
        }

        self.lookout.last_start = Some(Instant::now());
        self.lookout.is_looking = true;
        let clusters = self.driver.clusters().clone();
        self.tasks.spawn(async move {
            let greeting = tokio::time::timeout(PATIENCE, clusters.greet());
            let is_server_silent = is_in_doubt && !matches!(greeting.await, Ok(Ok(())));
            let mut outdated = Vec::new();
            for (name, module) in questions.into_iter().filter(|_| !is_server_silent) {
                for kind in &module.manifest.optional {
                    let was_served = !module.manifest.unserved.contains(kind);
                    let answer = tokio::time::timeout(PATIENCE, clusters.is_served(kind)).await;
                    if matches!(answer, Ok(Ok(is_served)) if is_served != was_served) {
                        outdated.push(name.clone());
                    }
                }
            }
            Done::Sighting(Sighting {
                is_server_silent,
                outdated,
            })
        });
    }

    pub(super) fn handle_sighting(&mut self, sighting: Sighting) {
        self.lookout.is_looking = false;
        self.lookout.is_server_silent = sighting.is_server_silent;
        if sighting.is_server_silent {
            self.lookout.last_silence = Some(Instant::now());
        }
        for name in sighting.outdated {
            self.load_again(&name);
        }
    }
}
