//! `trimtab:reconcile-json`: the same contract as JSON text, and what the host does for its small SDKs.

pub(crate) mod action;
mod imports;
pub(crate) mod manifest;
pub(crate) mod status;
pub(crate) mod wanted;

use std::collections::BTreeMap;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;
use trimtab_engine::{FailureCause, Fault, Input, Plan, PolicyViolation, Standing, View};

use self::action::Actions;
use self::wanted::Wanted;
use crate::convert;
use crate::options::{self, KindRef, ObjectRef};
use crate::wit::types as wit;

/// The value of an export's answer, or the error that the module returned.
pub(crate) fn answer<T: DeserializeOwned>(text: &str) -> Result<T, Fault> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Answer<'a> {
        #[serde(borrow)]
        ok: Option<&'a RawValue>,
        error: Option<String>,
        #[serde(default)]
        retry: bool,
    }
    let malformed = |cause| Fault::new(format!("its answer is refused: {cause}"));
    let answer: Answer<'_> =
        serde_json::from_str(text).map_err(|error| malformed(error.to_string()))?;
    if let Some(message) = answer.error {
        return Err(convert::returned(message, answer.retry));
    }
    parse(answer.ok.map_or("null", RawValue::get)).map_err(malformed)
}

/// An error names the key, since the author never sees the text.
pub(crate) fn parse<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    let mut reader = serde_json::Deserializer::from_str(text);
    serde_path_to_error::deserialize(&mut reader).map_err(|error| {
        let cause = error.to_string();
        match cause.rsplit_once(" at line ") {
            Some((cause, _)) => cause.to_owned(),
            None => cause,
        }
    })
}

pub(crate) fn info(text: &str) -> Result<wit::ModuleInfo, Fault> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase", deny_unknown_fields)]
    struct Info {
        name: String,
        #[serde(default)]
        version: String,
        #[serde(default)]
        description: String,
        config_schema: Value,
    }
    let info: Info = answer(text)?;
    Ok(wit::ModuleInfo {
        name: info.name,
        version: info.version,
        description: info.description,
        config_schema: info.config_schema.to_string(),
    })
}

pub(crate) fn manifest(text: &str) -> Result<wit::Manifest, Fault> {
    answer::<manifest::Manifest>(text).map(manifest::Manifest::into_wit)
}

pub(crate) fn request(input: &Input, view: &mut View) -> Result<String, Fault> {
    #[derive(Serialize)]
    #[serde(rename_all = "camelCase")]
    struct Request<'a> {
        module: &'a str,
        cluster: &'a str,
        standing: &'a str,
        now_ms: i64,
        children: Vec<ObjectRef>,
        clusters: &'a BTreeMap<String, Option<String>>,
        refusal: Option<String>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        absent_kinds: Vec<KindRef>,
        #[serde(skip_serializing_if = "Option::is_none")]
        unmutated: Option<Box<RawValue>>,
    }
    let request = Request {
        module: &input.module.writes_as,
        cluster: &input.object.key().kind.cluster,
        standing: match input.standing {
            Standing::Active => "active",
            Standing::Deleting => "deleting",
            Standing::Unselected => "unselected",
        },
        now_ms: input.now.as_millisecond(),
        children: view.children()?.iter().map(ObjectRef::of).collect(),
        clusters: &input.module.clusters,
        refusal: refusal(input),
        absent_kinds: view.absent_kinds().into_iter().map(KindRef::of).collect(),
        unmutated: options::unmutated(view),
    };
    Ok(serde_json::to_string(&request).expect("its keys are text"))
}

/// What failed in the previous plan, unless that lost a race or was for an older spec.
fn refusal(input: &Input) -> Option<String> {
    let mut messages = Vec::new();
    for failure in &input.failures {
        if failure.cause != FailureCause::Stale && failure.generation == input.object.generation() {
            messages.push(format!("{}: {}", failure.target, failure.message));
        }
    }
    (!messages.is_empty()).then(|| messages.join("; "))
}

pub(crate) fn plan(text: &str, input: &Input, view: &mut View) -> Result<Plan, Fault> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Violation {
        rule: String,
        message: String,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase", deny_unknown_fields)]
    struct Given {
        #[serde(default)]
        reason: String,
        #[serde(default)]
        actions: Vec<action::Action>,
        wanted: Option<Wanted>,
        requeue_ms: Option<u64>,
        #[serde(default)]
        violations: Vec<Violation>,
    }
    let given: Given = answer(text)?;
    let mut plan = Plan {
        reason: given.reason,
        requeue: given.requeue_ms.map(Duration::from_millis),
        ..Plan::default()
    };
    for Violation { rule, message } in given.violations {
        plan.violations.push(PolicyViolation { rule, message });
    }

    let mut actions = Actions::new(input, view);
    for (index, action) in given.actions.into_iter().enumerate() {
        let refused = |cause| convert::refused(format!("action {index}: {cause}"));
        plan.actions.push(actions.convert(action).map_err(refused)?);
    }
    if let Some(wanted) = given.wanted {
        wanted.extend(&mut plan, input, actions.into_status(), view)?;
    }
    Ok(plan)
}
