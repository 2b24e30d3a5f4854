//! multi-operator-manager's protocol.
//!
//! The manager runs an operator as a command. It asks which objects the operator reads and writes
//! ([`input_resources`], [`output_resources`]), hands it a folder of those objects, and sends the
//! requests that the operator leaves in another folder ([`Output`]).

mod controllers;
mod names;
mod output;
mod request;
mod resources;
mod tree;

pub use controllers::Controllers;
pub use output::Output;
pub use resources::{input_resources, output_resources};
