//! A module as the engine sees it: logic behind a trait, with its config, manifest and limits.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;
use trimtab_model::write::MODULE_MANAGER_PREFIX;
use trimtab_model::{Key, Object, Request, Verb, write};

use super::view::View;
use crate::admission::Admission;
use crate::budget::DeleteBudget;
use crate::exception::Exception;
use crate::first_decisions::SpecVersion;
use crate::manifest::{Manifest, Standing};
use crate::marks::{self, Holder};
use crate::mode::Mode;
use crate::pause::is_paused;
use crate::plan::{Action, Failure, Plan, PolicyViolation};
use crate::probe::Allowed;

/// Reconcile logic. The sandbox implements it.
pub trait Logic: Send + Sync {
    /// Makes one decision. It reads through `view` and gives it back, with the record of those reads.
    fn reconcile(&self, input: &Input, view: View) -> (Result<Plan, Fault>, View);
}

/// A configured module.
#[derive(Clone)]
pub struct Module {
    /// Unique in an engine. A new module of the same name replaces this one.
    pub name: Arc<str>,
    /// Where its component came from, as a ReconcileModule's `source`.
    pub source: Arc<str>,
    /// `sha256:` and the digest of its component.
    pub digest: Arc<str>,
    /// Called once for each decision, perhaps on several threads at once.
    pub logic: Arc<dyn Logic>,
    /// Its config, as JSON.
    pub config: Arc<str>,
    /// What it may touch, already narrowed by the user's settings.
    pub manifest: Manifest,
    /// The other clusters that it may name, each with the namespace that it is confined to.
    pub clusters: BTreeMap<String, Option<String>>,
    /// What it may probe.
    pub probe_targets: Allowed,
    /// What one decision may use.
    pub limits: Limits,
    /// What becomes of its plans, and whose objects it takes.
    pub mode: Mode,
    /// With this, deletes past a number wait for a person.
    pub delete_budget: Option<DeleteBudget>,
    /// With this and no budget, the first decisions under its spec may delete only a little.
    pub spec_version: Option<SpecVersion>,
    /// Without this, it sees only stored objects.
    pub admission: Option<Admission>,
    /// The violations that do not count.
    pub exceptions: Vec<Exception>,
}

impl Module {
    /// A module that enforces, with an empty config, in the host's own cluster.
    pub fn new(name: &str, logic: Arc<dyn Logic>, manifest: Manifest, limits: Limits) -> Self {
        Self {
            name: name.into(),
            source: Arc::default(),
            digest: Arc::default(),
            logic,
            config: "{}".into(),
            manifest,
            clusters: BTreeMap::new(),
            probe_targets: Allowed::default(),
            limits,
            mode: Mode::Enforce,
            delete_budget: None,
            spec_version: None,
            admission: None,
            exceptions: Vec::new(),
        }
    }

    /// Its field manager (rule 7).
    pub fn manager(&self) -> String {
        format!("{MODULE_MANAGER_PREFIX}{}", self.writes_as())
    }

    /// Its own name, or a canary's stable module's. Shards go by this, so that one engine runs both
    /// and can hand an object from one to the other.
    pub fn stable_name(&self) -> &Arc<str> {
        self.canary().map_or(&self.name, |canary| &canary.stable)
    }

    /// Why the module is asked about `object`, if it is.
    ///
    /// Two copies of a module use one finalizer. Outside its selector, each answers only for its own.
    pub fn standing(&self, object: &Object) -> Option<Standing> {
        let standing = self.manifest.standing(object)?;
        if !self.manifest.selects(object)
            && !self.manifest.has_children_finalizer(object)
            && !self.manifest.has_mutated(object)
            && self.finalizer_holder(object) == Some(Holder::OtherModule)
        {
            return None;
        }
        Some(standing)
    }

    /// Whether `object` is paused for this module, or for the one whose place it takes.
    pub fn is_paused_for(&self, object: &Object) -> bool {
        is_paused(object, &self.name)
            || (*self.writes_as() != self.name && is_paused(object, self.writes_as()))
    }

    /// Who has put this module's finalizer on `object`. None if it is not there.
    pub(crate) fn finalizer_holder(&self, object: &Object) -> Option<Holder> {
        let name = self.manifest.finalizer.as_ref()?;
        marks::finalizer_holder(object, name, &self.manager())
    }

    /// An unguarded request that sends `verb` to the target of `action`.
    pub(crate) fn request(&self, action: &Action, mut verb: Verb) -> Request {
        // Nobody comes to own a key that is applied as `stringData`, so no later apply could remove it.
        if let Verb::Apply { body, .. } = &mut verb
            && action.target.kind.is("", "Secret")
        {
            write::encode_string_data(body);
        }
        let mut request = Request::new(&self.manager(), action.target.clone(), verb);
        request.status = action.is_status();
        request
    }
}

/// What one decision may use (rule 6).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// Roughly, WebAssembly instructions.
    pub fuel: u64,
    /// Bytes of guest memory.
    pub memory: usize,
    /// Calls of `get`, `list`, `changes` and `probe`.
    pub reads: usize,
    /// Actions in a plan.
    pub actions: usize,
    /// Bytes in a plan.
    pub plan_bytes: usize,
    /// Bytes of log lines, standard output and standard error. The rest is dropped.
    pub log_bytes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            fuel: 3_000_000_000,
            memory: 128 << 20,
            reads: 20_000,
            actions: 10_000,
            plan_bytes: 32 << 20,
            log_bytes: 16 << 10,
        }
    }
}

/// The input of one decision, apart from what it reads.
#[derive(Clone)]
pub struct Input {
    /// The module that decides.
    pub module: Arc<Module>,
    /// The object to decide about.
    pub object: Object,
    /// The object as this host last saw it, if a restore of the cluster has since taken it back.
    pub before_restore: Option<Object>,
    /// The uids of its dependents, and of Jobs with no owner, that a restore has taken back to an earlier generation.
    pub restored_dependents: Vec<String>,
    /// Versions of it and of its Jobs that the watches have shown since its last plan, and that the cache lacks.
    pub witnessed: Vec<Object>,
    /// The labels of the modules that exist. The children and mutations of any other can be taken over.
    pub living_modules: Arc<BTreeSet<String>>,
    /// Whether the module is to keep the object up or to clean up after it.
    pub standing: Standing,
    /// When the decision started, on the driver's clock. It is the only time that a module sees.
    pub now: Timestamp,
    /// What failed in this object's previous plan.
    pub failures: Vec<Failure>,
    /// The first few causes of this decision. The module is not told them.
    pub woken: Vec<Wake>,
}

/// Why a decision was due.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Wake {
    /// This object is new, or the host has just started.
    Seen(Key),
    /// This object changed.
    Changed(Key),
    /// This object is gone.
    Gone(Key),
    /// A probe's result changed.
    Probe,
    /// The manifest's resync period passed.
    Resync,
    /// The previous plan asked for it.
    Requeue,
    /// The previous decision or plan failed.
    Retry,
    /// The module or its settings changed, or this replica took the object over.
    Assigned,
}

impl std::fmt::Display for Wake {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Seen(key) => write!(f, "{key} was seen for the first time"),
            Self::Changed(key) => write!(f, "{key} changed"),
            Self::Gone(key) => write!(f, "{key} is gone"),
            Self::Probe => f.write_str("a probe's result changed"),
            Self::Resync => f.write_str("the resync period passed"),
            Self::Requeue => f.write_str("the previous plan asked for another decision"),
            Self::Retry => f.write_str("the previous try failed"),
            Self::Assigned => f.write_str("the module was loaded, swapped or taken over"),
        }
    }
}

/// A decision that gave no plan.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Fault {
    /// The cause. It may hold Secret values.
    pub message: String,
    /// Whether to try again with backoff.
    pub retry: bool,
    /// Whether the host found it, as with a trap or a limit. If not, the module returned it.
    pub trap: bool,
    /// The violations that the module has found all the same.
    pub violations: Vec<PolicyViolation>,
}

impl Fault {
    /// A fault that the host found in the module. The time is an input, so a later try may differ.
    pub fn new(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            retry: true,
            trap: true,
            violations: Vec::new(),
        }
    }

    /// The host could not give the module something that it read.
    pub(crate) fn unread(message: String) -> Self {
        Self {
            trap: false,
            ..Self::new(message)
        }
    }

    /// A fault in the cluster's state that only an edit can cure, so that a retry is of no use.
    pub(crate) fn permanent(message: String) -> Self {
        Self {
            retry: false,
            ..Self::unread(message)
        }
    }
}

/// The severity of a log line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    /// Routine detail.
    Debug,
    /// Normal progress.
    Info,
    /// Something that may need attention.
    Warn,
    /// Something that has gone wrong.
    Error,
}

/// A line that a module logged or printed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LogLine {
    /// As the module gave it, or as the sandbox chose for printed output.
    pub level: Level,
    /// The module's own text, which may hold Secret values.
    pub message: String,
}
