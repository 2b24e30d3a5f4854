//! Why a hook's config or its response cannot be used.

use trimtab_engine::Fault;
use trimtab_model::{Kind, SelectorError};

use crate::error::{Invalid, Malformed, returned};

/// Only an edit of the config, the hook or the parent cures any of these, so none is tried again.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each message says what its variant means")]
pub enum Error {
    #[error(transparent)]
    Config(#[from] Malformed),
    #[error(transparent)]
    Invalid(#[from] Invalid),
    #[error(transparent)]
    Selector(#[from] SelectorError),
    #[error("controller.spec.generateSelector: a DecoratorController has none")]
    DecoratorWithSelector,
    #[error("kinds: give the kind of the resource `{resource}` of {api_version}")]
    UnknownResource {
        api_version: String,
        resource: String,
    },

    #[error("the {0} hook's response is not valid: {1}")]
    Response(&'static str, ResponseError),
    #[error(
        "the customize hook asks for more than the config allows; \
         add {{apiVersion: {api_version}, resource: {resource}}} to `related`"
    )]
    NotRelated {
        api_version: String,
        resource: String,
    },
    #[error("the customize hook asks for the namespace {0}, which is not the parent's")]
    OtherNamespace(String),
    #[error(
        "for a namespaced parent, a `namespaceSelector` needs `version: v2` on the customize hook"
    )]
    NamespaceSelectorInV1,
    #[error("the customize hook has a `namespaceSelector` for {0}, which is cluster-scoped")]
    ClusterScoped(Kind),
}

/// What is wrong with a hook's response.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each message says what its variant means")]
pub enum ResponseError {
    #[error("it must be a JSON object")]
    NotObject,
    #[error(
        "`{key}` is none of its keys, which are {known}; \
         to pass over others, give the webhook `responseUnMarshallMode: loose`"
    )]
    UnknownKey { key: String, known: String },
    #[error(transparent)]
    Malformed(#[from] serde_path_to_error::Error<serde_json::Error>),
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        returned(error.to_string(), false)
    }
}
