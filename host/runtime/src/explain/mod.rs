//! Both sides of `trimtab explain --live`.
//!
//! A question is an Explanation object, and the answer is its status. So the cluster's own RBAC
//! decides who may ask, its audit log records who did, and the host serves nothing that needs
//! guarding.

mod ask;
pub(crate) mod history;
pub(crate) mod note;

pub use ask::{Reply, ask};
