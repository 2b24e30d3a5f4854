//! Why the host refuses what a module has given it.

use std::fmt::Display;

use serde::de::DeserializeOwned;
use trimtab_engine::Fault;
use trimtab_model::{Key, Kind, SelectorError};

/// JSON that does not have the shape which the contract gives it.
///
/// It names the key and no position, since a module's author never sees the text.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Malformed(String);

impl Malformed {
    pub(crate) fn new(error: impl Display) -> Self {
        let mut cause = error.to_string();
        if let Some(position) = cause.rfind(" at line ") {
            cause.truncate(position);
        }
        Self(cause)
    }
}

pub(crate) fn parse<T: DeserializeOwned>(text: &str) -> Result<T, Malformed> {
    // To track the path costs an allocation for each key, so only an error pays for it.
    serde_json::from_str(text).or_else(|_| {
        let mut reader = serde_json::Deserializer::from_str(text);
        serde_path_to_error::deserialize(&mut reader).map_err(Malformed::new)
    })
}

/// A manifest, an action or a call that breaks the contract. Each message is for the module's author.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each message says what its variant means")]
pub enum Invalid {
    #[error(transparent)]
    Malformed(#[from] Malformed),
    #[error(transparent)]
    Selector(#[from] SelectorError),
    #[error("{0} is not JSON: {1}")]
    NotJson(&'static str, serde_json::Error),

    #[error("`options` must be a JSON object")]
    Options,
    #[error("this host does not know the option `{0}`")]
    UnknownOption(String),
    #[error("the option `{0}` is not valid: {1}")]
    Option(&'static str, Malformed),
    #[error("`{text}` in the option `{option}` is not a JSON pointer")]
    Pointer { option: &'static str, text: String },

    #[error("its manifest reconciles nothing")]
    ReconcilesNothing,
    #[error("the finalizer `{0}` is Kubernetes' own")]
    ReservedFinalizer(String),
    #[error("the finalizer `{0}` must have the form `example.com/name`")]
    FinalizerName(String),
    #[error("{0} is not a valid kind and apiVersion")]
    Kind(Kind),
    #[error("`{0}` is not a valid name or namespace for {1}")]
    Name(String, Kind),
    #[error(
        "only a module that reconciles Pods and reports violations can have Pod templates judged"
    )]
    PodTemplates,
    #[error("it has Pod templates judged, so it cannot also reconcile {0}")]
    Workload(Kind),
    #[error("each of `crds` must be a named CustomResourceDefinition of apiextensions.k8s.io/v1")]
    NotCrd,
    #[error("it may not carry {0}, which is the host's own CRD")]
    HostsCrd(String),

    #[error("it has no verb")]
    NoVerb,
    #[error("a precondition may not be empty")]
    EmptyPrecondition,
    #[error("the options `child`, `prune` and `mutation` exclude each other")]
    SeveralRoles,
    #[error("only an apply or a patch can go to the status")]
    NotForStatus,
    #[error("only a plan can hold this verb")]
    OnlyInPlan,
    #[error("`setStatus` takes no binding; use a patch with `onStatus`")]
    BoundStatus,
    #[error("the fields of a status must be a map")]
    StatusFields,
    #[error("the manifest names no finalizer")]
    NoFinalizer,
    #[error("it wants {0}, whose kind is not among the manifest's children")]
    UndeclaredChild(Key),
}

impl Invalid {
    /// The fault of a plan whose action at `index` is invalid.
    pub fn in_action(self, index: usize) -> Fault {
        refused(format_args!("action {index}: {self}"))
    }

    /// The fault of a call of the host's function `name`.
    pub fn in_call(self, name: &str) -> Fault {
        Fault::new(format!("its call of `{name}` is refused: {self}"))
    }
}

/// The fault of a plan that breaks the contract.
pub(crate) fn refused(cause: impl Display) -> Fault {
    Fault::new(format!("its plan is refused: {cause}"))
}

/// An error that the module itself has returned.
pub fn returned(message: String, retry: bool) -> Fault {
    Fault {
        retry,
        trap: false,
        ..Fault::new(message)
    }
}
