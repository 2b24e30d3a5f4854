//! What a module is told for one decision, beside the object and its config.

use serde::Serialize;
use serde_json::value::RawValue;
use trimtab_engine::{FailureCause, Fault, Input, Purpose, View};
use trimtab_model::Object;
use trimtab_model::schema::Origin;

use crate::reference::{KindRef, ObjectRef};

/// What both interfaces tell alike.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Context {
    children: Vec<ObjectRef>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    absent_kinds: Vec<KindRef>,
    /// The reconciled object without the module's mutations, if it has any.
    #[serde(skip_serializing_if = "Option::is_none")]
    unmutated: Option<Box<RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    purpose: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    review: Option<Review>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    excepted_rules: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Review {
    request: serde_json::Value,
    old_object: Option<Box<RawValue>>,
}

impl Context {
    pub fn of(view: &mut View) -> Result<Self, Fault> {
        let unmutated = view.unmutated();
        let show = |object: &Object| raw(view.manifest().show(object));
        Ok(Self {
            unmutated: unmutated.as_ref().map(show),
            purpose: match view.purpose() {
                Purpose::Reconcile => None,
                Purpose::Judge => Some("judge"),
                Purpose::Mutate => Some("mutate"),
            },
            review: view.review().map(|review| Review {
                request: review.request.clone(),
                old_object: review.old.as_ref().map(show),
            }),
            excepted_rules: view.excepted_rules().iter().cloned().collect(),
            absent_kinds: view.absent_kinds().into_iter().map(KindRef::of).collect(),
            children: view.children()?.iter().map(ObjectRef::of).collect(),
        })
    }
}

fn raw(json: String) -> Box<RawValue> {
    RawValue::from_string(json).expect("it is JSON")
}

/// The options of the typed WIT's request.
pub fn request_options(input: &Input, view: &mut View) -> Result<String, Fault> {
    #[derive(Serialize)]
    #[serde(rename_all = "camelCase")]
    struct Told<'a> {
        writes_as: &'a str,
        builtin: bool,
        status_subresource: bool,
        #[serde(flatten)]
        context: Context,
        #[serde(skip_serializing_if = "Option::is_none")]
        before_restore: Option<serde_json::Value>,
        #[serde(skip_serializing_if = "<[_]>::is_empty")]
        restored_dependents: &'a [String],
        #[serde(skip_serializing_if = "Vec::is_empty")]
        kinds_without_status: Vec<KindRef>,
    }
    let info = view.kind_info();
    let without_status = view.kinds_without_status().into_iter();
    let told = Told {
        kinds_without_status: without_status.map(KindRef::of).collect(),
        writes_as: input.module.writes_as(),
        builtin: info.origin == Origin::Builtin,
        status_subresource: info.status,
        context: Context::of(view)?,
        before_restore: input.before_restore.as_ref().map(Object::value),
        restored_dependents: &input.restored_dependents,
    };
    Ok(serde_json::to_string(&told).expect("its keys are text"))
}

/// What failed in the previous plan, unless that lost a race or was for an older spec.
pub(crate) fn refusal(input: &Input) -> Option<String> {
    let mut messages = Vec::new();
    for failure in &input.failures {
        if failure.cause != FailureCause::Stale && failure.generation == input.object.generation() {
            messages.push(format!("{}: {}", failure.target, failure.message));
        }
    }
    (!messages.is_empty()).then(|| messages.join("; "))
}
