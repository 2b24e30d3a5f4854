//! One decision for each object, for the commands that write nothing.
//!
//! A [`Preview`] runs the engine with every module as a shadow. It then fills in each step's refusal: by the
//! model's validation, and by the server's dry run where there is a server.

mod admission;
mod confirm;
mod contested;
mod decide;
mod refusal;
#[cfg(test)]
mod tests;

pub use contested::{Contest, NewChild, contests};
pub use decide::{Network, Preview, Progress};
pub use refusal::foresee_refusals;
