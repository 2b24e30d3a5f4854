//! Tells how a child stands, and spells the planner's actions for the modules whose plans the host completes.

use trimtab_conventions::planner::{Actions, ChildState};
use trimtab_model::{Guard, Key, Object};

use super::mark::Marked;
use crate::decision::module::Fault;
use crate::decision::view::View;
use crate::plan::{Action, Operation, Role};

impl View {
    /// How the target of `write`, which is a child's, stands.
    pub fn child_state(&mut self, mut write: Action) -> Result<ChildState<Object>, Fault> {
        let marked = self.check_question(&mut write)?;
        let state = match (marked, self.read(&write.target)) {
            (Marked::Blocked(why), _) => ChildState::Blocked(why),
            (Marked::Finished(job), _) => {
                let job = Object::new(&write.target.kind.cluster, job);
                ChildState::Finished(job.map_err(|error| Fault::new(error.to_string()))?)
            }
            (_, None) => ChildState::Missing,
            (_, Some(child)) => {
                let changes = self.answer_question(write);
                if changes.is_empty() {
                    ChildState::Applied(child)
                } else {
                    ChildState::Outdated(child, changes)
                }
            }
        };
        Ok(state)
    }
}

impl Actions for Action {
    type Action = Self;
    type Target = Key;
    type Object = Object;

    fn target(action: &Self) -> Key {
        action.target.clone()
    }

    fn independent(action: Self) -> Self {
        Self {
            independent: true,
            ..action
        }
    }

    fn assert_unchanged(object: &Object) -> Self {
        Self {
            guard: Guard::unchanged(object),
            ..Self::new(object.key().clone(), Operation::Assert)
        }
    }

    fn prune(owner: &Object, keep: Vec<Key>) -> Self {
        Self {
            role: Role::Prune { keep },
            ..Self::new(owner.key().clone(), Operation::Assert)
        }
    }
}
