//! The one seam between the interface's types and the engine's.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use trimtab_conventions::marks::MUTATIONS;
use trimtab_conventions::planner::ChildState;
use trimtab_engine::{
    Access, Action, Binding, Check, Event, FailureCause, Fault, Input, Level, Manifest,
    Observation, Operation, Permission, Plan, Query, Random, Scope, Source, Standing,
};
use trimtab_model::{Guard, Key, Kind, Object, Propagation, Selector, Verb, names};

use crate::wit::{probes, types as wit};
use crate::{Info, options};

fn json(text: &str, what: &str) -> Result<Value, String> {
    serde_json::from_str(text).map_err(|error| format!("{what} is not JSON: {error}"))
}

fn optional(text: &str) -> Option<String> {
    (!text.is_empty()).then(|| text.to_owned())
}

fn kind(kind: wit::KindRef) -> Kind {
    Kind::new(&kind.api_version, &kind.kind).in_cluster(kind.cluster.as_deref().unwrap_or_default())
}

pub(crate) fn key(target: wit::ObjectRef) -> Key {
    kind(target.kind).key(
        target.namespace.as_deref().unwrap_or_default(),
        &target.name,
    )
}

fn object_ref(key: &Key) -> wit::ObjectRef {
    let kind = wit::KindRef {
        cluster: optional(&key.kind.cluster),
        api_version: key.kind.api_version.to_string(),
        kind: key.kind.name.to_string(),
    };
    wit::ObjectRef {
        kind,
        namespace: optional(&key.namespace),
        name: key.name.to_string(),
    }
}

fn selector(text: Option<String>) -> Result<Selector, String> {
    text.unwrap_or_default()
        .parse::<Selector>()
        .map_err(|error| error.to_string())
}

pub(crate) fn query(query: wit::Query) -> Result<Query, String> {
    let within = Query::within(kind(query.kind), &query.namespace.unwrap_or_default());
    Ok(Query {
        selector: selector(query.selector)?,
        owner: query.owner_uid.map(Arc::from),
        ..within
    })
}

pub(crate) fn level(level: wit::Level) -> Level {
    match level {
        wit::Level::Debug => Level::Debug,
        wit::Level::Info => Level::Info,
        wit::Level::Warn => Level::Warn,
        wit::Level::Error => Level::Error,
    }
}

pub(crate) fn info(info: wit::ModuleInfo) -> Result<Info, String> {
    let config_schema = json(&info.config_schema, "its config schema")?;
    Ok(Info {
        name: info.name,
        version: info.version,
        description: info.description,
        config_schema,
    })
}

/// `module` is the name that the module writes under.
pub(crate) fn manifest(manifest: wit::Manifest, module: &str) -> Result<Manifest, String> {
    let [
        fields,
        children,
        mutates,
        defines,
        reports_violations,
        crds,
        history,
        optional,
        expected_fields,
        reports_ready,
    ] = options::known(
        manifest.options.as_deref(),
        [
            "fields",
            "children",
            "mutates",
            "defines",
            "reportsViolations",
            "crds",
            "history",
            "optional",
            "expectedFields",
            "reportsReady",
        ],
    )?;
    let mutates = options::flag("mutates", mutates)?;
    if manifest.reconciles.is_empty() {
        return Err("its manifest reconciles nothing".into());
    }
    if let Some(name) = &manifest.finalizer {
        check_finalizer(name)?;
    }
    Ok(Manifest {
        reconciles: manifest
            .reconciles
            .into_iter()
            .map(access)
            .collect::<Result<_, _>>()?,
        access: manifest
            .access
            .into_iter()
            .map(access)
            .collect::<Result<_, _>>()?,
        resync: manifest
            .resync_seconds
            .filter(|seconds| *seconds > 0)
            .map(|seconds| Duration::from_secs(seconds.into())),
        finalizer: manifest.finalizer,
        children: options::children(children, module)?,
        mutates,
        mutation_record: mutates.then(|| MUTATIONS.name(module)),
        defines: options::kinds("defines", defines)?,
        optional: options::kinds("optional", optional)?,
        unserved: BTreeSet::new(),
        expected_fields: options::expected_fields(expected_fields)?,
        reports_ready: options::flag("reportsReady", reports_ready)?,
        crds: options::crds(crds)?,
        history: options::history(history)?,
        fields: options::fields(fields)?,
        reports_violations: options::flag("reportsViolations", reports_violations)?,
        ignores_status_of: BTreeSet::new(),
        leaving: None,
    })
}

/// One with no domain is allowed, since an operator that the module replaces may have left it on objects.
fn check_finalizer(name: &str) -> Result<(), String> {
    if ["kubernetes", "orphan", "foregroundDeletion"].contains(&name) {
        return Err(format!("the finalizer `{name}` is Kubernetes' own"));
    }
    if !names::is_qualified(name) {
        return Err(format!(
            "the finalizer `{name}` must have the form `example.com/name`"
        ));
    }
    Ok(())
}

fn access(wit::Access { scope, verbs }: wit::Access) -> Result<Access, String> {
    // These end up in URLs.
    let kind = kind(scope.kind);
    if !names::is_api_version(&kind.api_version) || !names::is_dns_label(&kind.name.to_lowercase())
    {
        return Err(format!("{kind} is not a valid kind and apiVersion"));
    }
    let set = |items: Vec<String>, valid: fn(&str) -> bool| match items
        .iter()
        .find(|item| !valid(item))
    {
        Some(item) => Err(format!(
            "`{item}` is not a valid name or namespace for {kind}"
        )),
        None => {
            Ok((!items.is_empty())
                .then(|| items.into_iter().map(Arc::from).collect::<BTreeSet<_>>()))
        }
    };
    let (namespaces, names) = (
        set(scope.namespaces, names::is_dns_label)?,
        set(scope.names, names::is_path_segment)?,
    );
    let writes = [
        (wit::Verbs::CREATE, Permission::Create),
        (wit::Verbs::APPLY, Permission::Apply),
        (wit::Verbs::PATCH, Permission::Patch),
        (wit::Verbs::DELETE, Permission::Delete),
        (wit::Verbs::STATUS, Permission::Status),
    ];
    Ok(Access {
        scope: Scope {
            kind,
            namespaces,
            names,
            selector: selector(scope.selector)?,
        },
        writes: writes
            .into_iter()
            .filter(|(flag, _)| verbs.contains(*flag))
            .map(|(_, write)| write)
            .collect(),
    })
}

pub(crate) fn request(input: &Input, options: String) -> wit::Request {
    let failure = |failure: &trimtab_engine::Failure| wit::Failure {
        action: failure.action as u32,
        target: object_ref(&failure.target),
        cause: match failure.cause {
            FailureCause::Stale => wit::FailureCause::Stale,
            FailureCause::Conflict => wit::FailureCause::Conflict,
            FailureCause::Refused => wit::FailureCause::Refused,
            FailureCause::Unavailable => wit::FailureCause::Unavailable,
        },
        message: failure.message.clone(),
        generation: failure.generation,
    };
    let cluster = |(name, namespace): (&String, &Option<String>)| wit::Cluster {
        name: name.clone(),
        namespace: namespace.clone(),
    };
    wit::Request {
        // A module may put its name into what it writes, and a hand-over must change none of that.
        module: input.module.writes_as.to_string(),
        object: input.module.manifest.show(&input.object),
        cluster: optional(&input.object.key().kind.cluster),
        standing: match input.standing {
            Standing::Active => wit::Standing::Active,
            Standing::Deleting => wit::Standing::Deleting,
            Standing::Unselected => wit::Standing::Unselected,
        },
        config: input.module.config.to_string(),
        now_ms: input.now.as_millisecond(),
        failures: input.failures.iter().map(failure).collect(),
        clusters: input.module.clusters.iter().map(cluster).collect(),
        options: Some(options),
    }
}

pub(crate) fn plan(mut plan: wit::Plan) -> Result<Plan, Fault> {
    // The interface's plan has no `options`, so a last assert carries the violations, and is never sent.
    let mut violations = Vec::new();
    if let Some(last) = plan.actions.last()
        && matches!(last.operation, wit::Operation::Assert)
        && let Some((given, error)) =
            options::violations(last.options.as_deref()).map_err(refused)?
    {
        if let Some(error) = error {
            return Err(Fault {
                violations: given,
                ..error
            });
        }
        violations = given;
        plan.actions.pop();
    }

    let actions = plan.actions.into_iter().enumerate();
    let actions = actions
        .map(|(index, given)| action(given).map_err(|cause| format!("action {index}: {cause}")));
    Ok(Plan {
        reason: plan.reason,
        actions: actions.collect::<Result<_, _>>().map_err(refused)?,
        requeue: plan.requeue_ms.map(Duration::from_millis),
        violations,
    })
}

/// An error that the module itself returned.
pub(crate) fn returned(message: String, retry: bool) -> Fault {
    Fault {
        retry,
        trap: false,
        ..Fault::new(message)
    }
}

pub(crate) fn refused(cause: String) -> Fault {
    Fault::new(format!("its plan is refused: {cause}"))
}

pub(crate) fn body_bytes(action: &wit::Action) -> usize {
    use wit::Operation::{Apply, ApplyStatus, Create, Patch, PatchStatus};
    match &action.operation {
        Create(body) | Apply(wit::Apply { body, .. }) | ApplyStatus(wit::Apply { body, .. }) => {
            body.len()
        }
        Patch(wit::Patch::Merge(body) | wit::Patch::Json(body)) => body.len(),
        PatchStatus(wit::Patch::Merge(body) | wit::Patch::Json(body)) => body.len(),
        _ => 0,
    }
}

pub(crate) fn action(action: wit::Action) -> Result<Action, String> {
    let [preflight, child, prune, mutation, leave_alone] = options::known(
        action.options.as_deref(),
        ["preflight", "child", "prune", "mutation", "leaveAlone"],
    )?;
    let wit::Precondition {
        uid,
        resource_version,
        absent,
    } = action.precondition;
    // The server takes an empty precondition for none.
    if uid.iter().chain(&resource_version).any(String::is_empty) {
        return Err("a precondition may not be empty".into());
    }
    let (mut bindings, mut random) = (Vec::new(), Vec::new());
    for wit::Binding { source, pointer } in action.bindings {
        match source {
            wit::Source::Generation(action) => bindings.push(Binding {
                action: action as usize,
                source: Source::Generation,
                pointer,
            }),
            wit::Source::Uid(action) => bindings.push(Binding {
                action: action as usize,
                source: Source::Uid,
                pointer,
            }),
            wit::Source::Random(wit::Random { length, alphabet }) => random.push(Random {
                pointer,
                length,
                alphabet,
            }),
        }
    }
    Ok(Action {
        target: key(action.target),
        operation: operation(action.operation)?,
        guard: Guard {
            uid,
            resource_version,
            absent,
        },
        bindings,
        random,
        independent: action.independent,
        preflight: options::flag("preflight", preflight)?,
        role: options::role(child, prune, mutation)?,
        blocked: None,
        leave_alone: options::leave_alone(leave_alone)?,
        inheritance: None,
        notice: None,
        replacement: None,
        is_temporary: false,
    })
}

/// The answer of `changes` to the option `childState`: a word, and what goes with it.
pub(crate) fn child_state(state: ChildState<Object>) -> Vec<String> {
    let (word, rest) = match state {
        ChildState::Blocked(why) => ("blocked", vec![why]),
        ChildState::Outdated(_, pointers) => ("outdated", pointers),
        ChildState::Applied(_) => ("applied", Vec::new()),
        ChildState::Finished(job) => ("finished", vec![job.json()]),
        _ => ("missing", Vec::new()),
    };
    [vec![word.to_owned()], rest].concat()
}

fn operation(operation: wit::Operation) -> Result<Operation, String> {
    let status = matches!(
        operation,
        wit::Operation::ApplyStatus(_) | wit::Operation::PatchStatus(_)
    );
    let verb = match operation {
        wit::Operation::Create(body) => Verb::Create(json(&body, "the body")?),
        wit::Operation::Apply(apply) | wit::Operation::ApplyStatus(apply) => Verb::Apply {
            body: json(&apply.body, "the body")?,
            force: apply.force,
        },
        wit::Operation::Patch(patch) | wit::Operation::PatchStatus(patch) => match patch {
            wit::Patch::Merge(body) => Verb::MergePatch(json(&body, "the patch")?),
            wit::Patch::Json(body) => Verb::JsonPatch(json(&body, "the patch")?),
        },
        wit::Operation::Delete(wit::Propagation::Background) => {
            Verb::Delete(Propagation::Background)
        }
        wit::Operation::Delete(wit::Propagation::Foreground) => {
            Verb::Delete(Propagation::Foreground)
        }
        wit::Operation::Delete(wit::Propagation::Orphan) => Verb::Delete(Propagation::Orphan),
        wit::Operation::Event(wit::Event {
            warning,
            reason,
            message,
        }) => {
            return Ok(Operation::Event(Event {
                warning,
                reason,
                message,
            }));
        }
        wit::Operation::Assert => return Ok(Operation::Assert),
    };
    Ok(Operation::Write { verb, status })
}

/// The inner error is a bad target, which may come from an object and is the module's to report.
pub(crate) fn check(check: probes::Check) -> Result<Result<Check, String>, String> {
    options::known(check.options.as_deref(), [])?;
    let (address, ca) = match check.target {
        probes::Target::Http(probes::HttpTarget { url, ca }) => (url, ca.map(Arc::from)),
        probes::Target::Tcp(probes::TcpTarget { host, port }) if host.contains(':') => (
            format!("tcp://[{}]:{port}", host.trim_matches(['[', ']'])),
            None,
        ),
        probes::Target::Tcp(probes::TcpTarget { host, port }) => {
            (format!("tcp://{host}:{port}"), None)
        }
    };
    let [interval, timeout] =
        [check.interval_ms, check.timeout_ms].map(|ms| Duration::from_millis(ms.into()));
    Ok(address.parse().map(|address| Check {
        address,
        ca,
        interval,
        timeout,
    }))
}

pub(crate) fn observation(observation: Observation) -> probes::Observation {
    match observation {
        Observation::Pending => probes::Observation::Pending,
        Observation::Unavailable => probes::Observation::Unavailable,
        Observation::Connected => probes::Observation::Connected,
        Observation::Replied {
            status,
            body,
            truncated,
        } => probes::Observation::Replied(probes::HttpReply {
            status,
            body: body.to_vec(),
            truncated,
        }),
        Observation::Failed(cause) => probes::Observation::Failed(cause),
    }
}
