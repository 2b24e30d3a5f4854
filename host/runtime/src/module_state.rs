//! What the host knows about one module: which should run, which does, and why they differ.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use jiff::Timestamp;
use serde_json::Value;
use tokio::time::Instant;
use trimtab_api::OnRemoval;
use trimtab_engine::{Leaving, Module, Place, module_name};
use trimtab_loader::Source;
use trimtab_model::{Key, Object};

use crate::admission::Standing;
use crate::rights::Lack;
use crate::runnable::{Desired, Runnable};

const FIRST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(30);
/// A ConfigMap or a tag can change under an unchanged spec, so it is fetched again this often.
const CONFIG_MAP_REFRESH: Duration = Duration::from_secs(5);
const TAG_REFRESH: Duration = Duration::from_secs(300);

/// One module's name, and what runs under it.
pub struct ModuleState {
    pub desired: Desired,
    pub loading: Loading,
    /// It lives as long as the last load that was started is wanted.
    pub load_token: Arc<()>,
    backoff: ExponentialBackoff,
    pub last_attempt: Option<Attempt>,
    /// The last module that has loaded. It goes on running while a newer one fails to load.
    pub running: Option<Runnable>,
    /// What the engine has of `running`. A removal narrows it, and a suspension takes it away.
    pub in_engine: Option<Arc<Module>>,
    /// Why it has stopped itself as a canary, under the present spec.
    pub stopped: Option<String>,
    /// Where its canaries can have children, which it must prune once it has their objects back.
    pub lent: BTreeSet<Place>,
    /// The spec with which it goes to the host of another account, once its status records that.
    pub moves_with: Option<Value>,
    /// The rights that `running` lacks.
    pub lack: Option<Lack>,
    /// When the server was last asked about those. None while it is being asked.
    pub rights_reviewed: Option<Instant>,
    /// Whether the server has refused a write since then, for lack of a right.
    pub was_refused: bool,
    pub registering: Registering,
    /// Whether any spec of its that this host knows of has admission.
    pub had_admission: bool,
    pub reporting: Reporting,
    pub removal: Removal,
}

/// Where the loading of the desired module stands.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Loading {
    /// There is nothing to load until something changes.
    Idle,
    /// It is to be loaded at this time.
    Due(Instant),
    /// It is being loaded. The result of a load with another id is out of date.
    UnderWay { id: u64 },
}

/// Who keeps the objects with which the API server enforces the module.
#[derive(PartialEq)]
pub enum Registering {
    /// It has no admission, or does not run.
    Nothing,
    /// This replica does. None until the server has taken them up.
    Here(Option<Standing>),
    /// Another replica does, and has said so in the status.
    Elsewhere,
    /// No replica is known to.
    Nowhere,
}

impl Registering {
    pub fn is_pending(&self) -> bool {
        matches!(self, Self::Here(None) | Self::Nowhere)
    }
}

/// A load that has ended.
pub struct Attempt {
    /// The generation of the ReconcileModule that it tried.
    pub generation: i64,
    pub failure: Option<LoadFailure>,
}

/// Why the desired module does not run, as its Ready condition says it.
#[derive(PartialEq, Eq)]
pub struct LoadFailure {
    pub reason: &'static str,
    pub message: String,
}

/// What the host has noticed and reported about a module.
#[derive(Default)]
pub struct Reporting {
    /// Whether its status may have changed, and should not wait for the next periodic report.
    pub is_due: bool,
    /// Whether a write of its status is in flight.
    pub is_sending: bool,
    /// Whether its first start is over: its caches were filled once, or cannot be.
    pub has_started: bool,
    /// Whether the caches of the module that runs now have been filled.
    pub was_filled: bool,
    /// Whether one of its watches has failed since it was loaded.
    pub was_interrupted: bool,
    /// The warnings about missing objects that have been logged, and still hold.
    pub missing: Vec<String>,
    /// Since when its deletes had been waiting, at the last report.
    pub exceeded_at: Option<Timestamp>,
    /// Since when its first decisions have been under way, with none that has succeeded.
    pub unproven_since: Option<Instant>,
}

/// How far the deletion of a ReconcileModule has come.
#[derive(Default)]
pub struct Removal {
    /// The objects that carried the module's finalizers at the last list, if that succeeded.
    pub held: Option<Vec<Key>>,
    /// What the module held when it last had its rights, if the host knows.
    pub last_seen: Option<Vec<Object>>,
    /// Why the host cannot list that now.
    pub obstacle: Option<String>,
    /// Whether a list is in flight.
    pub is_listing: bool,
    /// Since when the host has known of the deletion.
    pub since: Option<Instant>,
    /// Whether a successor has had its time to take over the module's children and mutations.
    pub is_handed_over: bool,
}

/// The name under which the module of a ReconcileModule, or of a NamespacedReconcileModule, runs.
pub fn name_of(resource: &Object) -> String {
    module_name(&resource.key().namespace, &resource.key().name)
}

fn new_backoff() -> ExponentialBackoff {
    ExponentialBuilder::new()
        .with_min_delay(FIRST_RETRY)
        .with_max_delay(LONGEST_RETRY)
        .without_max_times()
        .build()
}

/// Whether the spec has admission, or the last one that ran.
fn mentions_admission(desired: &Desired) -> bool {
    match desired {
        Desired::Given(loaded) => loaded.spec().admission.is_some(),
        Desired::Resource(object) => {
            let value = object.value();
            let specs = [&value["spec"], &value["status"]["runningSpec"]];
            specs.iter().any(|spec| spec["admission"].is_object())
        }
    }
}

impl ModuleState {
    pub fn new(desired: Desired) -> Self {
        Self {
            desired,
            loading: Loading::Idle,
            load_token: Arc::default(),
            backoff: new_backoff(),
            last_attempt: None,
            running: None,
            in_engine: None,
            stopped: None,
            lent: BTreeSet::new(),
            moves_with: None,
            lack: None,
            rights_reviewed: None,
            was_refused: false,
            registering: Registering::Nothing,
            had_admission: false,
            reporting: Reporting::default(),
            removal: Removal::default(),
        }
    }

    /// Has another module loaded at once. A load that is under way no longer counts.
    pub fn desire(&mut self, desired: Desired) {
        self.had_admission |= mentions_admission(&desired);
        self.registering = Registering::Nothing;
        self.desired = desired;
        self.stopped = None;
        self.moves_with = None;
        self.loading = Loading::Due(Instant::now());
        self.backoff = new_backoff();
        self.reporting.is_due = true;
    }

    /// Ends the load that is under way, and schedules the next.
    pub fn finish_load(&mut self, failure: Option<LoadFailure>) {
        let delay = if failure.is_some() {
            self.backoff.next()
        } else {
            self.backoff = new_backoff();
            self.refresh_period()
        };
        self.loading = match delay {
            Some(delay) => Loading::Due(Instant::now() + delay),
            None => Loading::Idle,
        };
        self.last_attempt = Some(Attempt {
            generation: self.generation(),
            failure,
        });
        self.reporting.is_due = true;
    }

    fn refresh_period(&self) -> Option<Duration> {
        // A given module is the caller's to load again.
        self.resource()?;
        match Source::parse(&self.running.as_ref()?.loaded.spec().source) {
            Source::ConfigMap(_) => Some(CONFIG_MAP_REFRESH),
            Source::Registry { is_pinned: false } => Some(TAG_REFRESH),
            _ => None,
        }
    }

    pub fn failure(&self) -> Option<&LoadFailure> {
        self.last_attempt.as_ref()?.failure.as_ref()
    }

    /// Notes which rights the module called `name` lacks, and logs a change.
    pub fn set_lack(&mut self, name: &str, lack: Option<Lack>) {
        if lack == self.lack {
            return;
        }
        match &lack {
            Some(lack) => tracing::warn!(module = %name, "{}", lack.message),
            None => tracing::info!(module = %name, "it has all its rights again"),
        }
        self.lack = lack;
        self.reporting.is_due = true;
    }

    /// Whether it may not watch what it reads.
    pub fn is_blind(&self) -> bool {
        self.lack.as_ref().is_some_and(|lack| lack.is_blind)
    }

    /// Whether the host has tried to load it at all, or has no need to.
    pub fn has_been_tried(&self) -> bool {
        self.last_attempt.is_some() || self.is_suspended()
    }

    /// Whether the host has acted on the present generation, so that a status may name it.
    pub fn has_observed_generation(&self) -> bool {
        let tried = self.last_attempt.as_ref().map(|attempt| attempt.generation);
        tried == Some(self.generation()) || self.is_stopping()
    }

    /// Its ReconcileModule, if it comes from the cluster.
    pub fn resource(&self) -> Option<&Object> {
        match &self.desired {
            Desired::Resource(object) => Some(object),
            Desired::Given(_) => None,
        }
    }

    /// The generation of its ReconcileModule. A given module has 0.
    pub fn generation(&self) -> i64 {
        self.resource().and_then(Object::generation).unwrap_or(0)
    }

    pub fn is_suspended(&self) -> bool {
        match &self.desired {
            Desired::Given(loaded) => loaded.spec().suspend,
            Desired::Resource(object) => object.value()["spec"]["suspend"] == true,
        }
    }

    /// The module whose canary it is meant to be.
    pub fn stable_name(&self) -> Option<String> {
        match &self.desired {
            Desired::Given(loaded) => {
                let spec = loaded.spec();
                spec.canary.as_ref().and(spec.replaces.clone())
            }
            Desired::Resource(object) => {
                let spec = object.value()["spec"].take();
                spec["canary"].as_object()?;
                Some(module_name(
                    &object.key().namespace,
                    spec["replaces"].as_str()?,
                ))
            }
        }
    }

    /// What its deletion asks for, if it is being deleted.
    pub fn on_removal(&self) -> Option<OnRemoval> {
        let resource = self.resource().filter(|object| object.is_deleting())?;
        let on_removal = resource.value()["spec"]["onRemoval"].take();
        Some(serde_json::from_value(on_removal).unwrap_or_default())
    }

    /// The uid of its ReconcileModule. None for a given module.
    pub fn uid(&self) -> Option<String> {
        self.resource().map(|own| own.uid().into())
    }

    /// Whether the cluster may hold objects of admission for it, also from an earlier spec.
    pub fn may_be_registered(&self) -> bool {
        let running = self.running.as_ref();
        self.had_admission || running.is_some_and(|own| own.module.manifest.is_policy())
    }

    /// Whether it is suspended or being deleted.
    pub fn is_stopping(&self) -> bool {
        self.is_suspended() || self.on_removal().is_some()
    }

    /// What the engine should run for it now.
    pub fn module_for_engine(&self) -> Option<Arc<Module>> {
        let is_handing_over = self.stopped.is_some() || self.moves_with.is_some();
        if self.is_suspended() || is_handing_over || self.is_blind() {
            return None;
        }
        let module = &self.running.as_ref()?.module;
        let can_hand_over = module.manifest.mutates || module.manifest.children.is_some();
        let leaving = match self.on_removal() {
            None => return Some(module.clone()),
            // A canary's objects go back to its stable module as they are.
            Some(_) if module.canary().is_some() => return None,
            Some(OnRemoval::Release) => return None,
            Some(_) if can_hand_over && !self.removal.is_handed_over => return None,
            Some(OnRemoval::Hold) => Leaving::Holding,
            Some(OnRemoval::CleanUp) => Leaving::CleaningUp,
        };
        let mut narrowed = Module::clone(module);
        narrowed.manifest.leaving = Some(leaving);
        Some(Arc::new(narrowed))
    }
}

#[cfg(test)]
mod tests {
    use std::ops::RangeInclusive;

    use serde_json::json;

    use super::*;

    fn desired(metadata: Value, spec: Value) -> Desired {
        let mut resource = json!({"apiVersion": "trimtab.dev/v1", "kind": "ReconcileModule", "metadata": metadata, "spec": spec});
        resource["metadata"]["name"] = "m".into();
        Desired::Resource(Object::new("", resource).unwrap())
    }

    fn at_generation(generation: i64) -> Desired {
        desired(json!({"generation": generation}), json!({}))
    }

    /// Ends a load with a failure, and gives the bounds of the delay until the next one.
    fn fail(state: &mut ModuleState) -> RangeInclusive<Duration> {
        let before = Instant::now();
        state.finish_load(Some(LoadFailure {
            reason: "FetchFailed",
            message: String::new(),
        }));
        let Loading::Due(time) = state.loading else {
            panic!("it is not tried again");
        };
        time - Instant::now()..=time - before
    }

    #[test]
    fn a_failing_load_backs_off_until_it_succeeds_or_the_spec_changes() {
        let mut state = ModuleState::new(at_generation(1));
        for failures in 0..16 {
            let delay = LONGEST_RETRY.min(FIRST_RETRY * 2u32.pow(failures));
            assert!(fail(&mut state).contains(&delay), "{delay:?}");
        }

        state.desire(at_generation(2));
        assert!(matches!(state.loading, Loading::Due(time) if time <= Instant::now()));
        assert!(fail(&mut state).contains(&FIRST_RETRY));

        state.finish_load(None);
        assert!(state.loading == Loading::Idle && state.failure().is_none());
        assert!(fail(&mut state).contains(&FIRST_RETRY));
    }

    #[test]
    fn a_generation_is_observed_once_its_load_has_ended_either_way() {
        let mut state = ModuleState::new(at_generation(1));
        assert!(!state.has_been_tried() && !state.has_observed_generation());
        state.finish_load(None);
        assert!(state.has_observed_generation());

        state.desire(at_generation(2));
        assert!(state.has_been_tried() && !state.has_observed_generation());
        fail(&mut state);
        assert!(state.has_observed_generation());
    }

    #[test]
    fn a_module_that_is_suspended_or_deleted_waits_for_no_load() {
        let deleted = json!({"deletionTimestamp": "2026-01-01T00:00:00Z"});
        let release = json!({"onRemoval": "release"});
        for (metadata, spec, on_removal, is_stopping) in [
            (json!({}), release.clone(), None, false),
            (json!({}), json!({"suspend": true}), None, true),
            (deleted.clone(), release, Some(OnRemoval::Release), true),
            (deleted, json!({}), Some(OnRemoval::Hold), true),
        ] {
            let state = ModuleState::new(desired(metadata, spec.clone()));
            assert!(state.on_removal() == on_removal, "{spec}");
            assert_eq!(state.has_observed_generation(), is_stopping, "{spec}");
        }
    }
}
