//! Applies a release in stages, and reports which generation it is working on.
//!
//! A client sets `spec.desiredUpdate` and notes the resulting generation. It waits until
//! `status.observedGeneration` reaches that, and then until the newest history entry is `Completed`.
//!
//! # Guarantees
//!
//! - `status.observedGeneration` is the generation of the work being done. It moves in the write that
//!   puts the new target in `status.desired` and at the head of `status.history`.
//! - A release that is unknown or cannot be read is refused whole, and the current update goes on under
//!   its own generation.
//! - A stage starts when the one before has rolled out. If the server would refuse one of a stage's
//!   manifests, none of them is applied.
//! - Each Job of a release runs at most once.
//! - It writes no object that the owner marks unmanaged, and none that it only waits for.
//! - History entries and status fields that it did not write stay.
//!
//! # Assumes
//!
//! - No other controller, such as OpenShift's cluster-version operator, acts on the same owner.
//! - Nothing else resumes its suspended Jobs.
//! - The ConfigMaps of a release stay until its update has completed.
//! - An object that a newer release no longer has may stay. Nothing is ever deleted.

mod awaited;
mod history;
mod jobs;
mod release;
mod stages;

pub use awaited::Awaited;
use jsonptr::PointerBuf;
pub use release::RELEASE_LABEL;
use release::{Release, Target};
use schemars::JsonSchema;
use serde::Deserialize;
use stages::Work;

use super::{Named, Problem, RESYNC_PERIOD, short_list};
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
    fn config_map_kind(&self) -> Kind {
        Kind::new("v1", "ConfigMap").in_cluster(self.owner.cluster.as_deref())
    }

    fn all_kinds(&self) -> impl Iterator<Item = Kind> {
        let awaited = self.awaited.iter().map(Awaited::kind);
        self.kinds.iter().cloned().chain(awaited)
    }

    fn awaited_kind(&self, kind: &Kind) -> Option<&Awaited> {
        self.awaited.iter().find(|awaited| awaited.kind() == *kind)
    }
}

fn is_crd(kind: &Kind) -> bool {
    kind.is("apiextensions.k8s.io", "CustomResourceDefinition")
}

/// It annotates the owner and writes its status, reads the releases, and applies their kinds.
pub fn describe(config: &Config) -> Result<Manifest> {
    crate::path::parse(&config.target)?;

    let owner = Access::to_one(&config.owner.target()).patch().status();
    let releases = Access::to(config.config_map_kind())
        .in_namespace(&config.namespace)
        .matching(&config.selector);
    let mut uses = vec![releases];
    for kind in &config.kinds {
        uses.push(Access::to(kind.clone()).apply());
    }
    for awaited in &config.awaited {
        if config.kinds.contains(&awaited.kind()) {
            let message = format!("{} is in both kinds and awaited", awaited.kind);
            return Err(Error::new(message));
        }
        uses.push(Access::to(awaited.kind()));
    }

    let mut manifest = Manifest::new()
        .reconciles(owner)
        .uses(uses)
        .depends_on_history([Kind::new("batch/v1", "Job")])
        .leaves_behind(config.kinds.clone())
        .rests_by(&PointerBuf::from_tokens(crate::path::parse(&config.overrides)?).to_string())
        .resync(RESYNC_PERIOD);
    if config.kinds.iter().any(is_crd) {
        let custom_kinds = config.all_kinds().filter(|kind| !kind.is_builtin());
        manifest = manifest.defines(custom_kinds);
    }
    Ok(manifest)
}

/// Accepts or refuses a new target, and otherwise continues the current update.
pub fn reconcile(cx: &Context, config: &Config) -> Result<Plan> {
    let owner = cx.object();
    if owner.is_deleting() {
        return Ok(Plan::new("it is being deleted"));
    }

    let current = history::current_target(owner);
    let mut status = history::status(cx);
    let mut plan = Plan::new("no release is wanted");
    match new_release(cx, config, current.as_ref()) {
        Ok(Some(release)) => return Ok(accept(cx, config, &release)),
        Ok(None) => acknowledge(cx, &mut status, current.as_ref()),
        Err(Problem { reason, message }) => {
            // Some CRDs drop a condition's observedGeneration, so the message has it too.
            plan.reason = format!("generation {}: {message}", owner.generation());
            let refused = Condition::new("ReleaseAccepted", false, reason, &plan.reason);
            plan.extend(status.report(refused));
        }
    }

    match current {
        Some(target) => Ok(advance(cx, config, status, plan, &target)),
        None => Ok(plan.with_all(status.write())),
    }
}

/// The release that the spec asks for, unless that is the current one.
fn new_release(
    cx: &Context,
    config: &Config,
    current: Option<&Target>,
) -> Result<Option<Release>, Problem> {
    let Some(wanted) = Target::wanted(cx.object(), config)? else {
        return Ok(None);
    };
    if current.is_some_and(|current| wanted.is_met_by(current)) {
        return Ok(None);
    }
    Release::find(cx, config, &wanted).map(Some)
}

/// Reports that the generation that was read asks for `target`, and that the status is about it.
fn acknowledge(cx: &Context, status: &mut Status<'_>, target: Option<&Target>) {
    let condition = match target {
        Some(target) => {
            let message = format!("the target is {target}");
            Condition::new("ReleaseAccepted", true, "Accepted", message)
        }
        None => Condition::new("ReleaseAccepted", None, "NoTarget", "no release is wanted"),
    };
    status.set("observedGeneration", cx.object().generation());
    status.set_condition(condition);
}

/// Starts an update. One status write moves the generation, the target and the history together.
fn accept(cx: &Context, config: &Config, release: &Release) -> Plan {
    let owner = cx.object();
    let reason = format!("update to {}", release.target);

    let mut status = history::status(cx);
    let annotate = history::begin(cx, config, &mut status, release);
    jobs::accept_record(owner, &mut status);
    acknowledge(cx, &mut status, Some(&release.target));
    status.set_condition(Condition::new("Progressing", true, "Updating", &reason));
    status.set_condition(not_failing());

    let event = Action::event(owner, "UpdateStarted", &reason);
    Plan::new(reason)
        .with(annotate)
        .with_all(status.write())
        .with(event)
}

fn not_failing() -> Condition {
    Condition::new("Failing", false, "AsExpected", "nothing is wrong")
}

/// Applies the next stage of the current update, or completes it. After that it repairs drift.
fn advance(
    cx: &Context,
    config: &Config,
    mut status: Status<'_>,
    mut plan: Plan,
    target: &Target,
) -> Plan {
    let owner = cx.object();
    let was_complete = history::is_complete(&status);
    let work = next_work(cx, config, &mut status, target, was_complete);
    let has_writes = !work.writes.is_empty();
    let completes = work.waiting.is_none() && !was_complete;

    let summary = match &work.waiting {
        None => applied_message(target, &work),
        Some(why) if was_complete => format!("keeping {target}: {why}"),
        Some(why) => format!("updating to {target}: {why}"),
    };
    // If a newer generation was refused, that stays the plan's reason.
    if status.get("observedGeneration").as_i64() == Some(owner.generation()) {
        plan.reason.clone_from(&summary);
    }

    if completes {
        history::complete(cx, &mut status);
    }
    let progressing = if was_complete || completes {
        Condition::new(
            "Progressing",
            false,
            "Completed",
            applied_message(target, &work),
        )
    } else {
        Condition::new("Progressing", true, "Updating", &summary)
    };
    set_update_condition(&mut status, progressing);
    set_update_condition(
        &mut status,
        available(completes || history::has_completed(owner)),
    );
    let warning = set_failing(owner, &mut status, work.problem);

    // A stale cache must neither start a stage nor complete an update.
    if completes || has_writes || work.record.is_some() {
        plan.extend(work.asserts);
    }
    if has_writes {
        plan.push(Action::assert(owner).if_unchanged(owner));
    }

    // The status goes before the stage, since nothing is written after a manifest that is refused.
    plan.extend(work.record);
    plan.extend(status.write());
    plan.extend(warning);
    if completes {
        plan.push(Action::event(owner, "UpdateCompleted", &summary));
    }
    if has_writes {
        plan.extend(work.writes);
        plan.push(Action::event(owner, "StageApplied", summary));
    }
    plan
}

fn next_work(
    cx: &Context,
    config: &Config,
    status: &mut Status<'_>,
    target: &Target,
    was_complete: bool,
) -> Work {
    let mut work = match Release::find(cx, config, target) {
        Ok(release) => stages::next(cx, config, status, &release),
        // A completed release may be deleted. There is then nothing to repair from, and nothing wrong.
        Err(problem) if was_complete && problem.reason == release::UNKNOWN => Work::default(),
        Err(problem) => Work::blocked(problem),
    };

    if !work.writes.is_empty()
        && let Some(refusal) = cx.refusal()
    {
        let message = format!("{target}: {refusal}");
        work.problem = Some(Problem::new("ManifestRefused", message));
    }
    work
}

fn applied_message(target: &Target, work: &Work) -> String {
    if work.unmanaged.is_empty() {
        return format!("{target} is applied");
    }
    let unmanaged = short_list(&work.unmanaged);
    format!("{target} is applied, apart from the unmanaged {unmanaged}")
}

fn available(is_installed: bool) -> Condition {
    if is_installed {
        Condition::new("Available", true, "Installed", "a release has been applied")
    } else {
        let message = "no release has been applied yet";
        Condition::new("Available", false, "Installing", message)
    }
}

/// Sets `Failing`, and returns a warning if the problem is new.
fn set_failing(
    owner: &Object,
    status: &mut Status<'_>,
    problem: Option<Problem>,
) -> Option<Action> {
    let Some(Problem { reason, message }) = problem else {
        set_update_condition(status, not_failing());
        return None;
    };
    let failing = Condition::new("Failing", true, reason, &message);
    if !set_update_condition(status, failing) {
        return None;
    }
    Some(Action::warning(owner, reason, message))
}

/// Sets a condition for the generation of the current update, which is older than the owner's while a
/// newer target is refused. Returns whether the condition is new.
fn set_update_condition(status: &mut Status<'_>, condition: Condition) -> bool {
    let generation = status.get("observedGeneration").as_i64().unwrap_or(0);
    status.set_condition_for(generation, condition)
}
