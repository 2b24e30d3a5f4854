//! The modules that are wanted, those that run, and the way from one to the other.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tokio::time::Instant;
use trimtab_api::OnRemoval;
use trimtab_engine::{Leaving, Module, WatchEvent};
use trimtab_loader::Loaded;
use trimtab_model::{Key, Object, text};

use super::admit::{Admitted, Refusal};
use super::{Host, Message};

const FIRST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(30);
/// A ConfigMap or a tag can change under an unchanged spec, and is looked at again this often.
const CONFIG_MAP_REFRESH: Duration = Duration::from_secs(5);
const TAG_REFRESH: Duration = Duration::from_secs(300);

#[derive(Clone)]
pub enum Wanted {
    File(Box<Loaded>),
    Resource(Object),
}

/// One name, and what runs under it.
pub struct Seat {
    pub wanted: Wanted,
    pub running: Option<Admitted>,
    /// The module that the engine has, which a removal narrows and a suspension takes away.
    pub in_engine: Option<Arc<Module>>,
    /// Why what is wanted does not run.
    pub problem: Option<(&'static str, String)>,
    /// The generation that `running` and `problem` answer.
    pub answered: Option<i64>,
    /// The admission that is under way. An older one's result is dropped.
    ticket: Option<u64>,
    pub due: Option<Instant>,
    failures: u32,
    /// Whether its caches have been filled, or cannot be.
    pub is_under_way: bool,
    /// Whether its status is to be worked out again, and whether one is being sent.
    pub dirty: bool,
    pub reporting: bool,
    /// In a removal, the objects that still carry its finalizer, and whether they are being listed.
    pub held: Option<Vec<Key>>,
    pub listing: bool,
    /// Whether one of its watches was failing at the last look.
    pub interrupted: bool,
    /// What was said at the last look of the objects that it names and that are missing.
    pub missing: Vec<String>,
}

impl Seat {
    pub fn has_been_tried(&self) -> bool {
        self.answered.is_some() || self.is_suspended()
    }

    pub fn resource(&self) -> Option<&Object> {
        if let Wanted::Resource(object) = &self.wanted {
            Some(object)
        } else {
            None
        }
    }

    pub fn generation(&self) -> i64 {
        self.resource().and_then(Object::generation).unwrap_or(0)
    }

    pub fn is_suspended(&self) -> bool {
        match &self.wanted {
            Wanted::File(loaded) => loaded.spec().suspend,
            Wanted::Resource(object) => object.value()["spec"]["suspend"] == true,
        }
    }

    /// What its deletion asks for, if it is being deleted.
    pub fn removal(&self) -> Option<OnRemoval> {
        let object = self.resource().filter(|object| object.is_deleting())?;
        Some(serde_json::from_value(object.value()["spec"]["onRemoval"].take()).unwrap_or_default())
    }

    /// What the engine should run for it.
    fn module(&self) -> Option<Arc<Module>> {
        let module = &self
            .running
            .as_ref()
            .filter(|_| !self.is_suspended())?
            .module;
        let leaving = match self.removal() {
            None => return Some(module.clone()),
            Some(OnRemoval::Hold) => Leaving::Holding,
            Some(OnRemoval::CleanUp) => Leaving::CleaningUp,
            Some(OnRemoval::Release) => return None,
        };
        let mut narrowed = Module::clone(module);
        narrowed.manifest.leaving = Some(leaving);
        Some(Arc::new(narrowed))
    }

    fn refresh(&self) -> Option<Duration> {
        match &self
            .running
            .as_ref()
            .filter(|_| self.resource().is_some())?
            .loaded
            .spec()
            .source
        {
            source if source.starts_with("configmap://") => Some(CONFIG_MAP_REFRESH),
            source => (source.starts_with(trimtab_oci::SCHEME) && !source.contains('@'))
                .then_some(TAG_REFRESH),
        }
    }
}

impl Host<'_> {
    pub(super) fn want_files(&mut self, loaded: Vec<Loaded>) {
        self.keep_only(|name| loaded.iter().any(|module| module.name == name));
        for module in loaded {
            if !self.seats.get(&module.name).is_some_and(
                |seat| matches!(&seat.wanted, Wanted::File(old) if old.is_same(&module)),
            ) {
                self.want(module.name.clone(), Wanted::File(Box::new(module)));
            }
        }
        self.admit_due();
    }

    pub(super) fn want_resources(&mut self, event: WatchEvent) {
        let objects = match event {
            WatchEvent::Listed(objects, _) => {
                self.keep_only(|name| objects.iter().any(|object| *object.key().name == *name));
                objects
            }
            WatchEvent::Changed(object) => vec![object],
            WatchEvent::Removed(object) => {
                return self.keep_only(|name| *object.key().name != *name);
            }
        };
        for object in objects {
            let name = object.key().name.to_string();
            // A namesake inherits nothing.
            if self
                .seats
                .get(&name)
                .and_then(Seat::resource)
                .is_some_and(|old| old.uid() != object.uid())
            {
                self.keep_only(|other| other != name);
            }
            match self
                .seats
                .get_mut(&name)
                .filter(|seat| Some(seat.generation()) == object.generation())
            {
                Some(seat) => seat.wanted = Wanted::Resource(object),
                None => self.want(name, Wanted::Resource(object)),
            }
        }
        self.admit_due();
    }

    fn want(&mut self, name: String, wanted: Wanted) {
        let seat = self.seats.entry(name.clone()).or_insert_with(|| Seat {
            wanted: wanted.clone(),
            running: None,
            in_engine: None,
            problem: None,
            answered: None,
            ticket: None,
            due: None,
            failures: 0,
            is_under_way: false,
            dirty: true,
            reporting: false,
            held: None,
            listing: false,
            interrupted: false,
            missing: Vec::new(),
        });
        let was_active = seat.removal().is_none() && !seat.is_suspended();
        (
            seat.wanted,
            seat.ticket,
            seat.due,
            seat.failures,
            seat.dirty,
        ) = (wanted, None, Some(Instant::now()), 0, true);
        // Stopping must not wait for a load, nor depend on it. Starting again does.
        if seat.is_suspended() || seat.removal().is_some() {
            (was_active && seat.is_suspended())
                .then(|| tracing::info!(module = %name, "it is suspended"));
            self.install(&name);
        }
    }

    fn keep_only(&mut self, keep: impl Fn(&str) -> bool) {
        self.listed = true;
        for (name, seat) in Vec::from_iter(self.seats.extract_if(.., |name, _| !keep(name))) {
            tracing::info!(module = %name, "it is removed, and its objects stay as they are");
            if let Some(module) = seat
                .in_engine
                .filter(|_| matches!(seat.wanted, Wanted::File(_)))
            {
                let held = self
                    .engine()
                    .cached()
                    .iter()
                    .filter(|object| module.manifest.holds(object));
                let held: Vec<_> = held.map(|object| object.key().to_string()).collect();
                if !held.is_empty() {
                    tracing::warn!(module = %name, "its finalizer is still on {}", text::shorten(held.join(", "), 2000));
                }
            }
            self.metrics.count(&name, &Default::default());
            self.install(&name);
        }
    }

    /// Starts the admissions whose time has come.
    pub(super) fn admit_due(&mut self) {
        for (name, seat) in &mut self.seats {
            if seat.ticket.is_some()
                || seat.due.is_none_or(|due| due > Instant::now())
                || seat.is_suspended()
            {
                continue;
            }
            self.tickets += 1;
            (seat.ticket, seat.due) = (Some(self.tickets), None);
            let (venue, inbox, name, ticket) = (
                self.venue.clone(),
                self.inbox.0.clone(),
                name.clone(),
                self.tickets,
            );
            let (wanted, running) = (seat.wanted.clone(), seat.running.clone());
            tokio::spawn(async move {
                inbox
                    .send(Message::Admitted(
                        name,
                        ticket,
                        Box::new(venue.admit(wanted, running).await),
                    ))
                    .is_ok()
            });
        }
    }

    /// Takes the result of an admission.
    pub(super) fn seat(
        &mut self,
        name: &str,
        ticket: u64,
        result: Result<Admitted, Refusal>,
    ) -> Result<()> {
        let Some(seat) = self
            .seats
            .get_mut(name)
            .filter(|seat| seat.ticket == Some(ticket))
        else {
            return Ok(());
        };
        (seat.ticket, seat.answered, seat.dirty) = (None, Some(seat.generation()), true);
        let admitted = match result {
            Ok(admitted) => {
                (seat.problem, seat.failures) = (None, 0);
                Some(admitted)
            }
            Err(refusal) if self.args.once => {
                return Err(refusal.error.context(format!("module {name}")));
            }
            Err(Refusal {
                reason,
                error,
                fallback,
            }) => {
                let problem = Some((reason, text::shorten(format!("{error:#}"), 4000)));
                if problem != seat.problem {
                    let meanwhile = if seat.running.is_some() || fallback.is_some() {
                        "the old one keeps running"
                    } else {
                        "it will be tried again"
                    };
                    tracing::error!(module = %name, "it cannot be loaded, and {meanwhile}: {error:#}");
                    self.metrics.swapped(name, false);
                }
                seat.due = Some(
                    Instant::now()
                        + FIRST_RETRY
                            .saturating_mul(2u32.saturating_pow(seat.failures))
                            .min(LONGEST_RETRY),
                );
                (seat.problem, seat.failures) = (problem, seat.failures + 1);
                fallback
            }
        };
        // After a watch has failed, the kind may have come back with another schema.
        let is_news = |new: &Admitted| {
            seat.interrupted
                || seat
                    .running
                    .as_ref()
                    .is_none_or(|old| !old.loaded.is_same(&new.loaded))
        };
        if let Some(admitted) = admitted.filter(is_news) {
            let verb = if seat.running.is_some() {
                "it is swapped for"
            } else {
                "it runs"
            };
            tracing::info!(module = %name, "{verb} {} {}, {}", admitted.loaded.info.name, admitted.loaded.info.version, admitted.loaded.digest);
            self.metrics.swapped(name, true);
            (seat.running, seat.in_engine, seat.interrupted) = (Some(admitted), None, false);
        }
        seat.due = seat
            .due
            .or(seat.refresh().map(|period| Instant::now() + period));
        if seat.in_engine.is_none() {
            self.install(name);
        }
        Ok(())
    }

    /// Gives the engine what should now run under `name`.
    fn install(&mut self, name: &str) {
        let mut learnt = self.venue.clusters.fresh();
        if let Some(seat) = self.seats.get_mut(name) {
            seat.in_engine = seat.module();
            seat.running
                .iter()
                .for_each(|running| learnt.extend(&running.clusters));
        }
        self.driver.set_modules(
            self.seats
                .values()
                .filter_map(|seat| seat.in_engine.clone())
                .collect(),
            &learnt,
        );
        let running = || {
            self.seats
                .values()
                .filter_map(|seat| Some(&seat.running.as_ref()?.loaded))
        };
        self.recorder
            .iter_mut()
            .for_each(|recorder| recorder.keep(running()));
    }
}
