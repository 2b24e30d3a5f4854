//! Moves the typed WIT's generated types into the wire model, and answers that interface's calls.
//!
//! Text is moved or borrowed, and each piece of JSON is parsed once.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use trimtab_engine::{
    self as engine, Check, Event, FailureCause, Fault, Input, Level, Observation, Operation, Plan,
    Standing,
};
use trimtab_interface::{
    self as wire, ActionOptions, Findings, Info, Invalid, KindRef, ObjectRef, Options, Question,
};
use trimtab_model::{Propagation, Verb};
use wasmtime::component::{ComponentType, Lower};

use crate::state::State;
use crate::wit::{host, probes, types as wit};

/// The WIT's `request`. The generated one owns its text, and would copy the config for each decision.
#[derive(ComponentType, Lower)]
#[component(record)]
pub(crate) struct Request<'a> {
    module: &'a str,
    object: String,
    cluster: Option<&'a str>,
    standing: wit::Standing,
    config: &'a str,
    #[component(name = "now-ms")]
    now_ms: i64,
    failures: Vec<wit::Failure>,
    clusters: Vec<wit::Cluster>,
    options: Option<String>,
}

impl<'a> Request<'a> {
    pub fn new(input: &'a Input, options: String) -> Self {
        let cluster = |(name, namespace): (&String, &Option<String>)| wit::Cluster {
            name: name.clone(),
            namespace: namespace.clone(),
        };
        Self {
            // A module may put its name into what it writes, and a hand-over must change none of that.
            module: input.module.writes_as(),
            object: input.module.manifest.show(&input.object),
            cluster: Some(&*input.object.key().kind.cluster).filter(|name| !name.is_empty()),
            standing: match input.standing {
                Standing::Active => wit::Standing::Active,
                Standing::Deleting => wit::Standing::Deleting,
                Standing::Unselected => wit::Standing::Unselected,
            },
            config: &input.module.config,
            now_ms: input.now.as_millisecond(),
            failures: input.failures.iter().map(failure).collect(),
            clusters: input.module.clusters.iter().map(cluster).collect(),
            options: Some(options),
        }
    }
}

fn failure(failure: &engine::Failure) -> wit::Failure {
    let target = ObjectRef::of(&failure.target);
    wit::Failure {
        action: failure.action as u32,
        target: wit::ObjectRef {
            kind: wit::KindRef {
                cluster: target.kind.cluster,
                api_version: target.kind.api_version,
                kind: target.kind.kind,
            },
            namespace: target.namespace,
            name: target.name,
        },
        cause: match failure.cause {
            FailureCause::Stale => wit::FailureCause::Stale,
            FailureCause::Conflict => wit::FailureCause::Conflict,
            FailureCause::Refused => wit::FailureCause::Refused,
            FailureCause::Unavailable => wit::FailureCause::Unavailable,
        },
        message: failure.message.clone(),
        generation: failure.generation,
    }
}

fn json(text: &str, what: &'static str) -> Result<Value, Invalid> {
    serde_json::from_str(text).map_err(|error| Invalid::NotJson(what, error))
}

fn kind_ref(given: wit::KindRef) -> KindRef {
    KindRef {
        api_version: given.api_version,
        kind: given.kind,
        cluster: given.cluster,
    }
}

fn object_ref(given: wit::ObjectRef) -> ObjectRef {
    ObjectRef {
        kind: kind_ref(given.kind),
        namespace: given.namespace,
        name: given.name,
    }
}

pub(crate) fn info(given: wit::ModuleInfo) -> Result<Info, Invalid> {
    Ok(Info {
        config_schema: json(&given.config_schema, "its config schema")?,
        name: given.name,
        version: given.version,
        description: given.description,
    })
}

pub(crate) fn manifest(given: wit::Manifest) -> Result<wire::Manifest, Invalid> {
    let mut manifest = wire::Manifest::of_options(Options::read(given.options.as_deref())?)?;
    manifest.reconciles = given.reconciles.into_iter().map(access).collect();
    manifest.uses = given.access.into_iter().map(access).collect();
    manifest.resync_seconds = given.resync_seconds;
    manifest.finalizer = given.finalizer;
    Ok(manifest)
}

fn access(wit::Access { scope, verbs }: wit::Access) -> wire::Access {
    let writes = [
        (wit::Verbs::CREATE, wire::Verb::Create),
        (wit::Verbs::APPLY, wire::Verb::Apply),
        (wit::Verbs::PATCH, wire::Verb::Patch),
        (wit::Verbs::DELETE, wire::Verb::Delete),
        (wit::Verbs::STATUS, wire::Verb::Status),
    ];
    let asked = writes.into_iter().filter(|(flag, _)| verbs.contains(*flag));
    wire::Access {
        kind: kind_ref(scope.kind),
        namespaces: scope.namespaces,
        names: scope.names,
        selector: scope.selector,
        verbs: asked.map(|(_, verb)| verb).collect(),
        fields: None,
        pod_templates: false,
    }
}

pub(crate) fn plan(answer: Result<wit::Plan, wit::Error>) -> Result<Plan, Fault> {
    let mut given = answer.map_err(|error| wire::returned(error.message, error.retry))?;
    let mut plan = Plan {
        reason: given.reason,
        requeue: given.requeue_ms.map(Duration::from_millis),
        ..Plan::default()
    };
    if let Some(last) = given.actions.last()
        && matches!(last.operation, wit::Operation::Assert)
        && let Some(findings) = Findings::read(last.options.as_deref())?
    {
        plan.violations = findings.into_result()?;
        given.actions.pop();
    }

    plan.actions.reserve_exact(given.actions.len());
    for (index, given) in given.actions.into_iter().enumerate() {
        let action = planned(given).map_err(|cause| cause.in_action(index))?;
        plan.actions.push(action);
    }
    Ok(plan)
}

fn planned(given: wit::Action) -> Result<engine::Action, Invalid> {
    let options = ActionOptions::read(Options::read(given.options.as_deref())?)?;
    action(given, options)
}

fn action(given: wit::Action, options: ActionOptions) -> Result<engine::Action, Invalid> {
    let action = wire::Action {
        target: object_ref(given.target).key(),
        operation: operation(given.operation)?,
        precondition: wire::Precondition {
            uid: given.precondition.uid,
            resource_version: given.precondition.resource_version,
            absent: given.precondition.absent,
        },
        bindings: given.bindings.into_iter().map(binding).collect(),
        independent: given.independent,
        options,
    };
    action.check()
}

fn binding(wit::Binding { source, pointer }: wit::Binding) -> wire::Binding {
    match source {
        wit::Source::Generation(index) => wire::Binding::Generation {
            of: index as usize,
            pointer,
        },
        wit::Source::Uid(index) => wire::Binding::Uid {
            of: index as usize,
            pointer,
        },
        wit::Source::Random(wit::Random { length, alphabet }) => wire::Binding::Random {
            pointer,
            length,
            alphabet,
        },
    }
}

fn operation(given: wit::Operation) -> Result<Operation, Invalid> {
    let status = matches!(
        given,
        wit::Operation::ApplyStatus(_) | wit::Operation::PatchStatus(_)
    );
    let verb = match given {
        wit::Operation::Create(body) => Verb::Create(json(&body, "the body")?),
        wit::Operation::Apply(apply) | wit::Operation::ApplyStatus(apply) => Verb::Apply {
            body: json(&apply.body, "the body")?,
            force: apply.force,
        },
        wit::Operation::Patch(patch) | wit::Operation::PatchStatus(patch) => match patch {
            wit::Patch::Merge(body) => Verb::MergePatch(json(&body, "the patch")?),
            wit::Patch::Json(body) => Verb::JsonPatch(json(&body, "the patch")?),
        },
        wit::Operation::Delete(propagation) => Verb::Delete(match propagation {
            wit::Propagation::Background => Propagation::Background,
            wit::Propagation::Foreground => Propagation::Foreground,
            wit::Propagation::Orphan => Propagation::Orphan,
        }),
        wit::Operation::Event(event) => {
            return Ok(Operation::Event(Event {
                warning: event.warning,
                reason: event.reason,
                message: event.message,
            }));
        }
        wit::Operation::Assert => return Ok(Operation::Assert),
    };
    Ok(Operation::Write { verb, status })
}

fn body_bytes(operation: &wit::Operation) -> usize {
    use wit::Operation::{Apply, ApplyStatus, Create, Patch, PatchStatus};
    match operation {
        Create(body) | Apply(wit::Apply { body, .. }) | ApplyStatus(wit::Apply { body, .. }) => {
            body.len()
        }
        Patch(wit::Patch::Merge(body) | wit::Patch::Json(body)) => body.len(),
        PatchStatus(wit::Patch::Merge(body) | wit::Patch::Json(body)) => body.len(),
        _ => 0,
    }
}

impl wit::Host for State {}

impl host::Host for State {
    fn get(&mut self, target: wit::ObjectRef) -> wasmtime::Result<Option<String>> {
        self.read(&object_ref(target).key())
    }

    fn list(&mut self, query: wit::Query) -> wasmtime::Result<Vec<String>> {
        self.read_all(wire::Query {
            kind: kind_ref(query.kind),
            namespace: query.namespace,
            selector: query.selector,
            owner_uid: query.owner_uid,
        })
    }

    fn changes(&mut self, given: wit::Action) -> wasmtime::Result<Vec<String>> {
        self.charge_for_merging(body_bytes(&given.operation))?;
        let refused = |cause: Invalid| cause.in_call("changes");
        let options = Options::read(given.options.as_deref()).map_err(refused)?;
        let view = self.view()?;
        let answer = match Question::read(options).map_err(refused)? {
            Question::Writers(path) => view.writers(&path)?,
            Question::Changes(options) => view.changes(action(given, options).map_err(refused)?)?,
            Question::ChildState(options) => {
                let write = action(given, options).map_err(refused)?;
                wire::child_state(view.child_state(write)?)
            }
        };
        Ok(answer)
    }

    fn log(&mut self, level: wit::Level, message: String) -> wasmtime::Result<()> {
        let level = match level {
            wit::Level::Debug => Level::Debug,
            wit::Level::Info => Level::Info,
            wit::Level::Warn => Level::Warn,
            wit::Level::Error => Level::Error,
        };
        self.keep_line(level, &message)
    }
}

impl probes::Host for State {
    fn probe(&mut self, given: probes::Check) -> wasmtime::Result<probes::Observation> {
        self.charge(Observation::MAX_BODY_BYTES)?;
        Options::read(given.options.as_deref())
            .and_then(Options::refuse_the_rest)
            .map_err(|cause| cause.in_call("probe"))?;

        // A bad address may come from an object, so the module is told of it and does not fail.
        let (address, ca) = address(given.target);
        let check = address.parse().map(|address| Check {
            address,
            ca: ca.map(Arc::from),
            interval: Duration::from_millis(given.interval_ms.into()),
            timeout: Duration::from_millis(given.timeout_ms.into()),
        });
        Ok(observation(self.view()?.probe(check)?))
    }
}

/// The URL of a probe's target, and the certificate authority to trust there.
fn address(target: probes::Target) -> (String, Option<String>) {
    match target {
        probes::Target::Http(probes::HttpTarget { url, ca }) => (url, ca),
        probes::Target::Tcp(probes::TcpTarget { host, port }) if host.contains(':') => {
            let ipv6 = host.trim_matches(['[', ']']);
            (format!("tcp://[{ipv6}]:{port}"), None)
        }
        probes::Target::Tcp(probes::TcpTarget { host, port }) => {
            (format!("tcp://{host}:{port}"), None)
        }
    }
}

fn observation(observation: Observation) -> probes::Observation {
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
