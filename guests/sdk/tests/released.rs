//! Names every public path of release 0.1.0. If one goes, this file stops compiling.

#![allow(unused_imports, reason = "that a path resolves is the test")]

use trimtab_sdk::export::{self, Guest, bindings, wit};
use trimtab_sdk::fake::{Decision, Fake};
use trimtab_sdk::patterns::{
    Named, cluster_version, deployed_flag, endpoint_health, generation_gate, version_annotation,
    workload,
};
use trimtab_sdk::prelude::{Value, json};
use trimtab_sdk::rollout::Rollout;
use trimtab_sdk::{
    Access, Action, ActionId, Condition, Context, Error, Failure, FailureCause, Kind, Manifest,
    NoConfig, Object, Observation, Operation, Plan, Precondition, Probe, Propagation, Query, Ref,
    Result, Standing, Status, jiff, names, path, rollout, schemars, serde, serde_json, template,
    yaml,
};

mod other_paths {
    use trimtab_sdk::export::{describe, info, reconcile};
    use trimtab_sdk::path::{get, parse};
    use trimtab_sdk::patterns::cluster_version::RELEASE_LABEL;
    use trimtab_sdk::patterns::deployed_flag::{LaneResource, RUN_LABEL};
    use trimtab_sdk::patterns::endpoint_health::CaSource;
    use trimtab_sdk::patterns::generation_gate::{CHILD_LABEL, Child};
    use trimtab_sdk::patterns::version_annotation::{DESIRED, RUNNING};
    use trimtab_sdk::patterns::workload::INPUTS_ANNOTATION;
    use trimtab_sdk::prelude::{
        Access, Action, Condition, Context, Error, Kind, Manifest, NoConfig, Object, Observation,
        Plan, Probe, Query, Ref, Result, Standing, Status,
    };
    use trimtab_sdk::template::{check, references, render};
    use trimtab_sdk::yaml::for_each;
}

#[test]
fn what_is_shared_with_the_host_has_its_signatures() {
    let _: fn(&str, usize) -> String = names::digest;
    let _: fn(&Kind, &str) -> String = names::object;
    let _: fn(&str) -> String = names::label;
    let _: fn(&str, &str, usize) -> String = names::unique;

    let _: &[&str] = rollout::FIELDS;
    let _: fn() -> Vec<Kind> = rollout::kinds;
    let _: fn(&Kind) -> bool = rollout::is_workload;
    let _: fn(&Object) -> Rollout = rollout::state;

    let _: usize = yaml::MAX_DEPTH;
    let _: fn(&str) -> Result<Vec<yaml::Document>, yaml::Error> = yaml::parse;
    let _: fn(f64) -> Value = yaml::number;
    let _: fn(&Value) -> String = yaml::to_string;
}

#[test]
fn each_pattern_has_a_config_and_two_functions() {
    fn is_pattern<C>(_: fn(&C) -> Result<Manifest>, _: fn(&Context, &C) -> Result<Plan>) {}

    is_pattern::<cluster_version::Config>(cluster_version::describe, cluster_version::reconcile);
    is_pattern::<deployed_flag::Config>(deployed_flag::describe, deployed_flag::reconcile);
    is_pattern::<endpoint_health::Config>(endpoint_health::describe, endpoint_health::reconcile);
    is_pattern::<generation_gate::Config>(generation_gate::describe, generation_gate::reconcile);
    is_pattern::<version_annotation::Config>(
        version_annotation::describe,
        version_annotation::reconcile,
    );
    is_pattern::<workload::Config>(workload::describe, workload::reconcile);
}
