//! The scenario file as it is written: `trimtab.dev/v1`, kind `Scenario`. Its comments are its JSON Schema's.

use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use trimtab_engine::{Address, Observation, Observations};

/// A starting state, steps, and what is expected along the way.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(rename = "Scenario")]
pub struct File {
    /// `trimtab.dev/v1`.
    pub api_version: String,
    /// `Scenario`.
    pub kind: String,
    /// What it shows. The default is the file's name.
    pub name: Option<String>,
    /// Each is what `-m` takes, or a whole ReconcileModule. Paths start from this file.
    pub modules: Vec<Value>,
    /// Config, by `KEY` or `MODULE:KEY`. A scenario reads no environment variable.
    #[serde(default)]
    pub set: Map<String, Value>,
    /// Files and folders of the starting state.
    #[serde(default)]
    pub files: Vec<PathBuf>,
    /// More of the starting state.
    #[serde(default)]
    pub objects: Vec<Value>,
    /// The namespace of objects that name none. The default is `default`.
    pub namespace: Option<String>,
    /// The time at the start. The default is 2026-01-01T00:00:00Z.
    pub now: Option<String>,
    /// How rollouts and Jobs go, unless a step says otherwise.
    #[serde(default)]
    pub workloads: Workloads,
    /// The results of probes at the start.
    #[serde(default)]
    pub observations: Vec<Observed>,
    /// Before each, and after the last, the host works until it is quiet.
    #[serde(default)]
    pub steps: Vec<Step>,
    /// What must hold throughout, also under faults.
    #[serde(default)]
    pub invariants: Vec<Invariant>,
    /// What must hold of any module, with no invariant written. An object may then fail, unless `noFailure` is one.
    #[serde(default)]
    pub oracles: Vec<Oracle>,
    /// Starts each reconciled object as its user wrote it: with no status, no finalizers and no children. With
    /// the oracle `noHarm`, it has come from a client-side `kubectl apply`.
    #[serde(default)]
    pub as_new: bool,
    /// Faults that `check` must not try, because the scenario's ending cannot hold under them.
    #[serde(default)]
    pub skip_faults: Vec<FaultKind>,
    /// Faults to inject, as `check` writes them. With any, only the final expectations count.
    #[serde(default)]
    pub faults: Vec<Fault>,
}

/// How rollouts and Jobs go.
#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Workloads {
    /// They succeed.
    #[default]
    Succeed,
    /// They start, and wait for a `complete` step.
    Hold,
    /// They fail.
    Fail,
    /// Not even their controllers act. This cannot be run on a cluster.
    Frozen,
}

/// One thing that a user or the cluster does, or one expectation. Objects are named `KIND`, `KIND/NAME` or
/// `KIND/NAMESPACE/NAME`, and `*` in a name stands for any text.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Step {
    /// Applies a whole object, server-side and with force.
    pub apply: Option<Value>,
    /// Merges a partial object, with its `kind` and `metadata.name`, into those that it names.
    pub patch: Option<Value>,
    /// Deletes objects.
    pub delete: Option<String>,
    /// Moves the clock on, as by `10m` or `31d`.
    pub advance: Option<String>,
    /// Lets the present rollouts or Jobs of these objects succeed.
    pub complete: Option<String>,
    /// Keeps their rollouts or Jobs from finishing, also those to come.
    pub hold: Option<String>,
    /// Makes them fail, also those to come.
    pub fail: Option<String>,
    /// Changes config, by `KEY` or `MODULE:KEY`.
    pub set: Option<Map<String, Value>>,
    /// Puts another module in the place of one.
    pub swap: Option<Swap>,
    /// Starts another module, such as a canary: what `-m` takes, or a whole ReconcileModule.
    pub add: Option<Value>,
    /// Ends the module with this name. Its objects stay as they are.
    pub remove: Option<String>,
    /// Pauses objects for all modules, by the annotation `trimtab.dev/paused`.
    pub pause: Option<String>,
    /// Takes that annotation off.
    pub resume: Option<String>,
    /// Starts a new host, which remembers nothing.
    pub restart: Option<bool>,
    /// Changes the results of probes.
    pub observe: Option<Vec<Observed>>,
    /// What must hold now.
    pub expect: Option<Expect>,
    /// Who sends an `apply`, a `patch` or a `delete`, for admission.
    pub user: Option<User>,
    /// Keeps `check` from taking this step while the host is still busy with the one before.
    #[serde(default)]
    pub wait_for_quiet: bool,
}

/// The `userInfo` of a request.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct User {
    /// The user's name.
    pub username: String,
    /// The user's groups.
    #[serde(default)]
    pub groups: Vec<String>,
}

/// A change of module.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Swap {
    /// The module to replace, if there are several.
    pub name: Option<String>,
    /// What `-m` takes, or a whole ReconcileModule. A bare component keeps the old one's settings.
    pub to: Value,
}

/// What must hold. `actions`, `noActions`, `reasons`, `refused` and `noWrites` are about the steps since the last expectation.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Expect {
    /// Partial objects. A `null` is a field that must be missing, and a list of maps may match in any order.
    #[serde(default)]
    pub objects: Vec<Value>,
    /// Objects that must not exist.
    #[serde(default)]
    pub absent: Vec<String>,
    /// How many objects each name must match.
    #[serde(default)]
    pub count: BTreeMap<String, usize>,
    /// CEL expressions that must be true.
    #[serde(default)]
    pub cel: Vec<String>,
    /// Actions that were carried out, in this order: `apply KIND/NAME`, `patch status KIND/NAME`, `event REASON`.
    #[serde(default)]
    pub actions: Vec<String>,
    /// Actions that were not.
    #[serde(default)]
    pub no_actions: Vec<String>,
    /// Parts of the reasons that were given.
    #[serde(default)]
    pub reasons: Vec<String>,
    /// Parts of the refusals of steps, or of modules' writes. Any other refusal fails the scenario.
    #[serde(default)]
    pub refused: Vec<String>,
    /// Nothing was written, not even an Event.
    #[serde(default)]
    pub no_writes: bool,
    /// Parts of the errors of the objects that are still failing. Any other error fails the scenario.
    #[serde(default)]
    pub errors: Vec<String>,
    /// The violations that the modules report now. Each entry must match one, and no other may be left.
    pub violations: Option<Vec<ExpectedViolation>>,
}

/// Some violations. A field that is left out matches any.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ExpectedViolation {
    /// The rule's name.
    pub rule: Option<String>,
    /// The objects that break it, as `KIND/NAME`.
    pub object: Option<String>,
    /// A part of the message.
    pub message: Option<String>,
}

/// A rule in CEL. It has one of `always`, `eachChange` and `count`.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Invariant {
    /// What it says, in words.
    pub name: String,
    /// True in each state. A kind is a map of its objects by name, as in `Deployment.web.spec.replicas`.
    pub always: Option<String>,
    /// Only the changes to these objects count for `eachChange` and `count`.
    pub of: Option<String>,
    /// True of each change, which has `before` and `after`, empty for an object that is missing, `object`, and `by`.
    pub each_change: Option<String>,
    /// The changes to count.
    pub count: Option<String>,
    /// What to count them by. The default is the object's name.
    pub per: Option<String>,
    /// How many there may be. The default is 1.
    pub at_most: Option<u32>,
}

/// Something that must hold of any module.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "camelCase")]
pub enum Oracle {
    /// Edits end in the children that a new owner with the final spec gets.
    SameEnd,
    /// After an owner goes, what was made for it goes, and no finalizer is stuck.
    NoLeaks,
    /// No owner's plan changes another's children, and no module undoes another.
    Neighbours,
    /// An owner whose spec is good ends as healthy as a new one.
    Recovers,
    /// A Job that has succeeded does not start again for the same generation.
    RunOnce,
    /// No write rests on a workload's status from an older generation.
    StaleStep,
    /// No condition does.
    StaleStatus,
    /// No owner keeps failing, unless a condition says so.
    NoFailure,
    /// No user's object is taken for a child, and a policy that has stopped holding leaves it as its users wrote it.
    NoHarm,
    /// An owner does not report success while its rollouts, Jobs, probes or inputs fail, nor give up while none does.
    Truthful,
    /// No delete, start of a Job or claim of success lands once what it rests on has changed.
    Guarded,
    /// A value that a new owner's spec carries into a child or a report gets there after an edit too.
    EditsArrive,
    /// Two owners in one namespace do not want the same child.
    OwnNames,
    /// No module makes a child, or changes an object, so that it breaks another's policy.
    Admitted,
    /// Mutations end the same whichever module comes first.
    AnyOrder,
    /// No module keeps changing a field that Argo CD or Flux keeps applying.
    NoFight,
    /// No mutation overrides a field of a manifest, which such a tool would keep applying.
    NoOverride,
}

impl Oracle {
    /// Every one.
    pub const ALL: [Self; 17] = [
        Self::SameEnd,
        Self::NoLeaks,
        Self::Neighbours,
        Self::Recovers,
        Self::RunOnce,
        Self::StaleStep,
        Self::StaleStatus,
        Self::NoFailure,
        Self::NoHarm,
        Self::Truthful,
        Self::Guarded,
        Self::EditsArrive,
        Self::OwnNames,
        Self::Admitted,
        Self::AnyOrder,
        Self::NoFight,
        Self::NoOverride,
    ];

    /// Whether `check` only warns of what it finds.
    pub fn only_warns(self) -> bool {
        matches!(self, Self::StaleStatus | Self::NoOverride)
    }
}

/// The kinds of fault.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "camelCase")]
pub enum FaultKind {
    /// The host dies, and a new one starts.
    Crash,
    /// A write succeeds, and its reply is lost.
    LostReply,
    /// A request fails.
    FailedWrite,
    /// The cache of one kind falls behind.
    StaleCache,
    /// A new host starts with a cache that is behind.
    Failover,
    /// The next step comes while the host is still busy.
    EarlyStep,
    /// Someone edits a field that a module applied.
    OutsideEdit,
    /// A reconciled object is deleted and created again.
    Recreate,
    /// A finished Job is deleted.
    JobCleanUp,
    /// The cluster's controllers act before the host does.
    ControllersFirst,
    /// The host acts before the cluster's controllers do.
    HostFirst,
    /// Objects are decided in another order, or one in the middle of another's plan.
    OtherOrder,
}

/// One fault, and when it strikes.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Fault {
    /// Its kind.
    pub inject: FaultKind,
    /// The object or kind that it strikes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target: Option<String>,
    /// It strikes when all is quiet after this many steps, not counting expectations.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after_step: Option<usize>,
    /// It strikes at the first chance after this many moves: decisions, requests, steps and controllers' turns.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after_move: Option<usize>,
}

/// The result of probing one target. It has one of `status`, `connected`, `failed` and `pending`.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Observed {
    /// The URL, or `tcp://HOST:PORT`, as the module asks for it.
    target: String,
    /// The HTTP status code.
    #[schemars(range(min = 100, max = 599))]
    status: Option<u16>,
    /// The HTTP body.
    body: Option<String>,
    /// The TCP connection opened.
    #[serde(default)]
    connected: bool,
    /// Why the target was not reached.
    failed: Option<String>,
    /// The first try has not ended.
    #[serde(default)]
    pending: bool,
}

impl Observed {
    /// The entry that gives a probe this result. An unavailable result needs none.
    pub fn of(address: &Address, observation: &Observation) -> Option<Self> {
        let mut entry = Self {
            target: address.to_string(),
            ..Self::default()
        };
        match observation {
            Observation::Unavailable => return None,
            Observation::Pending => entry.pending = true,
            Observation::Connected => entry.connected = true,
            Observation::Failed(cause) => entry.failed = Some(cause.clone()),
            Observation::Replied { status, body, .. } => {
                entry.status = Some(*status);
                entry.body = Some(String::from_utf8_lossy(body).into());
            }
        }
        Some(entry)
    }

    /// The results that `entries` give, or the index of a bad entry and what is wrong with it.
    pub fn resolve(entries: &[Self]) -> Result<Observations, (usize, String)> {
        let mut all = Observations::new();
        for (index, entry) in entries.iter().enumerate() {
            let address: Address = entry
                .target
                .parse()
                .map_err(|cause| (index, format!("target: {cause}")))?;
            let observation = match (entry.status, entry.connected, &entry.failed, entry.pending) {
                (Some(status), false, None, false) => Observation::replied(
                    status,
                    entry.body.as_deref().unwrap_or_default().as_bytes(),
                ),
                (None, true, None, false) => Observation::Connected,
                (None, false, Some(cause), false) => Observation::Failed(cause.clone()),
                (None, false, None, true) => Observation::Pending,
                _ => {
                    return Err((
                        index,
                        "give exactly one of `status`, `connected: true`, `failed` and `pending: true`"
                            .into(),
                    ));
                }
            };
            if all.insert(address.clone(), observation).is_some() {
                return Err((index, format!("{address} is given twice")));
            }
        }
        Ok(all)
    }
}
