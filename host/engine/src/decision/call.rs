//! Calls a module about its object, and does what the host does for every module's violations:
//! Pod templates and exceptions.

use std::sync::Arc;

use trimtab_conventions::object::controller;
use trimtab_model::{Object, Parts};

use super::module::{Fault, Input};
use super::view::View;
use crate::admission::{Purpose, Review};
use crate::exception::Excepted;
use crate::plan::{Plan, PolicyViolation};
use crate::templates;

type Called = (Result<Plan, Fault>, View);

/// The module's plan, with only the violations that are to be reported on this object.
pub(super) fn reconcile(input: &Input, view: View) -> Called {
    let is_stored = view.purpose == Purpose::Reconcile;
    let (mut result, mut view) = about(&input.object, input, view);
    if !is_stored || !input.module.manifest.pod_templates || violations(&mut result).is_empty() {
        return (result, view);
    }

    let Some(workload) = controlling_workload(&input.object, &mut view) else {
        return (result, view);
    };
    if is_former_revision(&input.object) {
        violations(&mut result).clear();
        return (result, view);
    }
    // What the workload's template lacks, as in an injected container, is still reported here.
    let (mut above, view) = about(&workload, input, view);
    let above = violations(&mut above);
    violations(&mut result).retain(|own| above.iter().all(|other| other.rule != own.rule));
    (result, view)
}

fn violations(result: &mut Result<Plan, Fault>) -> &mut Vec<PolicyViolation> {
    match result {
        Ok(plan) => &mut plan.violations,
        Err(fault) => &mut fault.violations,
    }
}

fn about(object: &Object, input: &Input, mut view: View) -> Called {
    let module = &input.module;
    let is_template = module.manifest.shows_template_of(&object.key().kind);
    let mut judged = object.clone();
    if is_template {
        judged = templates::pod_of(object);
        if !module.manifest.selects(&judged) {
            return (Ok(Plan::because("its Pod template is not selected")), view);
        }
    }

    let mut excepted = Excepted::default();
    if view.heeds_exceptions {
        excepted = Excepted::of(&module.exceptions, object, &judged, input.now);
    }
    view.excepted_rules.clone_from(&excepted.rules);

    let only_judges = is_template || view.purpose == Purpose::Judge;
    let (mut result, view) = if only_judges && excepted.has(Excepted::ALL) {
        (Ok(Plan::because("an exception covers it")), view)
    } else if is_template {
        about_template(judged, input, view)
    } else {
        module.logic.reconcile(input, view)
    };

    violations(&mut result).retain(|own| !excepted.has(&own.rule));
    if let (Ok(plan), Some(until)) = (&mut result, excepted.until) {
        let wait = until.duration_since(input.now).unsigned_abs();
        plan.requeue = Some(plan.requeue.map_or(wait, |own| own.min(wait)));
    }
    (result, view)
}

/// Shows the module `pod` in the place of the object, and of its old version.
fn about_template(pod: Object, input: &Input, mut view: View) -> Called {
    let outer = (view.object.clone(), view.purpose, view.review.clone());
    view.object = pod.clone();
    view.purpose = Purpose::Judge;
    view.review = view.review.take().map(|review| {
        Arc::new(Review {
            old: review.old.as_ref().map(templates::pod_of),
            ..Review::clone(&review)
        })
    });

    let input = Input {
        object: pod,
        ..input.clone()
    };
    let (result, mut view) = input.module.logic.reconcile(&input, view);
    (view.object, view.purpose, view.review) = outer;
    (result, view)
}

/// The workload that controls `object`, if its template is judged too.
fn controlling_workload(object: &Object, view: &mut View) -> Option<Object> {
    let value = object.parts(&Parts::of([]));
    let owner = controller(&value)?;

    let key = object.key();
    let kind = trimtab_model::Kind::new(owner["apiVersion"].as_str()?, owner["kind"].as_str()?);
    let kind = kind.in_cluster(&key.kind.cluster);
    let key = kind.key(&key.namespace, owner["name"].as_str()?);
    if !view.manifest().shows_template_of(&kind) || !view.manifest().may_read(&key) {
        return None;
    }
    let workload = view.read(&key)?;
    let is_judged = view.manifest().selects(&workload) && !workload.is_deleting();
    // A circle of references must not hide the violations of all in it.
    let is_above = rank(&workload) > rank(object);
    (is_judged && is_above && owner["uid"] == workload.uid()).then_some(workload)
}

fn rank(object: &Object) -> u8 {
    match &*object.key().kind.name {
        "Deployment" | "CronJob" => 2,
        "Pod" => 0,
        _ => 1,
    }
}

/// A Deployment keeps its earlier templates in ReplicaSets with no Pods.
fn is_former_revision(object: &Object) -> bool {
    object.key().kind.is("apps", "ReplicaSet")
        && object.parts(&Parts::of(["spec.replicas"]))["spec"]["replicas"] == 0
}
