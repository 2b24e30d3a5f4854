//! Both sides of `trimtab explain --live` and `trimtab history --live`.
//!
//! A question is an Explanation object, and the answer is its status. So the cluster's own RBAC
//! decides who may ask, its audit log records who did, and the host serves nothing that needs
//! guarding.

mod ask;
mod ask_history;
pub(crate) mod historian;
pub(crate) mod history;
pub(crate) mod note;
mod question;
mod under_way;

pub use ask::{Reply, ask};
pub use ask_history::{Recollection, ask_history};
