//! Tests that need a cluster. Most are stories that run twice: on the memory cluster and on a real
//! control plane.

/// Makes two tests of each function that takes a `World`.
macro_rules! stories {
    ($($story:ident),* $(,)?) => {
        mod offline {
            $(#[test] fn $story() { super::$story(&mut trimtab_testkit::Offline::default()) })*
        }
        mod live {
            $(#[test] fn $story() { trimtab_testkit::Live::new().iter_mut().for_each(|live| super::$story(live)) })*
        }
    };
}

mod builtin_validation;
mod carried;
mod cel;
mod cluster_version;
mod deployed_flag;
mod generation_gate;
mod harm;
mod health;
mod host;
mod neighbours;
mod no_harm;
mod parity;
mod previews;
mod probes;
mod random_edits;
mod random_objects;
mod random_parity;
mod random_schemas;
mod recording;
mod scenarios;
mod schemas;
mod taking_over;
mod truth;
mod validation;
mod version_annotation;
mod wait;
mod workload;
