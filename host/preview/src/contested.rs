//! Finds the new children that several decisions of one plan would each make.
//!
//! Each decision is made on the same state, so none sees that another takes the name first.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use trimtab_engine::{Decision, Role, WriteKind};
use trimtab_model::Key;

/// A child that a decision would create.
pub struct NewChild {
    /// The child itself.
    pub key: Key,
    /// The name that its module writes under.
    pub module: Arc<str>,
    owner: Key,
    /// Such a child counts as there, whoever has made it.
    is_create_only: bool,
}

impl NewChild {
    /// The children that `decision` would create.
    pub fn all_of(decision: &Decision) -> Box<[Self]> {
        let mut children = Vec::new();
        for step in decision.steps() {
            if let Role::Child { create_only, .. } = step.action.role
                && step.write_kind() == Some(WriteKind::Create)
            {
                children.push(Self {
                    key: step.action.target.clone(),
                    module: decision.input.module.writes_as().clone(),
                    owner: decision.input.object.key().clone(),
                    is_create_only: create_only,
                });
            }
        }
        children.into()
    }
}

/// A child that `first` makes, so that the write of `later` is refused.
pub struct Contest<'a> {
    first: &'a NewChild,
    /// The child as the later decision would make it.
    pub later: &'a NewChild,
}

impl fmt::Display for Contest<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { first, later } = self;
        write!(
            f,
            "{} can have one owner, and both {} ({}) and {} ({}) would make it",
            first.key, first.owner, first.module, later.owner, later.module
        )
    }
}

/// The writes that would be refused only because of an earlier one of `children`.
pub fn contests<'a>(children: impl Iterator<Item = &'a NewChild>) -> Vec<Contest<'a>> {
    let mut makers: BTreeMap<&Key, &NewChild> = BTreeMap::new();
    let mut contests = Vec::new();
    for later in children {
        let first = *makers.entry(&later.key).or_insert(later);
        let is_same_maker = first.owner == later.owner && first.module == later.module;
        let can_share = first.is_create_only && later.is_create_only;
        if !is_same_maker && !can_share {
            contests.push(Contest { first, later });
        }
    }
    contests
}
