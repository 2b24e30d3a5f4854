//! An Explanation: a question to the host in a cluster, with the answers in its status.

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use trimtab_model::Kind;

/// A question from `trimtab explain --live`, and the host's answer. It lives for a few seconds.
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
}

/// Asks what the host has decided about one object.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
pub struct ExplanationSpec {
    /// The object's kind and name, with the metadata that selects modules for it.
    pub object: Value,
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
#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
pub struct Answer {
    /// Every module that the host has.
    pub modules: Vec<String>,
    /// For each module that this replica runs in the object's namespace, whether it reconciles the
    /// object.
    #[schemars(with = "BTreeMap<String, String>")]
    pub notes: BTreeMap<String, Note>,
    /// The decisions about the object as lines of a journal, oldest first.
    pub decisions: Vec<String>,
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
