//! Takes the SDK's manifest and plans to the engine, through what a module exports.
//!
//! The sandbox does the second half of this for a real module. It is repeated here, for only what the
//! table uses, so that the test needs no WebAssembly.

use std::cell::RefCell;
use std::time::Duration;

use serde_json::Value;
use trimtab_engine::{
    Access, Action, Binding, Children, Event, Manifest, Operation, Permission, Plan, Random, Role,
    Scope, Source,
};
use trimtab_model::{Guard, Key, Kind, Propagation, Verb};
use trimtab_sdk as sdk;
use trimtab_sdk::export::{self, wit};

use crate::module::NAME;

pub fn key(target: &sdk::Ref) -> Key {
    let kind = Kind::new(&target.kind.api_version, &target.kind.kind);
    kind.key(
        target.namespace.as_deref().unwrap_or_default(),
        &target.name,
    )
}

fn json(text: &str) -> Value {
    text.parse().unwrap()
}

fn options(text: Option<String>) -> Value {
    json(text.as_deref().unwrap_or("{}"))
}

fn kind_in_options(value: &Value) -> Kind {
    Kind::new(
        value["apiVersion"].as_str().unwrap(),
        value["kind"].as_str().unwrap(),
    )
}

fn key_in_options(value: &Value) -> Key {
    let namespace = value["namespace"].as_str().unwrap_or_default();
    kind_in_options(value).key(namespace, value["name"].as_str().unwrap())
}

pub fn manifest(describe: fn(&sdk::NoConfig) -> sdk::Result<sdk::Manifest>) -> Manifest {
    let manifest = export::describe("{}", describe).unwrap();
    let children = &options(manifest.options)["children"];
    let kinds = children["kinds"].as_array().unwrap();
    Manifest {
        reconciles: manifest.reconciles.into_iter().map(access).collect(),
        access: manifest.access.into_iter().map(access).collect(),
        resync: manifest
            .resync_seconds
            .map(|seconds| Duration::from_secs(seconds.into())),
        finalizer: manifest.finalizer,
        children: Some(Children {
            other_namespaces: children["otherNamespaces"] == true,
            prune_unselected: children["pruneUnselected"] == true,
            ..Children::new(NAME, kinds.iter().map(kind_in_options).collect())
        }),
        ..Manifest::default()
    }
}

fn access(given: wit::Access) -> Access {
    let kind = given.scope.kind;
    let mut access = Access {
        scope: Scope::all(Kind::new(&kind.api_version, &kind.kind)),
        writes: [].into(),
    };
    access.scope.selector = given.scope.selector.unwrap_or_default().parse().unwrap();
    for (verb, permission) in [
        (wit::Verbs::CREATE, Permission::Create),
        (wit::Verbs::APPLY, Permission::Apply),
        (wit::Verbs::PATCH, Permission::Patch),
        (wit::Verbs::DELETE, Permission::Delete),
        (wit::Verbs::STATUS, Permission::Status),
    ] {
        if given.verbs.contains(verb) {
            access.writes.insert(permission);
        }
    }
    access
}

pub fn plan(plan: sdk::Plan) -> Plan {
    thread_local! {
        static PLAN: RefCell<sdk::Plan> = RefCell::default();
    }
    PLAN.set(plan);
    let request = wit::Request {
        module: NAME.into(),
        object: "{}".into(),
        cluster: None,
        standing: wit::Standing::Active,
        config: "{}".into(),
        now_ms: 0,
        failures: Vec::new(),
        clusters: Vec::new(),
        options: Some(r#"{"writesAs": "m", "builtin": false, "statusSubresource": true}"#.into()),
    };
    let exported = export::reconcile::<sdk::NoConfig>(request, |_, _| Ok(PLAN.take())).unwrap();
    Plan {
        actions: exported.actions.into_iter().map(action).collect(),
        ..Plan::default()
    }
}

fn action(given: wit::Action) -> Action {
    let wit::ObjectRef {
        kind,
        namespace,
        name,
    } = given.target;
    let target =
        Kind::new(&kind.api_version, &kind.kind).key(&namespace.unwrap_or_default(), &name);
    let mut action = Action::new(target, operation(given.operation));
    action.independent = given.independent;
    action.guard = Guard {
        uid: given.precondition.uid,
        resource_version: given.precondition.resource_version,
        absent: given.precondition.absent,
    };

    for wit::Binding { source, pointer } in given.bindings {
        let (source, index) = match source {
            wit::Source::Generation(index) => (Source::Generation, index),
            wit::Source::Uid(index) => (Source::Uid, index),
            wit::Source::Random(wit::Random { length, alphabet }) => {
                action.random.push(Random {
                    pointer,
                    length,
                    alphabet,
                });
                continue;
            }
        };
        action.bindings.push(Binding {
            action: index as usize,
            source,
            pointer,
        });
    }

    let options = options(given.options);
    action.preflight = options["preflight"] == true;
    for pointer in options["leaveAlone"].as_array().into_iter().flatten() {
        action
            .leave_alone
            .push(pointer.as_str().unwrap().parse().unwrap());
    }
    if let Some(create_only) = options["child"]["createOnly"].as_bool() {
        let retain = options["child"]["retain"] == true;
        action.role = Role::Child {
            create_only,
            retain,
        };
    }
    if let Some(keep) = options["prune"]["keep"].as_array() {
        action.role = Role::Prune {
            keep: keep.iter().map(key_in_options).collect(),
        };
    }
    action
}

fn operation(operation: wit::Operation) -> Operation {
    let status = matches!(
        operation,
        wit::Operation::ApplyStatus(_) | wit::Operation::PatchStatus(_)
    );
    let verb = match operation {
        wit::Operation::Create(body) => Verb::Create(json(&body)),
        wit::Operation::Apply(apply) | wit::Operation::ApplyStatus(apply) => Verb::Apply {
            body: json(&apply.body),
            force: apply.force,
        },
        wit::Operation::Patch(patch) | wit::Operation::PatchStatus(patch) => match patch {
            wit::Patch::Merge(body) => Verb::MergePatch(json(&body)),
            wit::Patch::Json(body) => Verb::JsonPatch(json(&body)),
        },
        wit::Operation::Delete(propagation) => Verb::Delete(match propagation {
            wit::Propagation::Background => Propagation::Background,
            wit::Propagation::Foreground => Propagation::Foreground,
            wit::Propagation::Orphan => Propagation::Orphan,
        }),
        wit::Operation::Event(wit::Event {
            warning,
            reason,
            message,
        }) => {
            return Operation::Event(Event {
                warning,
                reason,
                message,
            });
        }
        wit::Operation::Assert => return Operation::Assert,
    };
    Operation::Write { verb, status }
}
