//! Turns the engine's requests into HTTP, and the server's answers into replies.

use kube::core::params::{DeleteParams, GetParams, Patch, PatchParams, PostParams, Preconditions};
use kube::core::request;
use serde_json::Value;
use trimtab_model::{Kind, Object, Propagation, RefusalKind, Reply, Request, Verb};

use crate::Clusters;
use crate::connection::Http;
use crate::reader::KindReader;

/// A reply, with the warnings that came in its headers.
pub struct Answer {
    /// The object, or the refusal.
    pub reply: Reply,
    /// What the server objects to, although it took the request.
    pub warnings: Vec<String>,
}

impl From<Reply> for Answer {
    fn from(reply: Reply) -> Self {
        Self {
            reply,
            warnings: Vec::new(),
        }
    }
}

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
        self.exchange(request).await.reply
    }

    /// Sends one request, and also gives the server's warnings.
    pub async fn exchange(&self, request: &Request) -> Answer {
        if let Err(refusal) = self.check_namespace(&request.target.namespace) {
            return Err(refusal).into();
        }
        let kind = &request.target.kind;
        let http = build(&self.collection(kind, &request.target.namespace), request);
        match self.connection(kind).call(http).await {
            Ok(response) => Answer {
                reply: read_reply(&self.reader(kind), request, &response.text),
                warnings: response.warnings,
            },
            Err(refusal) => {
                let may_be_missing = matches!(request.verb, Verb::Get | Verb::Delete(_));
                if refusal.kind == RefusalKind::NotFound && may_be_missing {
                    Ok(None).into()
                } else {
                    Err(refusal).into()
                }
            }
        }
    }
}

fn read_reply(reader: &KindReader, request: &Request, text: &str) -> Reply {
    let unreadable = |cause: String| {
        RefusalKind::Unavailable.because(format!("the reply cannot be read: {cause}"))
    };
    let object = reader.read_if(text, |_| true);
    if matches!(request.verb, Verb::Delete(_)) || object.as_ref().is_ok_and(Object::is_deleting) {
        let value: Value =
            serde_json::from_str(text).map_err(|error| unreadable(error.to_string()))?;
        if is_gone(request, &value) {
            return Ok(None);
        }
    }
    object
        .map(Some)
        .map_err(|error| unreadable(error.to_string()))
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
