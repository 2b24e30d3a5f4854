//! The kinds of the API group `trimtab.dev`, as types.
//!
//! The CustomResourceDefinitions and the JSON Schema for editors derive from these types, so a doc
//! comment on a field is also what `kubectl explain` shows for it.

pub mod crd;
mod explanation;
mod spec;
mod status;

pub use explanation::{
    Answer, Explanation, ExplanationSpec, ExplanationStatus, HistoryPage, HistoryQuestion, Note,
};
use schemars::JsonSchema;
use serde_json::{Map, Value, json};
pub use spec::{
    AdmissionSpec, Amount, CanarySpec, ClusterSpec, ClusterType, DeleteBudgetSpec, ExceptionSpec,
    FailurePolicy, Grant, LimitsSpec, Mode, MomSpec, NARROWING_KEYS, OnRemoval, Spec, Violations,
};
pub use status::{
    Condition, DeletesStatus, FinalizerScope, FinalizerStatus, FirstDecisionsStatus, ReplicaStatus,
    Status, StopStatus, VersionStatus,
};
use trimtab_model::Kind;

/// The API group of the host's own kinds.
pub const GROUP: &str = "trimtab.dev";
/// The `apiVersion` of the host's own kinds, and of its files and JSON output.
pub const API_VERSION: &str = "trimtab.dev/v1";

/// The annotation of a ReconcileModule that releases its waiting deletes.
pub const RELEASE_DELETES: &str = "trimtab.dev/release-deletes";

/// A WebAssembly module that Trimtab's host runs, and its settings.
#[derive(JsonSchema)]
#[schemars(rename_all = "camelCase", deny_unknown_fields)]
pub struct ReconcileModule {
    /// The API group and version.
    pub api_version: String,
    /// The kind.
    pub kind: String,
    /// Its `name` is the module's, which writes as the field manager `trimtab/NAME`.
    pub metadata: Map<String, Value>,
    /// Where the module comes from, its config, and what it may do.
    pub spec: Spec,
    /// What the host in a cluster reports.
    pub status: Option<Status>,
}

impl ReconcileModule {
    /// The value of `kind`.
    pub const KIND: &str = "ReconcileModule";

    /// The kind, in the host's own cluster.
    pub fn kind() -> Kind {
        Kind::new(API_VERSION, Self::KIND)
    }

    /// The kind of the modules in `namespace`, which is this one if that is empty.
    pub fn kind_in(namespace: &str) -> Kind {
        if namespace.is_empty() {
            Self::kind()
        } else {
            NamespacedReconcileModule::kind()
        }
    }

    /// Whether `object` is a module of either kind.
    pub fn is_any(object: &Value) -> bool {
        object["kind"] == Self::KIND || object["kind"] == NamespacedReconcileModule::KIND
    }
}

/// A team's module: a ReconcileModule that sees only its own namespace, as a ServiceAccount.
pub struct NamespacedReconcileModule;

impl NamespacedReconcileModule {
    /// The value of `kind`.
    pub const KIND: &str = "NamespacedReconcileModule";

    /// The kind, in the host's own cluster.
    pub fn kind() -> Kind {
        Kind::new(API_VERSION, Self::KIND)
    }

    /// The schema of the one field that its spec adds, `serviceAccountName`.
    pub fn account_schema() -> Value {
        json!({
            "type": "string",
            "description": "The ServiceAccount in this namespace that a NamespacedReconcileModule reads and writes as. \
                A Role must let the host impersonate it.",
        })
    }
}
