//! What a load takes, and what it gives.

use std::collections::BTreeSet;
use std::sync::{Arc, Weak};

use anyhow::anyhow;
use serde_json::Value;
use trimtab_engine::{Module, Place};
use trimtab_kube::Clusters;
use trimtab_loader::Loaded;
use trimtab_model::Object;

use crate::finalizers::Finalizers;
use crate::leftovers::{LeftBehind, Traces};
use crate::rights::{Lack, Needs};

/// The module that should run under some name.
#[derive(Clone)]
pub enum Desired {
    /// The program that runs the host has loaded it.
    Given(Box<Loaded>),
    /// It is a ReconcileModule in the cluster.
    Resource(Object),
}

/// A module that is ready to run.
#[derive(Clone)]
pub struct Runnable {
    pub loaded: Loaded,
    pub module: Arc<Module>,
    /// The connections and kinds that it needs.
    pub clusters: Clusters,
    /// The spec as the cluster has it. A given module has null.
    pub spec: Value,
    /// Where it, or an earlier version of it, can have children.
    pub child_places: BTreeSet<Place>,
    /// What earlier versions may have left where the host cannot look.
    pub left_behind: LeftBehind,
    /// The rights that it needs.
    pub needs: Arc<Needs>,
    /// Those that it lacked when it was loaded.
    pub lack: Option<Lack>,
}

/// What to load.
pub struct Order {
    pub desired: Desired,
    /// The module whose place it takes.
    pub running: Option<Runnable>,
    /// If the two are the same, the cluster is not asked again unless `running` has been interrupted.
    pub interrupted: bool,
    /// Where its canaries can have children.
    pub lent: BTreeSet<Place>,
    /// What the cache shows of `running`, if that is known.
    pub traces: Option<Traces>,
    /// Once this is dead, the result is of no use.
    pub token: Weak<()>,
}

impl Runnable {
    /// What is likely to be a mistake, although it runs.
    pub fn warnings(&self) -> Vec<String> {
        self.module.manifest.unknown_fields(self.clusters.catalog())
    }

    /// A canary has none of its own. Those that it puts on are its stable module's.
    pub fn finalizers(&self) -> Option<Finalizers> {
        if self.module.canary().is_some() {
            return None;
        }
        let on_removal = self.loaded.spec().on_removal;
        Finalizers::of(&self.module, on_removal, self.clusters.catalog())
    }
}

/// Why a module cannot run.
pub struct LoadError {
    /// The reason for its Ready condition.
    pub reason: &'static str,
    pub source: anyhow::Error,
}

impl From<Lack> for LoadError {
    fn from(lack: Lack) -> Self {
        Self {
            reason: "MissingRights",
            source: anyhow!(lack.message),
        }
    }
}

/// How a load ended.
pub enum LoadResult {
    Ready(Runnable),
    /// This spec can run as the account that it names, which has another host.
    Moves(Value),
    Failed {
        error: LoadError,
        /// If nothing runs under its name, the module of the last spec that did load.
        fallback: Option<Runnable>,
    },
}
