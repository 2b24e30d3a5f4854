//! The one order of "children, then status", for the Rust SDK and for the host on behalf of the other SDKs.
//!
//! A plan stops at its first failure, so its order is what it guarantees:
//!
//! 1. A report of what failed last time, which would never be made after the write that fails again.
//! 2. An assert of the owner, so that a stale one undoes nothing.
//! 3. The writes and the pruning, each of which gets its try.
//! 4. Before a new generation is observed, an assert of each child that the cache shows as applied.
//! 5. The status, which so never tells of a write that has failed.

use crate::health::Health;

/// How the target of a child's write stands, before the write.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum ChildState<Object> {
    /// It does not exist.
    Missing,
    /// It cannot be made a child. The text goes after its name, as in `is controlled by Job a`.
    Blocked(String),
    /// It exists, and the write would change the fields at these JSON pointers.
    Outdated(Object, Vec<String>),
    /// It exists, and needs no write.
    Applied(Object),
    /// It is a Job that has finished and been deleted, and is not made again. This stands in for it.
    Finished(Object),
}

/// Why a child is blocked that is made again once it is gone.
pub const BEING_DELETED: &str = "is being deleted";

impl<Object> ChildState<Object> {
    /// The child, if there is one.
    pub fn object(&self) -> Option<&Object> {
        match self {
            Self::Outdated(object, _) | Self::Applied(object) | Self::Finished(object) => {
                Some(object)
            }
            Self::Missing | Self::Blocked(_) => None,
        }
    }

    /// The child, if it needs no write.
    pub fn up_to_date(&self) -> Option<&Object> {
        match self {
            Self::Applied(object) | Self::Finished(object) => Some(object),
            Self::Missing | Self::Blocked(_) | Self::Outdated(..) => None,
        }
    }

    /// Whether the child is up to date and ready. `judge` gives the health of one that needs no write.
    pub fn health(&self, judge: impl Fn(&Object) -> Health) -> Health {
        match self {
            Self::Applied(child) | Self::Finished(child) => judge(child),
            Self::Missing | Self::Outdated(..) => Health::Progressing("it is being applied".into()),
            Self::Blocked(why) => Health::Progressing(format!("it {why}")),
        }
    }
}

/// How one side of the sandbox spells a plan.
pub trait Actions {
    /// One step of a plan.
    type Action: Clone;
    /// The name of an object.
    type Target: Clone;
    /// An object as it was read.
    type Object: Clone;

    /// The object that `action` is for.
    fn target(action: &Self::Action) -> Self::Target;
    /// `action`, to be tried even if the one beside it fails.
    fn independent(action: Self::Action) -> Self::Action;
    /// The action that fails if `object` has changed on the server.
    fn assert_unchanged(object: &Self::Object) -> Self::Action;
    /// The action that removes the children of `owner`, except those in `keep`.
    fn prune(owner: &Self::Object, keep: Vec<Self::Target>) -> Self::Action;
}

/// The children that an owner wants, and what they need.
pub struct Planner<A: Actions> {
    /// The children that are to stay.
    pub targets: Vec<A::Target>,
    /// The writes that are due.
    pub writes: Vec<A::Action>,
    /// The children that exist and need no write, as they were read.
    pub applied: Vec<A::Object>,
    /// How many existing children are not among `targets`. None prunes nothing.
    pub unwanted: Option<usize>,
    /// What else the server must confirm before anything is written or removed.
    pub guards: Vec<A::Action>,
}

impl<A: Actions> Default for Planner<A> {
    fn default() -> Self {
        Self {
            targets: Vec::new(),
            writes: Vec::new(),
            applied: Vec::new(),
            unwanted: None,
            guards: Vec::new(),
        }
    }
}

impl<A: Actions> Planner<A> {
    /// Adds the child that `write` applies. The write of a blocked one stays in the plan, to fail there.
    pub fn add(&mut self, write: A::Action, state: &ChildState<A::Object>) {
        self.targets.push(A::target(&write));
        match state {
            ChildState::Applied(child) => self.applied.push(child.clone()),
            ChildState::Finished(_) => {}
            ChildState::Blocked(why) if why == BEING_DELETED => {}
            ChildState::Missing | ChildState::Outdated(..) | ChildState::Blocked(_) => {
                self.writes.push(write);
            }
        }
    }

    /// How many children are to be written or removed.
    pub fn pending(&self) -> usize {
        self.writes.len() + self.unwanted.unwrap_or(0)
    }

    /// Steps 1 to 3. `report` is left out if nothing is pending.
    pub fn children(&self, owner: &A::Object, report: Vec<A::Action>) -> Vec<A::Action> {
        let mut actions = Vec::new();
        if self.pending() > 0 {
            actions.extend(report.into_iter().map(A::independent));
            actions.push(A::assert_unchanged(owner));
            actions.extend(self.guards.iter().cloned());
        }
        actions.extend(self.writes.iter().cloned().map(A::independent));
        if self.unwanted.is_some() {
            actions.push(A::independent(A::prune(owner, self.targets.clone())));
        }
        actions
    }

    /// Steps 4 and 5. `writes` are those to the owner that tell of the children.
    pub fn status(&self, writes: Vec<A::Action>, is_new_generation: bool) -> Vec<A::Action> {
        let mut actions = Vec::new();
        if is_new_generation && !writes.is_empty() {
            actions.extend(self.applied.iter().map(A::assert_unchanged));
        }
        actions.extend(writes);
        actions
    }
}
