//! The one seam between the SDK's types and the interface's.

use jiff::Timestamp;

use super::{Host, options, wit};
use crate::object::to_text;
use crate::{
    Access, Action, Context, Failure, FailureCause, Kind, Manifest, Object, Operation, Plan,
    Precondition, Propagation, Ref, Result, Standing,
};

pub(super) fn kind_ref(
    Kind {
        api_version,
        kind,
        cluster,
    }: Kind,
) -> wit::KindRef {
    wit::KindRef {
        cluster,
        api_version,
        kind,
    }
}

pub(super) fn object_ref(
    Ref {
        kind,
        namespace,
        name,
    }: Ref,
) -> wit::ObjectRef {
    wit::ObjectRef {
        kind: kind_ref(kind),
        namespace,
        name,
    }
}

pub(super) fn manifest(manifest: Manifest) -> wit::Manifest {
    let options = options::of_manifest(&manifest);
    let access = |Access {
                      kind,
                      namespaces,
                      names,
                      selector,
                      verbs,
                      pod_templates: _,
                  }| wit::Access {
        scope: wit::Scope {
            kind: kind_ref(kind),
            namespaces,
            names,
            selector,
        },
        verbs,
    };
    wit::Manifest {
        reconciles: manifest.reconciles.into_iter().map(access).collect(),
        access: manifest.access.into_iter().map(access).collect(),
        resync_seconds: manifest
            .resync
            .map(|period| period.as_secs().clamp(1, u32::MAX.into()) as u32),
        finalizer: manifest.finalizer,
        options,
    }
}

pub(super) fn context(request: wit::Request) -> Result<Context> {
    Ok(Context {
        options: options::of_request(request.options.as_deref().unwrap_or("{}"))?,
        children: Default::default(),
        module: request.module,
        object: Object::new(
            serde_json::from_str(&request.object)?,
            request.cluster.as_deref(),
        ),
        standing: match request.standing {
            wit::Standing::Active => Standing::Active,
            wit::Standing::Deleting => Standing::Deleting,
            wit::Standing::Unselected => Standing::Unselected,
        },
        now: Timestamp::from_millisecond(request.now_ms).unwrap_or_default(),
        failures: request.failures.into_iter().map(failure).collect(),
        clusters: request
            .clusters
            .into_iter()
            .map(|cluster| (cluster.name, cluster.namespace))
            .collect(),
        host: Host::default(),
    })
}

fn failure(failure: wit::Failure) -> Failure {
    let wit::ObjectRef {
        kind:
            wit::KindRef {
                cluster,
                api_version,
                kind,
            },
        namespace,
        name,
    } = failure.target;
    Failure {
        target: Ref {
            kind: Kind {
                api_version,
                kind,
                cluster,
            },
            namespace,
            name,
        },
        cause: match failure.cause {
            wit::FailureCause::Stale => FailureCause::Stale,
            wit::FailureCause::Conflict => FailureCause::Conflict,
            wit::FailureCause::Refused => FailureCause::Refused,
            wit::FailureCause::Unavailable => FailureCause::Unavailable,
        },
        message: failure.message,
        generation: failure.generation.unwrap_or(0),
    }
}

pub(super) fn plan(plan: &Plan, object: &Object) -> wit::Plan {
    let mut actions: Vec<_> = plan.actions.iter().map(action).collect();
    if !plan.violations.is_empty() {
        actions.push(carrier(&plan.violations, None, object));
    }
    let requeue_ms = plan
        .requeue
        .map(|delay| delay.as_millis().try_into().unwrap_or(u64::MAX));
    wit::Plan {
        reason: plan.reason.clone(),
        actions,
        requeue_ms,
    }
}

/// The interface's error has no room for violations, so a plan carries both.
pub(super) fn failed_plan(error: &crate::Error, object: &Object) -> wit::Plan {
    wit::Plan {
        reason: String::new(),
        actions: vec![carrier(&error.violations, Some(error), object)],
        requeue_ms: None,
    }
}

fn carrier(
    violations: &[crate::Violation],
    error: Option<&crate::Error>,
    object: &Object,
) -> wit::Action {
    action_with(
        &Action::assert(object),
        options::of_violations(violations, error),
    )
}

pub(super) fn action(action: &Action) -> wit::Action {
    action_with(action, options::OfAction::new(action).text())
}

pub(super) fn action_with(action: &Action, options: Option<String>) -> wit::Action {
    let apply = if action.status {
        wit::Operation::ApplyStatus
    } else {
        wit::Operation::Apply
    };
    let patch = if action.status {
        wit::Operation::PatchStatus
    } else {
        wit::Operation::Patch
    };
    let operation = match &action.operation {
        Operation::Create(body) => wit::Operation::Create(to_text(body)),
        Operation::Apply { body, force } => apply(wit::Apply {
            body: to_text(body),
            force: *force,
        }),
        Operation::Patch(body) => patch(wit::Patch::Merge(to_text(body))),
        Operation::JsonPatch(body) => patch(wit::Patch::Json(to_text(body))),
        Operation::Delete(Propagation::Background) => {
            wit::Operation::Delete(wit::Propagation::Background)
        }
        Operation::Delete(Propagation::Foreground) => {
            wit::Operation::Delete(wit::Propagation::Foreground)
        }
        Operation::Delete(Propagation::Orphan) => wit::Operation::Delete(wit::Propagation::Orphan),
        Operation::Event {
            warning,
            reason,
            message,
        } => wit::Operation::Event(wit::Event {
            warning: *warning,
            reason: reason.clone(),
            message: message.clone(),
        }),
        Operation::Assert => wit::Operation::Assert,
    };
    let Precondition {
        uid,
        resource_version,
        absent,
    } = action.precondition.clone();
    wit::Action {
        target: object_ref(action.target.clone()),
        operation,
        precondition: wit::Precondition {
            uid,
            resource_version,
            absent,
        },
        bindings: action
            .bindings
            .iter()
            .cloned()
            .map(|(source, pointer)| wit::Binding { source, pointer })
            .collect(),
        independent: action.independent,
        options,
    }
}
