//! The work that the clones of one cluster share, so that a search does each piece once.

use trimtab_engine::Recall;
use trimtab_model::schema::Catalog;
use trimtab_model::{Memo, Object, Refusal};

/// An object after a write, with no resourceVersion yet. None means that the write changes nothing.
pub(crate) type Written = Result<Option<Object>, Refusal>;

/// Decisions and writes, by all that they follow from.
#[derive(Default)]
pub struct Memos {
    pub(crate) decisions: Recall,
    /// Each holds its catalog, so that no other gets the address by which that is known.
    pub(crate) writes: Memo<(Written, Catalog)>,
    /// The digests of workloads' Pod templates.
    pub(crate) templates: Memo<String>,
}
