//! An Explanation: a question to the host in a cluster, with the answers in its status.

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use trimtab_model::Kind;

/// A question from `trimtab explain --live` or `history --live`, and the host's answer. It lives for a few seconds.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Explanation {
    /// The question.
    pub spec: ExplanationSpec,
    /// The answers.
    pub status: ExplanationStatus,
}

impl Explanation {
    /// The kind, in the host's own cluster.
    pub fn kind() -> Kind {
        Kind::new(crate::API_VERSION, "Explanation")
    }

    /// The kind of a question to the modules of one namespace. It has the same fields.
    pub fn namespaced_kind() -> Kind {
        Kind::new(crate::API_VERSION, "NamespacedExplanation")
    }

    /// The kind of a question to the modules in `namespace`, or with an empty one to the ReconcileModules.
    pub fn kind_in(namespace: &str) -> Kind {
        if namespace.is_empty() {
            Self::kind()
        } else {
            Self::namespaced_kind()
        }
    }
}

/// Asks what the host has decided about one object, or what it has written.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
pub struct ExplanationSpec {
    /// The object's kind and name, with the metadata that selects modules for it.
    pub object: Value,
    /// In place of `object`, asks for the decisions that wrote.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub history: Option<HistoryQuestion>,
}

/// Asks each replica for a page of the decisions that wrote, starting from its newest.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
pub struct HistoryQuestion {
    /// Only those of this module and its canaries.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub module: Option<String>,
    /// Only those from this time on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub since: Option<String>,
    /// For a further page, the replicas that should answer, each with the `next` of its last answer.
    pub pages: BTreeMap<String, u64>,
}

/// What a replica says about a page of its history.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
pub struct HistoryPage {
    /// The other replicas that it knows to be alive.
    pub peers: Vec<String>,
    /// Its writes from before this time may be missing.
    pub reaches_back: String,
    /// Writes of its host up to this time are known to be missing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lost_until: Option<String>,
    /// How many decisions were too large for any page.
    pub too_large: usize,
    /// Where its next page starts, if there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<u64>,
}

/// What the replicas have answered so far.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
pub struct ExplanationStatus {
    /// Each replica's answer, by its identity.
    pub answers: BTreeMap<String, Answer>,
}

/// One replica's answer.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
pub struct Answer {
    /// Every module that the host has.
    pub modules: Vec<String>,
    /// The modules that other hosts have taken up. The answers are not complete without theirs.
    #[serde(
        default,
        rename = "otherModules",
        skip_serializing_if = "Vec::is_empty"
    )]
    pub other_modules: Vec<String>,
    /// For each module that this replica runs in the object's namespace, whether it reconciles the
    /// object.
    #[schemars(with = "BTreeMap<String, String>")]
    pub notes: BTreeMap<String, Note>,
    /// The decisions as lines of a journal, oldest first.
    pub decisions: Vec<String>,
    /// Only in the answer to a question about history.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub history: Option<HistoryPage>,
}

/// Whether a module reconciles an object. It is stored as the words that follow the module's name
/// in a sentence.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub enum Note {
    /// The module reconciles the object.
    Reconciles,
    /// The module does not, for this reason.
    Skips(String),
}

const RECONCILES: &str = "reconciles it";

impl fmt::Display for Note {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Reconciles => formatter.write_str(RECONCILES),
            Self::Skips(reason) => formatter.write_str(reason),
        }
    }
}

impl From<String> for Note {
    fn from(words: String) -> Self {
        if words == RECONCILES {
            Self::Reconciles
        } else {
            Self::Skips(words)
        }
    }
}

impl From<Note> for String {
    fn from(note: Note) -> Self {
        note.to_string()
    }
}
