//! Generates, mutates, deletes and reports on objects, by rules in YAML and CEL.
//!
//! # Guarantees
//!
//! - An expression that fails ends the decision. Nothing is written or removed for that object,
//!   and the other rules' violations are still reported.
//! - Only the config's text is evaluated. What an expression gives is never read as one.
//! - Before anything is deleted, the server confirms the object, and each one that was read by name.
//! - A status is written last, so it never tells of a child whose write has failed.
//!
//! `describe` refuses a bad config in `check` and `references`, and derives the manifest in `manifest`,
//! `fields`, `expected` and `policy`. `reconcile` is in `decide`, and evaluates each expression through a `scope`.

mod admission;
mod check;
mod config;
mod decide;
mod expected;
mod fields;
mod generate;
mod manifest;
mod mutate;
mod namespace;
mod policy;
mod reads;
mod references;
mod scope;
mod sites;
mod status;
mod template;
#[cfg(test)]
mod tests;

use config::Config;
use decide::reconcile;
use trimtab_sdk::prelude::*;

fn describe(config: &Config) -> Result<Manifest> {
    check::config(config)?;
    let expressions = sites::compile_all(config)?;
    references::check(config, &expressions)?;
    admission::check(config, &expressions)?;
    let manifest = manifest::of(config)?;
    let manifest = namespace::declare(manifest, config, &expressions);
    let manifest = manifest.policy(policy::of(config)?);
    let manifest = expected::declare(manifest, config, &expressions);
    Ok(fields::narrow(manifest, config, &expressions))
}

trimtab_sdk::export!(describe, reconcile);
