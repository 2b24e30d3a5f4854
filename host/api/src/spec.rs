//! The spec of a ReconcileModule.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

/// The keys, at any depth of a spec, without which a module would touch more. None may be blank.
pub const NARROWING_KEYS: [&str; 16] = [
    "canary",
    "cluster",
    "context",
    "deleteBudget",
    "grants",
    "kubeconfig",
    "maxFailing",
    "mode",
    "name",
    "names",
    "namespace",
    "namespaces",
    "percent",
    "rules",
    "selector",
    "until",
];

/// Where a module comes from, its config, and what it may do.
//
// The server keeps unknown fields in `limits`, `clusters` and `mom`, so that the host can report
// a mistyped key there. Pruning it would run the module without the limit that was meant.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Spec {
    /// `builtin:NAME`, `oci://HOST/NAME:TAG`, `oci://HOST/NAME@DIGEST` or `configmap://NAME/KEY`.
    /// Outside a cluster it can also be a path.
    pub source: String,
    /// The module's own settings.
    #[serde(default)]
    pub config: Map<String, Value>,
    /// Config keys to take from environment variables. In a cluster, the host's `--allow-env` must
    /// name each variable.
    #[serde(default)]
    pub config_from_env: BTreeMap<String, String>,
    /// With `shadow` the module decides and reports, and writes nothing.
    #[serde(default)]
    pub mode: Mode,
    /// In shadow mode or as a canary, the module whose place it takes. It then decides as that
    /// module's field manager.
    pub replaces: Option<String>,
    /// With `replaces`, the share of that module's objects which this one takes.
    #[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
    pub canary: Option<CanarySpec>,
    /// Has the module review each create and update before it is stored. Without it, the module sees only
    /// stored objects.
    #[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
    pub admission: Option<AdmissionSpec>,
    /// The objects that may break some of the module's rules.
    #[serde(default)]
    pub exceptions: Vec<ExceptionSpec>,
    /// Past this many deletes in a period, further ones wait until a person releases them. Without it,
    /// only the first decisions under a new or changed spec have a limit.
    #[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
    pub delete_budget: Option<DeleteBudgetSpec>,
    /// Lets the module write an object that has a child's name and belongs to nobody. It is never deleted.
    #[serde(default)]
    pub adopt: bool,
    /// The only namespaces that the module may read and write in the host's own cluster.
    #[serde(default)]
    pub namespaces: Vec<String>,
    /// Reconcile only objects with these labels: kubectl's syntax, or matchLabels and
    /// matchExpressions.
    #[serde(default)]
    pub selector: Value,
    /// What one decision may use.
    #[serde(default)]
    #[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
    pub limits: LimitsSpec,
    /// Other clusters, by the names that the module's config uses. In a cluster, the host's
    /// `--allow-cluster` must name each.
    #[serde(default)]
    pub clusters: BTreeMap<String, ClusterSpec>,
    /// What a live module may probe: URLs, which allow the paths below them, and `tcp://HOST:PORT`.
    /// In a cluster, the host's `--allow-probe` must cover each.
    #[serde(default)]
    pub probe_targets: Vec<String>,
    /// All that the module may read and write. A component from a registry or a ConfigMap runs only
    /// with this.
    pub grants: Option<Vec<Grant>>,
    /// In a cluster, a Secret with the registry's credentials. It is in the host's namespace, or beside a
    /// NamespacedReconcileModule.
    pub pull_secret: Option<String>,
    /// Stops the module, and keeps its resource.
    #[serde(default)]
    pub suspend: bool,
    /// In a cluster, what deleting this resource does to the module's finalizers, mutations and children.
    #[serde(default)]
    pub on_removal: OnRemoval,
    /// Settings for multi-operator-manager's protocol. The host in a cluster ignores them.
    #[serde(default)]
    #[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
    pub mom: MomSpec,
}

/// What a module does at admission.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct AdmissionSpec {
    /// Whether a new violation refuses the request, or only warns its sender.
    pub violations: Option<Violations>,
    /// Makes the module's changes to the object itself before that is stored.
    #[serde(default)]
    pub mutate: bool,
    /// What becomes of a request that cannot be reviewed. The default is `Fail` with `deny`, and otherwise `Ignore`.
    pub failure_policy: Option<FailurePolicy>,
}

/// What a new violation does to its request.
#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[expect(
    missing_docs,
    reason = "with comments the schema is a `oneOf`, whose errors do not list the values"
)]
pub enum Violations {
    Deny,
    Warn,
}

/// Whether a request that cannot be reviewed is refused.
#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[expect(
    missing_docs,
    reason = "with comments the schema is a `oneOf`, whose errors do not list the values"
)]
pub enum FailurePolicy {
    Fail,
    Ignore,
}

/// Lets the objects that fit each of its keys break some rules.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
pub struct ExceptionSpec {
    /// The names of the rules. Without the key, all.
    #[serde(default)]
    pub rules: BTreeSet<String>,
    /// Only in this namespace.
    pub namespace: Option<String>,
    /// Only objects with this name, in which `*` stands for any text.
    pub name: Option<String>,
    /// Only objects with these labels: kubectl's syntax, or matchLabels and matchExpressions.
    #[serde(default)]
    pub selector: Value,
    /// When it ends, such as `2027-06-01T00:00:00Z`.
    pub until: Option<String>,
    /// Why it is needed.
    pub reason: String,
}

/// A share of another module's objects. With both `percent` and `selector`, an object must fit both.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct CanarySpec {
    /// About this many of each hundred objects. A larger percentage keeps the objects of a smaller.
    #[schemars(range(min = 0, max = 100))]
    pub percent: Option<u8>,
    /// The objects with these labels: kubectl's syntax, or matchLabels and matchExpressions.
    #[serde(default)]
    pub selector: Value,
    /// Once more objects than this keep failing, the canary stops and hands all back.
    pub max_failing: Option<usize>,
}

/// How many objects a module may delete without a person.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct DeleteBudgetSpec {
    /// How many deletes. With 0, each one waits.
    pub count: usize,
    /// The length of a period, such as `1h`. A period starts with its first delete.
    pub period: String,
}

/// Whether a module's plans are carried out.
#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[expect(
    missing_docs,
    reason = "with comments the schema is a `oneOf`, whose errors do not list the values"
)]
pub enum Mode {
    #[default]
    Enforce,
    Shadow,
}

/// What deleting a ReconcileModule does to the objects that carry the module's finalizer.
#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum OnRemoval {
    /// Its mutations are undone. It goes on for the objects with its finalizer alone, and its deletion
    /// waits for the last of them.
    #[default]
    Hold,
    /// Its mutations are undone and its children deleted. It cleans up for each object, and takes its
    /// finalizer off.
    CleanUp,
    /// The host takes the finalizer off, and nothing is cleaned up.
    Release,
}

/// What one decision may use. A limit that is left out has its default.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct LimitsSpec {
    /// Roughly the number of WebAssembly instructions.
    pub fuel: Option<Amount>,
    /// Bytes of memory.
    pub memory: Option<Amount>,
    /// Reads of objects and lists.
    pub reads: Option<Amount>,
    /// Actions in the plan.
    pub actions: Option<Amount>,
    /// Bytes in the plan.
    pub plan_size: Option<Amount>,
    /// Bytes of log lines.
    pub log_size: Option<Amount>,
}

/// A number, or a quantity such as `64Mi`.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(untagged)]
#[schemars(extend("x-kubernetes-int-or-string" = true))]
pub enum Amount {
    /// A whole number.
    Number(u64),
    /// A Kubernetes quantity.
    Quantity(String),
}

/// A cluster other than the host's own.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
pub struct ClusterSpec {
    /// Its kubeconfig. The default is the host's own.
    pub kubeconfig: Option<PathBuf>,
    /// The context in that kubeconfig.
    pub context: Option<String>,
    /// The only namespace that the module may use there.
    pub namespace: Option<String>,
    /// Its state, for offline commands.
    #[serde(default)]
    pub files: Vec<PathBuf>,
    /// Where multi-operator-manager's protocol files the writes to it.
    pub cluster_type: Option<ClusterType>,
}

impl ClusterSpec {
    /// Whether both mean the same cluster. Their namespaces may differ.
    pub fn is_same_cluster(&self, other: &Self) -> bool {
        self.kubeconfig == other.kubeconfig
            && self.context == other.context
            && self.files == other.files
    }
}

/// Lets a module read some objects of a kind, and write them in the ways that `verbs` lists.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Grant {
    /// The API group and version of the objects.
    pub api_version: String,
    /// The kind of the objects.
    pub kind: String,
    /// Every grant allows `read`.
    #[serde(default)]
    #[schemars(extend("items" = {
        "type": "string",
        "enum": ["read", "create", "apply", "patch", "delete", "status"],
    }))]
    pub verbs: Vec<String>,
    /// Only in these namespaces. Without the key, in all.
    #[serde(default)]
    pub namespaces: BTreeSet<String>,
    /// Only these names. Without the key, all.
    #[serde(default)]
    pub names: BTreeSet<String>,
    /// The name of a cluster in `spec.clusters`. The default is the host's own.
    #[serde(default)]
    pub cluster: String,
}

/// Settings for multi-operator-manager's protocol.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct MomSpec {
    /// Where writes to the host's own cluster are filed. The default is UserWorkload.
    pub cluster_type: Option<ClusterType>,
    /// By kind, the resource names that the usual English plural would get wrong.
    #[serde(default)]
    pub plurals: BTreeMap<String, String>,
}

/// The clusters that multi-operator-manager tells apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[expect(
    missing_docs,
    reason = "with comments the schema is a `oneOf`, whose errors do not list the values"
)]
pub enum ClusterType {
    Configuration,
    Management,
    UserWorkload,
}
