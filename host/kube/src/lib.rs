//! The kube cluster: drives the engine against one or more API servers.

mod api;
mod client;
mod config_watches;
mod connect;
mod connection;
mod credentials;
mod discover;
mod driver;
mod events;
mod kubeconfig;
mod leases;
mod page;
mod quota;
mod reader;
mod resolve;
mod response;
mod rights;
mod send;
mod survey;
mod throttle;
mod turns;
mod watch;
mod watch_timeout;

pub use api::{Api, WatchTask};
pub use connect::Clusters;
pub use driver::{Driver, Fence, News, Options, Outage};
pub use kubeconfig::Target;
pub use leases::{Election, Shards};
pub use quota::Quota;
pub use rights::Right;
pub use send::Answer;
pub use turns::{Turn, Turns};
pub use watch::{Filter, Keep, Signal};

/// Why the host cannot work with a cluster.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// No usable credentials were found.
    #[error("cannot configure access to {cluster}: {cause}")]
    Config {
        /// Which cluster.
        cluster: String,
        /// Why.
        cause: String,
    },
    /// The server does not answer, or does not take the credentials.
    #[error("cannot use {url}: {cause}")]
    Unreachable {
        /// The server.
        url: String,
        /// Why.
        cause: trimtab_model::Refusal,
    },
    /// The server did not say what it serves.
    #[error("cannot ask {url} about {kind}: {cause}")]
    Discovery {
        /// The server.
        url: String,
        /// The kind in question.
        kind: trimtab_model::Kind,
        /// Why.
        cause: trimtab_model::Refusal,
    },
    /// The server does not have a kind that a module uses.
    #[error("{url} does not serve {kind}; is its CustomResourceDefinition installed?")]
    NotServed {
        /// The server.
        url: String,
        /// The kind.
        kind: trimtab_model::Kind,
    },
    /// The server has the kind, and no watch for it.
    #[error("{url} cannot watch {kind}, so no module that uses it can run")]
    NotWatchable {
        /// The server.
        url: String,
        /// The kind.
        kind: trimtab_model::Kind,
    },
    /// A user's word for a kind names none, or several.
    #[error("cannot tell which kind `{word}` is on {url}: {cause}")]
    Word {
        /// The server.
        url: String,
        /// What the user wrote.
        word: String,
        /// Why.
        cause: String,
    },
    /// The system gives no randomness.
    #[error("cannot get random bytes from the system: {0}")]
    Entropy(getrandom::Error),
    /// A cache cannot be filled.
    #[error("cannot list {watch}: {cause}")]
    List {
        /// What was to be listed.
        watch: String,
        /// Why.
        cause: trimtab_model::Refusal,
    },
}
