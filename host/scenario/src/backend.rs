//! What the interpreter of steps needs from a cluster and the host that runs on it.

use std::sync::Arc;

use jiff::Timestamp;
use trimtab_engine::{Decision, Engine, Module, Observations, Report, Snapshot};
use trimtab_memory::{Change, Workloads};
use trimtab_model::{Reply, Request};

use crate::violation::Violation;

/// A cluster that holds a script's starting state, with a host that runs its first modules.
///
/// A backend decides who goes next, host or cluster, and tells when both are quiet. It knows nothing
/// of steps, expectations or invariants. Its clock moves only by [`Self::set_clock`].
pub trait Backend {
    /// Why a run ends early: a violation, or whatever else can go wrong with this cluster.
    type Error: From<Violation>;

    /// The cluster's objects, after every change that [`Self::end_move`] has returned or is about to.
    fn objects(&self) -> &Snapshot;

    /// The engine of the present host.
    fn engine(&self) -> &Engine;

    /// The time on the scenario's clock.
    fn now(&self) -> Timestamp;

    /// Moves the clock on. It never goes back.
    fn set_clock(&mut self, now: Timestamp);

    /// Whether host or cluster has anything to do before the clock moves.
    fn has_work(&mut self) -> bool;

    /// Does one small piece of that work, and returns the decision if it was one. Invariants are
    /// checked between the pieces, so they miss a state that a piece passes through.
    fn work(&mut self) -> Result<Option<Arc<Decision>>, Self::Error>;

    /// Makes a request as someone other than the host.
    fn request(&mut self, request: &Request) -> Result<Reply, Self::Error>;

    /// Makes the request with which a `recreate` fault ends. By default a refusal is passed over,
    /// since an earlier fault may be its cause.
    fn recreate(&mut self, creation: &Request) -> Result<(), Self::Error> {
        let _ = self.request(creation)?;
        Ok(())
    }

    /// Replaces the host with a new one, which remembers nothing.
    fn restart(&mut self, modules: Vec<Arc<Module>>) -> Result<(), Self::Error>;

    /// Has the present host run `modules` from now on. Its caches and its plans in flight stay.
    fn swap(&mut self, modules: Vec<Arc<Module>>);

    /// Sets the results of these probes, and keeps those of the others. They outlast a restart.
    fn observe(&mut self, observations: Observations);

    /// Changes how rollouts and Jobs go.
    fn steer(&mut self, change: impl FnOnce(&mut Workloads));

    /// Has a second, new host decide once about each object, and returns the changes that this makes.
    /// The present host keeps its timers and its memory. If the second one has changed anything but
    /// Events, the run ends, so a backend need not undo that.
    fn try_new_host(&mut self, modules: Vec<Arc<Module>>) -> Result<Vec<Change>, Self::Error>;

    /// Is called once after each move, and returns the changes that the move made.
    fn end_move(&mut self) -> Vec<Change>;

    /// The decisions whose plans have ended since the last call.
    fn take_reports(&mut self) -> Vec<Report>;

    /// Is called before each step.
    fn begin_step(&mut self) {
        self.reset_timeout();
    }

    /// Gives host and cluster their whole time to settle again.
    fn reset_timeout(&mut self);

    /// Fails if that time is up.
    fn check_timeout(&self) -> Result<(), Self::Error>;
}
