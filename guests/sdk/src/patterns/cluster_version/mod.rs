//! Moves a cluster from release to release, so that a client can wait for the update that it asked for.
//!
//! A client sets `spec.desiredUpdate`, waits until `status.observedGeneration` reaches the generation
//! that this gave, and then waits until the newest history entry is `Completed`.
//!
//! # Guarantees
//!
//! - `status.observedGeneration` is the generation of the work being done. It moves in the write that
//!   puts the new target in `status.desired` and at the head of `status.history`.
//! - A release that is unknown or cannot be read is refused whole, and the work in hand goes on under
//!   its own generation.
//! - A stage starts when the one before has rolled out. If the server would refuse one of a stage's
//!   manifests, none of them is applied.
//! - Each Job of a release runs at most once.
//! - It writes no object that the owner marks unmanaged, and none that it only waits for.
//! - History entries and status fields that it did not write stay.

mod awaited;
mod history;
mod jobs;
mod release;
mod stages;

use std::time::Duration;

pub use awaited::Awaited;
pub use release::RELEASE_LABEL;
use release::{Release, Target};
use schemars::JsonSchema;
use serde::Deserialize;
use stages::Work;

use super::{Named, some_of};
use crate::prelude::*;

/// The resource that names the target, and where the releases are.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct Config {
    /// The resource whose spec names the target.
    pub owner: Named,
    /// The path of the target, which has a `version`, an `image` or both.
    #[serde(default = "target")]
    pub target: String,
    /// The version to install on a new cluster whose spec names no target.
    pub initial_version: Option<String>,
    /// The path of a list of `group`, `kind`, `namespace`, `name` and `unmanaged`: the objects to leave alone.
    #[serde(default = "overrides")]
    pub overrides: String,
    /// The namespace of the releases' ConfigMaps, and of their manifests that name none.
    pub namespace: String,
    /// The label selector that marks a ConfigMap as a release.
    #[serde(default = "selector")]
    pub selector: String,
    /// The kinds that a release may hold. With CustomResourceDefinition among them, the others need not
    /// exist until a release defines them.
    pub kinds: Vec<Kind>,
    /// Further kinds that a release may hold, and only waits for.
    #[serde(default)]
    pub awaited: Vec<Awaited>,
    /// How many of its own history entries it keeps.
    #[serde(default = "history_limit")]
    #[schemars(range(min = 1, max = 1000))]
    pub history_limit: usize,
}

fn target() -> String {
    "spec.desiredUpdate".into()
}

fn overrides() -> String {
    "spec.overrides".into()
}

fn selector() -> String {
    RELEASE_LABEL.into()
}

fn history_limit() -> usize {
    20
}

impl Config {
    fn releases(&self) -> Kind {
        Kind::new("v1", "ConfigMap").in_cluster(self.owner.cluster.as_deref())
    }

    fn all_kinds(&self) -> impl Iterator<Item = Kind> {
        self.kinds
            .iter()
            .cloned()
            .chain(self.awaited.iter().map(Awaited::kind))
    }
}

fn is_definition(kind: &Kind) -> bool {
    kind.is("apiextensions.k8s.io", "CustomResourceDefinition")
}

/// It annotates the owner and writes its status, reads the releases, and applies their kinds.
pub fn describe(config: &Config) -> Result<Manifest> {
    crate::path::parse(&config.target)?;
    crate::path::parse(&config.overrides)?;
    if let Some(both) = config
        .awaited
        .iter()
        .find(|awaited| config.kinds.contains(&awaited.kind()))
    {
        return Err(Error::new(format!(
            "{} is in both kinds and awaited",
            both.kind
        )));
    }
    let manifest = Manifest::new()
        .reconciles(Access::to_one(&config.owner.target()).patch().status())
        .uses([Access::to(config.releases())
            .in_namespace(&config.namespace)
            .matching(&config.selector)])
        .uses(
            config
                .kinds
                .iter()
                .map(|kind| Access::to(kind.clone()).apply()),
        )
        .uses(
            config
                .awaited
                .iter()
                .map(|awaited| Access::to(awaited.kind())),
        )
        .resync(Duration::from_secs(600));
    if !config.kinds.iter().any(is_definition) {
        return Ok(manifest);
    }
    Ok(manifest.defines(config.all_kinds().filter(|kind| !kind.is_builtin())))
}

/// Takes up a new target, or refuses it, and otherwise moves the work in hand on.
pub fn reconcile(cx: &Context, config: &Config) -> Result<Plan> {
    let owner = cx.object();
    let mut status = history::status(cx);
    if owner.is_deleting() {
        return Ok(Plan::new("it is being deleted"));
    }
    let in_hand = history::in_hand(owner);
    let refusal = match Target::wanted(owner, config) {
        Ok(Some(wanted)) if in_hand.as_ref().is_none_or(|own| !wanted.is_met_by(own)) => {
            match Release::find(cx, config, &wanted) {
                Ok(release) => return Ok(accept(cx, config, &release)),
                Err(refusal) => Some(refusal),
            }
        }
        Ok(_) => None,
        Err(refusal) => Some(refusal),
    };
    let mut plan = Plan::new("no release is wanted");
    match refusal {
        Some((reason, cause)) => {
            // Some CRDs drop a condition's observedGeneration, so the message has it too.
            plan.reason = format!("generation {}: {cause}", owner.generation());
            plan.extend(status.report(Condition::new(
                "ReleaseAccepted",
                false,
                reason,
                &plan.reason,
            )));
        }
        None => acknowledge(cx, &mut status, in_hand.as_ref()),
    }
    Ok(match in_hand {
        Some(target) => advance(cx, config, status, plan, &target),
        None => plan.with_all(status.write()),
    })
}

/// Says that the generation that was read asks for `target`, which is the work in hand.
fn acknowledge(cx: &Context, status: &mut Status<'_>, target: Option<&Target>) {
    status.set("observedGeneration", cx.object().generation());
    status.set_condition(match target {
        Some(target) => Condition::new(
            "ReleaseAccepted",
            true,
            "Accepted",
            format!("the target is {target}"),
        ),
        None => Condition::new("ReleaseAccepted", None, "NoTarget", "no release is wanted"),
    });
}

/// One status write moves the generation, the target and the history together.
fn accept(cx: &Context, config: &Config, release: &Release) -> Plan {
    let target = &release.target;
    let reason = format!("update to {target}");
    let mut status = history::status(cx);
    let mark = history::begin(cx, config, &mut status, release);
    jobs::accept_record(cx.object(), &mut status);
    acknowledge(cx, &mut status, Some(target));
    status.set_condition(Condition::new("Progressing", true, "Updating", &reason));
    status.set_condition(Condition::new(
        "Failing",
        false,
        "AsExpected",
        "nothing is wrong",
    ));
    let event = Action::event(cx.object(), "UpdateStarted", &reason);
    Plan::new(reason)
        .with(mark)
        .with_all(status.write())
        .with(event)
}

fn advance(
    cx: &Context,
    config: &Config,
    mut status: Status<'_>,
    mut plan: Plan,
    target: &Target,
) -> Plan {
    let (owner, was_complete) = (cx.object(), history::is_complete(&status));
    let work = match Release::find(cx, config, target) {
        Ok(release) => stages::next(cx, config, &mut status, &release),
        // There is nothing to repair from, and nothing left to do.
        Err((release::UNKNOWN, _)) if was_complete => Work::default(),
        Err((reason, cause)) => Work::failed(reason, cause),
    };
    let refusal = cx.refusal().filter(|_| !work.writes.is_empty());
    let failure = refusal
        .map(|cause| ("ManifestRefused", format!("{target}: {cause}")))
        .or(work.failure);
    let completes = work.waiting.is_none() && !was_complete;
    let applied = match work.unmanaged.is_empty() {
        true => format!("{target} is applied"),
        false => format!(
            "{target} is applied, apart from the unmanaged {}",
            some_of(&work.unmanaged)
        ),
    };
    let summary = match (&work.waiting, was_complete) {
        (None, _) => applied.clone(),
        (Some(why), false) => format!("updating to {target}: {why}"),
        (Some(why), true) => format!("keeping {target}: {why}"),
    };
    if status.get("observedGeneration").as_i64() == Some(owner.generation()) {
        plan.reason.clone_from(&summary);
    }
    if completes {
        history::complete(cx, &mut status);
    }

    let generation = status.get("observedGeneration").as_i64().unwrap_or(0);
    let mut say = |kind, holds: bool, reason, message: &str| {
        status.set_condition_for(generation, Condition::new(kind, holds, reason, message))
    };
    match work.waiting.is_some() && !was_complete {
        true => say("Progressing", true, "Updating", &summary),
        false => say("Progressing", false, "Completed", &applied),
    };
    match completes || history::has_completed(owner) {
        true => say("Available", true, "Installed", "a release has been applied"),
        false => say(
            "Available",
            false,
            "Installing",
            "no release has been applied yet",
        ),
    };
    let warning = match &failure {
        Some((reason, cause)) => {
            say("Failing", true, reason, cause).then(|| Action::warning(owner, reason, cause))
        }
        None => {
            say("Failing", false, "AsExpected", "nothing is wrong");
            None
        }
    };
    // A stale cache must neither start a stage nor complete an update. The status comes before the
    // stage, since it would never be written after a manifest that is refused.
    if completes || !work.writes.is_empty() || work.record.is_some() {
        plan.extend(work.checks);
    }
    plan.extend((!work.writes.is_empty()).then(|| Action::assert(owner).if_unchanged(owner)));
    plan.extend(work.record);
    plan.extend(status.write());
    plan.extend(
        warning
            .into_iter()
            .chain(completes.then(|| Action::event(owner, "UpdateCompleted", &summary))),
    );
    let started = (!work.writes.is_empty()).then(|| Action::event(owner, "StageApplied", summary));
    plan.with_all(work.writes).with_all(started)
}
