//! Plans an owner's children. [`crate::Wanted`], `generation-gate` and `rules` are built on this.

use trimtab_conventions::planner::{self, Actions};

use crate::{Action, Object, Ref};

/// How the target of a child's write stands, before the write.
pub type ChildState = planner::ChildState<Object>;

/// The children that an owner wants, and the order of their writes, their pruning and the owner's status.
pub type Planner = planner::Planner<Action>;

impl Actions for Action {
    type Action = Self;
    type Target = Ref;
    type Object = Object;

    fn target(action: &Self) -> Ref {
        action.target.clone()
    }

    fn independent(action: Self) -> Self {
        action.independent()
    }

    fn assert_unchanged(object: &Object) -> Self {
        Self::assert(object).if_unchanged(object)
    }

    fn prune(owner: &Object, keep: Vec<Ref>) -> Self {
        Self::prune_children(owner, keep)
    }
}
