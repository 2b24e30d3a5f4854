//! Turns the engine's requests into HTTP, and the server's answers into replies.

use std::time::Duration;

use kube::Client;
use kube::core::params::{DeleteParams, GetParams, Patch, PatchParams, PostParams, Preconditions};
use kube::core::request;
use serde_json::Value;
use trimtab_model::{Kind, Object, Propagation, Refusal, RefusalKind, Reply, Request, Verb};

use crate::Clusters;

/// A little more than the 60 seconds after which the server gives up on a request itself.
pub(crate) const TIMEOUT: Duration = Duration::from_secs(65);

pub(crate) type Http = Result<http::Request<Vec<u8>>, request::Error>;

/// The path of a kind's group and version.
pub(crate) fn prefix(kind: &Kind) -> String {
    format!(
        "/{}/{}",
        if kind.group().is_empty() {
            "api"
        } else {
            "apis"
        },
        kind.api_version
    )
}

impl Clusters {
    pub(crate) fn collection(&self, kind: &Kind, namespace: &str) -> request::Request {
        let within = if namespace.is_empty() {
            String::new()
        } else {
            format!("/namespaces/{namespace}")
        };
        request::Request::new(format!(
            "{}{within}/{}",
            prefix(kind),
            self.catalog.get(kind).plural
        ))
    }

    /// Sends one request.
    pub async fn send(&self, request: &Request) -> Reply {
        let kind = &request.target.kind;
        let http = build(&self.collection(kind, &request.target.namespace), request);
        let text = match call(&self.connection(kind).client, http).await {
            Err(refusal)
                if refusal.kind == RefusalKind::NotFound
                    && matches!(request.verb, Verb::Get | Verb::Delete(_)) =>
            {
                return Ok(None);
            }
            other => other?,
        };
        let unreadable = |cause: String| {
            RefusalKind::Unavailable.because(format!("the reply cannot be read: {cause}"))
        };
        let object = Object::read(kind, &text);
        if matches!(request.verb, Verb::Delete(_)) || object.as_ref().is_ok_and(Object::is_deleting)
        {
            let value: Value =
                serde_json::from_str(&text).map_err(|error| unreadable(error.to_string()))?;
            if is_gone(request, &value) {
                return Ok(None);
            }
        }
        object
            .map(Some)
            .map_err(|error| unreadable(error.to_string()))
    }
}

/// A delete, or the removal of the last finalizer, may answer with the object that it removed.
fn is_gone(request: &Request, reply: &Value) -> bool {
    let meta = &reply["metadata"];
    let is_empty = |list: &Value| list.as_array().is_none_or(Vec::is_empty);
    let held = !is_empty(&meta["finalizers"])
        || (request.target.kind.is("", "Namespace") && !is_empty(&reply["spec"]["finalizers"]))
        || meta["deletionGracePeriodSeconds"]
            .as_i64()
            .is_some_and(|seconds| seconds > 0);
    match request.verb {
        Verb::Delete(_) => !held,
        Verb::Get => false,
        _ => !held && !meta["deletionTimestamp"].is_null(),
    }
}

fn build(collection: &request::Request, request: &Request) -> Http {
    let Request {
        target,
        guard,
        dry_run,
        ..
    } = request;
    let field_manager = Some(request.manager.to_string());
    let body = request.guarded_body().unwrap_or_default();
    let patch = |patch: Patch<Value>, force: bool| {
        let params = PatchParams {
            dry_run: *dry_run,
            force,
            field_manager: field_manager.clone(),
            field_validation: None,
        };
        match request.status {
            true => collection.patch_subresource("status", &target.name, &params, &patch),
            false => collection.patch(&target.name, &params, &patch),
        }
    };
    match &request.verb {
        Verb::Get => collection.get(&target.name, &GetParams::default()),
        Verb::Create(_) => collection.create(
            &PostParams {
                dry_run: *dry_run,
                field_manager,
            },
            body.to_string().into(),
        ),
        Verb::Apply { force, .. } => patch(Patch::Apply(body), *force),
        Verb::MergePatch(_) => patch(Patch::Merge(body), false),
        Verb::JsonPatch(_) => {
            let mut http = patch(Patch::Merge(body), false)?;
            http.headers_mut().insert(
                http::header::CONTENT_TYPE,
                http::HeaderValue::from_static("application/json-patch+json"),
            );
            Ok(http)
        }
        Verb::Delete(propagation) => {
            let params = match propagation {
                Propagation::Background => DeleteParams::background(),
                Propagation::Foreground => DeleteParams::foreground(),
                Propagation::Orphan => DeleteParams::orphan(),
            };
            let preconditions = Preconditions {
                uid: guard.uid.clone(),
                resource_version: guard.resource_version.clone(),
            };
            collection.delete(
                &target.name,
                &DeleteParams {
                    dry_run: *dry_run,
                    ..params.preconditions(preconditions)
                },
            )
        }
    }
}

/// Sends `http`, and gives the body of a successful answer.
pub(crate) async fn call(client: &Client, http: Http) -> Result<String, Refusal> {
    let http = http.map_err(|error| RefusalKind::Invalid.because(error.to_string()))?;
    match tokio::time::timeout(TIMEOUT, client.request_text(http)).await {
        Ok(answer) => answer.map_err(refusal),
        Err(_) => {
            Err(RefusalKind::Unavailable
                .because(format!("no answer in {} seconds", TIMEOUT.as_secs())))
        }
    }
}

pub(crate) fn refusal(error: kube::Error) -> Refusal {
    let kube::Error::Api(status) = error else {
        return RefusalKind::Unavailable.because(causes(&error));
    };
    let kind = match status.code {
        401 | 403 => RefusalKind::Forbidden,
        404 => RefusalKind::NotFound,
        409 if status.message.starts_with("Apply failed") => RefusalKind::Ownership,
        409 | 410 => RefusalKind::Conflict,
        // The server answers an apply that does not fit the schema with a 500.
        500 if status
            .message
            .contains("failed to create typed patch object") =>
        {
            RefusalKind::Invalid
        }
        408 | 429 | 500.. => RefusalKind::Unavailable,
        _ => RefusalKind::Invalid,
    };
    let seconds = status
        .details
        .as_ref()
        .map(|details| details.retry_after_seconds)
        .filter(|seconds| *seconds > 0);
    // A proxy's 429 has the header alone, which the client does not pass on.
    let seconds = seconds.or((status.code == 429).then_some(1));
    Refusal {
        retry_after: seconds.map(|seconds| Duration::from_secs(seconds.min(60).into())),
        ..kind.because(status.message)
    }
}

/// An error with its causes, which its own text often leaves out.
pub(crate) fn causes(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source())
        .map(ToString::to_string)
        .fold(String::new(), |text, cause| match text.is_empty() {
            true => cause,
            false if text.contains(&cause) => text,
            false => format!("{text}: {cause}"),
        })
}
