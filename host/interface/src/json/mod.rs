//! `trimtab:reconcile-json`: the contract as JSON text, and what the host does for its small SDKs.

pub(crate) mod action;
pub mod calls;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use trimtab_engine::{Fault, Input, Plan, Standing, View};

use self::action::JsonAction;
use crate::error::{Malformed, parse, returned};
use crate::manifest::Manifest;
use crate::plan::{Violation, violations};
use crate::request::{Context, refusal};
use crate::status::Status;
use crate::wanted::Wanted;

/// The value in an export's answer, or the error that the module has returned.
pub fn answer<T: DeserializeOwned>(text: &str) -> Result<T, Fault> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Answer<'a> {
        #[serde(borrow)]
        ok: Option<&'a RawValue>,
        error: Option<String>,
        #[serde(default)]
        retry: bool,
    }
    let refused = |cause: Malformed| Fault::new(format!("its answer is refused: {cause}"));
    let answer: Answer<'_> =
        serde_json::from_str(text).map_err(|error| refused(Malformed::new(error)))?;
    if let Some(message) = answer.error {
        return Err(returned(message, answer.retry));
    }
    parse(answer.ok.map_or("null", RawValue::get)).map_err(refused)
}

/// Reads the answer of `describe`. A fault that is no trap is the module's refusal of its config.
pub fn manifest(text: &str) -> Result<Manifest, Fault> {
    answer(text).map(Manifest::with_access_to_children)
}

/// The first argument of `reconcile`.
pub fn request(input: &Input, view: &mut View) -> Result<String, Fault> {
    #[derive(Serialize)]
    #[serde(rename_all = "camelCase")]
    struct Request<'a> {
        module: &'a str,
        cluster: &'a str,
        standing: &'a str,
        now_ms: i64,
        clusters: &'a BTreeMap<String, Option<String>>,
        refusal: Option<String>,
        #[serde(flatten)]
        context: Context,
    }
    let request = Request {
        module: input.module.writes_as(),
        cluster: &input.object.key().kind.cluster,
        standing: match input.standing {
            Standing::Active => "active",
            Standing::Deleting => "deleting",
            Standing::Unselected => "unselected",
        },
        now_ms: input.now.as_millisecond(),
        clusters: &input.module.clusters,
        refusal: refusal(input),
        context: Context::of(view)?,
    };
    Ok(serde_json::to_string(&request).expect("its keys are text"))
}

/// Reads the answer of `reconcile`, and works out the actions for what it wants.
pub fn plan(text: &str, input: &Input, view: &mut View) -> Result<Plan, Fault> {
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase", deny_unknown_fields)]
    struct JsonPlan {
        reason: String,
        actions: Vec<JsonAction>,
        wanted: Option<Wanted>,
        requeue_ms: Option<u64>,
        violations: Vec<Violation>,
    }
    let given: JsonPlan = answer(text)?;
    let mut plan = Plan {
        reason: given.reason,
        requeue: given.requeue_ms.map(Duration::from_millis),
        violations: violations(given.violations),
        ..Plan::default()
    };

    let mut status = Status::of(input, view);
    for (index, action) in given.actions.into_iter().enumerate() {
        let action = action.in_plan(input, &mut status);
        plan.actions
            .push(action.map_err(|cause| cause.in_action(index))?);
    }
    if let Some(wanted) = given.wanted {
        wanted.extend(&mut plan, input, status, view)?;
    }
    Ok(plan)
}
