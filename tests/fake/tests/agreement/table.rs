//! The plans, and what each does on the engine.

use trimtab_sdk::Propagation;
use trimtab_sdk::prelude::*;

use crate::case::{Case, PLAN_REFUSED, case};
use crate::module::{FINALIZER, config_map, gadget, gizmo, notice, owner, secret, stranger};

fn plan<const N: usize>(actions: [Action; N]) -> Plan {
    Plan::new("the case says so").with_all(actions)
}

fn a() -> Ref {
    gadget("a")
}

fn b() -> Ref {
    gadget("b")
}

fn spec(n: i64) -> Value {
    json!({"spec": {"n": n}})
}

fn status(n: i64) -> Value {
    json!({"status": {"n": n}})
}

fn done() -> Action {
    Action::event(owner(), "Done", "it is done")
}

/// A write that the server refuses, in a case that is `refusing_config_maps`.
fn invalid() -> Action {
    Action::apply(config_map("bad"), json!({"data": {"a": 1}}))
}

fn held() -> Value {
    json!({"metadata": {"finalizers": [FINALIZER]}})
}

fn mine() -> Value {
    json!({"metadata": {"labels": {"app": "mine"}}})
}

/// The metadata of a dependent of these objects. The first is its controller.
fn owned_by<const N: usize>(owners: [Ref; N]) -> Value {
    let mut references = Vec::new();
    for owner in owners {
        references.push(json!({
            "apiVersion": owner.kind.api_version,
            "kind": owner.kind.kind,
            "name": owner.name,
            "uid": format!("uid-{}", owner.name),
            "controller": references.is_empty(),
        }));
    }
    json!({"metadata": {"ownerReferences": references}})
}

/// A case in which the Gadget `a` exists.
fn with_a(name: &'static str) -> Case {
    case(name).given(a(), spec(1))
}

pub fn agreements() -> Vec<Case> {
    let groups = [
        writes(),
        statuses(),
        idle_writes(),
        guards(),
        failures(),
        bindings(),
        deletions(),
        children(),
        refused_plans(),
    ];
    groups.into_iter().flatten().collect()
}

fn writes() -> Vec<Case> {
    vec![
        case("a create")
            .run(|_| plan([Action::create(a(), spec(1)), done()]))
            .gives(["create Gadget a", "Done: it is done"]),
        case("an apply creates")
            .run(|_| plan([Action::apply(a(), spec(1))]))
            .gives(["apply Gadget a"]),
        case("an apply removes what it named before, and keeps the fields of others")
            .run(|_| plan([Action::apply(a(), json!({"spec": {"n": 1, "m": {"x": 1, "y": 2}}}))]))
            .user_patches(a(), json!({"spec": {"other": true}}))
            .run(|_| plan([Action::apply(a(), spec(1))]))
            .gives(["apply Gadget a"]),
        with_a("a forced apply takes a field")
            .user_patches(a(), spec(2))
            .run(|_| plan([Action::apply(a(), spec(3)).force()]))
            .gives(["apply Gadget a"]),
        with_a("a merge patch adds and removes")
            .run(|_| plan([Action::patch(a(), json!({"spec": {"n": null, "m": {"a/b": 1}}}))]))
            .gives(["patch Gadget a"]),
        case("a merge patch replaces a list, and drops the nulls in it")
            .given(a(), json!({"spec": {"list": [{"x": 1}, {"x": 2}, {"x": 3}]}}))
            .run(|_| plan([Action::patch(a(), json!({"spec": {"list": [{"x": 2, "y": null}]}}))]))
            .gives(["patch Gadget a"]),
        with_a("a JSON patch")
            .run(|_| {
                let operations = json!([
                    {"op": "test", "path": "/spec/n", "value": 1},
                    {"op": "add", "path": "/spec/list", "value": [{"y": null}]},
                ]);
                plan([Action::json_patch(a(), operations)])
            })
            .gives(["patch Gadget a"]),
        with_a("a change of metadata makes no generation")
            .run(|_| plan([Action::annotate(a(), "test.dev/note", "yes")]))
            .gives(["patch Gadget a"]),
        case("the last annotation takes its map with it")
            .given(a(), json!({"metadata": {"annotations": {"note": "yes"}}}))
            .run(|_| plan([Action::patch(a(), json!({"metadata": {"annotations": {"note": null}}}))]))
            .gives(["patch Gadget a"]),
        with_a("a body cannot set the server's metadata")
            .run(|_| {
                let metadata = json!({"uid": "mine", "generation": 9, "deletionTimestamp": "2026-01-01T00:00:00Z"});
                plan([Action::patch(a(), json!({"metadata": metadata, "spec": {"n": 2}}))])
            })
            .gives(["patch Gadget a"]),
        with_a("a copy of another object gets its own identity")
            .run(|_| plan([Action::create(b(), json!({"metadata": {"uid": "uid-a", "generation": 9}}))]))
            .gives(["create Gadget b"]),
        case("a plan sees its own writes")
            .run(|_| plan([Action::create(a(), spec(1)), Action::patch(a(), spec(2)), Action::patch(a(), spec(2))]))
            .gives(["create Gadget a", "patch Gadget a"]),
    ]
}

fn statuses() -> Vec<Case> {
    vec![
        case("a status write changes nothing else")
            .run(|_| {
                plan([
                    Action::patch(owner(), json!({"spec": {"n": 5}, "status": {"n": 1}}))
                        .on_status(),
                ])
            })
            .gives(["patch status of Widget w"]),
        case("another write leaves the status alone")
            .run(|_| {
                plan([
                    Action::patch(owner(), status(1)),
                    Action::create(a(), status(1)),
                ])
            })
            .gives(["create Gadget a"]),
        case("an apply of the status removes what it named before")
            .run(|_| {
                plan([Action::apply(owner(), json!({"status": {"n": 1, "m": 2}})).on_status()])
            })
            .run(|_| plan([Action::apply(owner(), status(1)).on_status()]))
            .gives(["apply status of Widget w"]),
        case("an apply of the status creates nothing")
            .run(|_| plan([Action::apply(a(), status(1)).on_status()]))
            .gives(["Refused Gadget a"]),
        case("a create has no status subresource")
            .run(|_| plan([Action::create(a(), spec(1)).on_status()]))
            .gives(["create Gadget a"]),
        case("a status is not written over a newer spec")
            .decide(|_| plan([Action::patch(owner(), status(1)).on_status()]))
            .user_patches(owner(), spec(2))
            .execute()
            .gives(["Stale Widget w"]),
        case("a status follows the plan's own write")
            .run(|_| {
                plan([
                    Action::patch(owner(), spec(2)),
                    Action::patch(owner(), status(1)).on_status(),
                ])
            })
            .gives(["patch Widget w", "patch status of Widget w"]),
        case("a write before a status is guarded as strictly")
            .decide(|_| {
                plan([
                    Action::annotate(owner(), "note", "yes"),
                    Action::patch(owner(), status(1)).on_status(),
                ])
            })
            .user_patches(owner(), spec(2))
            .execute()
            .gives(["Stale Widget w"]),
    ]
}

fn idle_writes() -> Vec<Case> {
    vec![
        with_a("a write that changes nothing is not sent, nor is its Event")
            .run(|_| {
                plan([
                    Action::patch(a(), spec(1)),
                    Action::apply(a(), spec(1)),
                    Action::delete(b()),
                    done(),
                ])
            })
            .gives([]),
        with_a("an empty list of finalizers is none")
            .run(|read| plan([Action::remove_finalizer(read.get(&a()), FINALIZER), done()]))
            .gives([]),
        with_a("a write that is not sent guards nothing")
            .decide(|read| {
                plan([
                    Action::patch(a(), spec(1)).if_unchanged(read.get(&a())),
                    Action::create(b(), spec(1)),
                ])
            })
            .user_patches(a(), spec(2))
            .execute()
            .gives(["create Gadget b"]),
        with_a("a write is judged by what was read")
            .decide(|_| plan([Action::patch(a(), spec(1))]))
            .user_patches(a(), spec(2))
            .execute()
            .gives([]),
        with_a("a write that someone else has made meanwhile is still sent")
            .decide(|_| plan([Action::patch(a(), spec(2))]))
            .user_patches(a(), spec(2))
            .execute()
            .gives(["patch Gadget a"]),
        case("an Event with no write is sent")
            .run(|_| plan([done()]))
            .gives(["Done: it is done"]),
        case("an Event with no write is not repeated")
            .run(|_| plan([done()]))
            .run(|_| plan([done(), Action::warning(owner(), "Odd", "it is odd")]))
            .gives(["Odd: it is odd"]),
    ]
}

fn guards() -> Vec<Case> {
    vec![
        with_a("a plain write survives another's change")
            .decide(|_| plan([Action::patch(a(), json!({"spec": {"m": 1}}))]))
            .user_patches(a(), spec(2))
            .execute()
            .gives(["patch Gadget a"]),
        with_a("`if_unchanged` does not")
            .decide(|read| {
                plan([
                    Action::patch(a(), spec(3)).if_unchanged(read.get(&a())),
                    done(),
                ])
            })
            .user_patches(a(), spec(2))
            .execute()
            .gives(["Stale Gadget a"]),
        with_a("another's write that changes nothing breaks no guard")
            .decide(|read| plan([Action::patch(a(), spec(3)).if_unchanged(read.get(&a()))]))
            .user_patches(a(), spec(1))
            .execute()
            .gives(["patch Gadget a"]),
        with_a("a guard moves with the plan's own write")
            .run(|read| {
                let guarded = |n| Action::patch(a(), spec(n)).if_unchanged(read.get(&a()));
                plan([guarded(2), guarded(3)])
            })
            .gives(["patch Gadget a", "patch Gadget a"]),
        with_a("a resourceVersion that was not read is held to")
            .run(|_| {
                let mut patch = Action::patch(a(), spec(2));
                patch.precondition.resource_version = Some("999".into());
                plan([patch])
            })
            .gives(["Stale Gadget a"]),
        with_a("a uid that was not read is held to")
            .run(|_| {
                let mut delete = Action::delete(a());
                delete.precondition.uid = Some("another".into());
                plan([delete])
            })
            .gives(["Stale Gadget a"]),
        with_a("an apply does not resurrect")
            .decide(|_| plan([Action::apply(a(), spec(2)).force()]))
            .user_deletes(a())
            .execute()
            .gives(["Stale Gadget a"]),
        with_a("a delete does not land on a namesake")
            .decide(|_| plan([Action::delete(a())]))
            .user_deletes(a())
            .user_creates(a(), spec(7))
            .execute()
            .gives(["Stale Gadget a"]),
        case("an apply does not land on what was read as missing")
            .decide(|_| plan([Action::apply(a(), spec(2)).force()]))
            .user_creates(a(), spec(7))
            .execute()
            .gives(["Stale Gadget a"]),
        with_a("`if_absent`")
            .run(|_| plan([Action::apply(a(), json!({"spec": {"m": 1}})).if_absent()]))
            .gives(["Stale Gadget a"]),
        with_a("asserts that hold")
            .run(|read| {
                plan([
                    Action::assert(a()).if_unchanged(read.get(&a())),
                    Action::assert(b()),
                    done(),
                ])
            })
            .gives(["Done: it is done"]),
        with_a("an assert of an object that has gone")
            .decide(|_| plan([Action::assert(a()), Action::create(b(), spec(1))]))
            .user_deletes(a())
            .execute()
            .gives(["Stale Gadget a"]),
        case("an assert of an object that has appeared")
            .decide(|_| plan([Action::assert(a())]))
            .user_creates(a(), spec(1))
            .execute()
            .gives(["Stale Gadget a"]),
        case("to an assert, an object outside the selector is missing")
            .given(gizmo("theirs"), spec(1))
            .run(|_| plan([Action::assert(gizmo("theirs")), done()]))
            .gives(["Done: it is done"]),
        case("a write to an object outside the selector")
            .given(gizmo("theirs"), spec(1))
            .run(|_| plan([Action::apply(gizmo("theirs"), mine())]))
            .gives(["Refused Gizmo theirs"]),
    ]
}

fn failures() -> Vec<Case> {
    vec![
        with_a("a create of what exists")
            .run(|_| plan([Action::create(a(), spec(2))]))
            .gives(["Refused Gadget a"]),
        case("a patch of what is missing")
            .run(|_| plan([Action::patch(a(), spec(2))]))
            .gives(["Refused Gadget a"]),
        with_a("a JSON patch whose test fails")
            .run(|_| {
                plan([Action::json_patch(
                    a(),
                    json!([{"op": "test", "path": "/spec/n", "value": 2}]),
                )])
            })
            .gives(["Refused Gadget a"]),
        with_a("a JSON patch cannot rename")
            .run(|_| {
                plan([Action::json_patch(
                    a(),
                    json!([{"op": "replace", "path": "/metadata/name", "value": "b"}]),
                )])
            })
            .gives(["Refused Gadget a"]),
        case("a plan stops at its first failure")
            .refusing_config_maps()
            .run(|_| {
                plan([
                    Action::create(a(), spec(1)),
                    invalid(),
                    Action::create(b(), spec(1)),
                    done(),
                ])
            })
            .gives(["create Gadget a", "Refused ConfigMap bad"]),
        case("independent actions all get their try, and stop what follows")
            .refusing_config_maps()
            .run(|_| {
                let create = Action::create(a(), spec(1));
                plan([
                    invalid().independent(),
                    create.independent(),
                    Action::create(b(), spec(1)),
                ])
            })
            .gives(["create Gadget a", "Refused ConfigMap bad"]),
        case("an independent action does not follow a plain failure")
            .refusing_config_maps()
            .run(|_| plan([invalid(), Action::create(a(), spec(1)).independent()]))
            .gives(["Refused ConfigMap bad"]),
        case("a failed preflight sends none of its run")
            .refusing_config_maps()
            .run(|_| {
                let first = Action::create(b(), spec(1));
                plan([
                    first,
                    Action::apply(a(), spec(1)).preflight(),
                    invalid().preflight(),
                ])
            })
            .gives(["create Gadget b", "Refused ConfigMap bad"]),
        with_a("a preflight finds a JSON patch that fails")
            .run(|_| {
                let failing =
                    Action::json_patch(a(), json!([{"op": "remove", "path": "/spec/missing"}]));
                plan([Action::apply(b(), spec(1)).preflight(), failing.preflight()])
            })
            .gives(["Refused Gadget a"]),
    ]
}

/// Applies `a`, and writes its generation to the owner's status.
fn apply_and_record_generation() -> Plan {
    let mut plan = Plan::new("the generation is recorded");
    let applied = plan.push(Action::apply(a(), spec(2)).force());
    plan.push(
        Action::patch(owner(), status(0))
            .on_status()
            .bind_generation(applied, "/status/n"),
    );
    plan.with(done())
}

fn random_secret() -> Action {
    Action::apply(secret("s"), json!({"type": "Opaque"})).bind_random("password", 8, "abc")
}

fn bindings() -> Vec<Case> {
    vec![
        with_a("a generation is bound")
            .run(|_| apply_and_record_generation())
            .gives([
                "apply Gadget a",
                "patch status of Widget w",
                "Done: it is done",
            ]),
        with_a("a binding to what is stored already changes nothing")
            .run(|_| apply_and_record_generation())
            .run(|_| apply_and_record_generation())
            .gives([]),
        case("a uid is bound")
            .run(|_| {
                let mut plan = Plan::new("the uid is recorded");
                let created = plan.push(Action::create(a(), spec(1)));
                plan.with(Action::create(b(), spec(1)).bind_uid(created, "/spec/uid"))
            })
            .gives(["create Gadget a", "create Gadget b"]),
        case("a binding to an action that failed")
            .run(|_| {
                let mut plan = Plan::new("the uid is recorded");
                let patched = plan.push(Action::patch(a(), spec(1)).independent());
                plan.with(
                    Action::create(b(), spec(1))
                        .bind_uid(patched, "/spec/uid")
                        .independent(),
                )
            })
            .gives(["Refused Gadget a", "Refused Gadget b"]),
        case("a random value")
            .ignoring("/data/password")
            .run(|_| plan([random_secret()]))
            .gives(["apply Secret s"]),
    ]
}

fn deletions() -> Vec<Case> {
    vec![
        with_a("dependents go with their owner")
            .given(b(), owned_by([a()]))
            .given(gadget("c"), owned_by([b()]))
            .run(|_| plan([Action::delete(a())]))
            .gives(["delete Gadget a"]),
        with_a("a foreground deletion")
            .given(b(), owned_by([a()]))
            .run(|_| plan([Action::delete_with(a(), Propagation::Foreground)]))
            .gives(["delete Gadget a"]),
        with_a("orphans stay")
            .given(b(), owned_by([a()]))
            .run(|_| plan([Action::delete_with(a(), Propagation::Orphan)]))
            .gives(["delete Gadget a"]),
        with_a("a dependent with another owner stays")
            .given(b(), owned_by([a(), owner()]))
            .run(|_| plan([Action::delete(a())]))
            .gives(["delete Gadget a"]),
        with_a("deleting what has just gone is no failure")
            .decide(|_| plan([Action::delete(a()), done()]))
            .user_deletes(a())
            .execute()
            .gives(["delete Gadget a", "Done: it is done"]),
        case("a finalizer holds an object, which gets a new generation")
            .given(a(), held())
            .given(b(), owned_by([a()]))
            .run(|_| plan([Action::delete(a())]))
            .gives(["delete Gadget a"]),
        case("a second delete changes nothing")
            .given(a(), held())
            .user_deletes(a())
            .user_deletes(a())
            .run(|_| plan([Action::delete(a()), done()]))
            .gives([]),
        case("removing the last finalizer ends a deletion")
            .run(|read| {
                plan([
                    Action::add_finalizer(read.get(&owner()), FINALIZER),
                    Action::child(a(), spec(1)),
                ])
            })
            .user_deletes(owner())
            .run(|read| plan([Action::remove_finalizer(read.get(&owner()), FINALIZER)]))
            .gives(["patch Widget w"]),
        case("removing the last finalizer of a live object")
            .given(a(), held())
            .run(|read| plan([Action::remove_finalizer(read.get(&a()), FINALIZER)]))
            .gives(["patch Gadget a"]),
        with_a("a plan replaces an object")
            .run(|_| plan([Action::delete(a()), Action::create(a(), spec(2))]))
            .gives(["delete Gadget a", "create Gadget a"]),
    ]
}

fn children() -> Vec<Case> {
    vec![
        case("a child is marked")
            .run(|_| plan([Action::child(a(), spec(1))]))
            .gives(["apply Gadget a"]),
        case("a child that is up to date gets no write")
            .run(|_| plan([Action::child(a(), spec(1))]))
            .run(|read| {
                plan([
                    Action::child(a(), spec(1)),
                    Action::prune_children(read.get(&owner()), []),
                    done(),
                ])
            })
            .gives([]),
        with_a("an object that is nobody's is left alone")
            .run(|_| plan([Action::child(a(), spec(2))]))
            .gives(["Refused Gadget a"]),
        with_a("it counts as a create-only child")
            .run(|_| plan([Action::create_only_child(a(), spec(2))]))
            .gives([]),
        case("one that the owner controls is taken over")
            .given(a(), owned_by([owner()]))
            .run(|_| plan([Action::create_only_child(a(), spec(2))]))
            .gives(["patch Gadget a"]),
        case("a write to a child is guarded")
            .run(|_| plan([Action::child(a(), spec(1))]))
            .decide(|_| plan([Action::child(a(), spec(2))]))
            .user_patches(a(), spec(3))
            .execute()
            .gives(["Stale Gadget a"]),
        with_a("another's child is not taken")
            .given(b(), owned_by([a()]))
            .run(|_| plan([Action::child(b(), spec(2))]))
            .gives(["Refused Gadget b"]),
        case("a child that is being deleted is not written")
            .given(a(), held())
            .user_deletes(a())
            .run(|_| plan([Action::child(a(), spec(2))]))
            .gives(["Refused Gadget a"]),
        case("an owner that is being deleted gets no child")
            .user_patches(owner(), held())
            .user_deletes(owner())
            .run(|_| plan([Action::child(a(), spec(1))]))
            .gives(["Refused Gadget a"]),
        case("pruning deletes only children that are neither written nor kept")
            .given(gadget("bystander"), owned_by([owner()]))
            .run(|_| plan([a(), b(), gadget("c")].map(|target| Action::child(target, spec(1)))))
            .run(|read| {
                plan([
                    Action::child(a(), spec(1)),
                    Action::prune_children(read.get(&owner()), [b()]),
                ])
            })
            .gives(["delete Gadget c"]),
        case("pruning spares a retained child")
            .run(|_| plan([Action::child(a(), spec(1)).retain()]))
            .run(|read| plan([Action::prune_children(read.get(&owner()), [])]))
            .gives([]),
        case("a path that is left alone keeps its first value")
            .run(|_| plan([Action::child(a(), spec(1)).leave_alone(["spec.n"])]))
            .run(|_| {
                let body = json!({"spec": {"n": 2, "m": 2}});
                plan([Action::child(a(), body).leave_alone(["spec.n"])])
            })
            .gives(["apply Gadget a"]),
    ]
}

/// In each, the first action is valid, and must not be carried out either.
fn refused_plans() -> Vec<Case> {
    fn after_valid(action: Action) -> Plan {
        plan([Action::create(b(), spec(1)), action])
    }
    let cases = [
        case("a kind outside the manifest")
            .run(|_| after_valid(Action::create(stranger("s"), spec(1)))),
        case("an Event about such a kind")
            .run(|_| after_valid(Action::event(stranger("s"), "Seen", "it is seen"))),
        case("a verb outside the manifest")
            .run(|_| after_valid(Action::create(notice("n"), spec(1)))),
        case("a status outside the manifest")
            .run(|_| after_valid(Action::patch(notice("n"), status(1)).on_status())),
        case("a name that is not valid")
            .run(|_| after_valid(Action::create(gadget("a/b"), spec(1)))),
        case("a body that is no map").run(|_| after_valid(Action::create(a(), json!([])))),
        case("a body that names another object")
            .run(|_| after_valid(Action::create(a(), json!({"metadata": {"name": "c"}})))),
        with_a("a JSON patch that moves").run(|_| {
            after_valid(Action::json_patch(
                a(),
                json!([{"op": "move", "from": "/spec/n", "path": "/spec/m"}]),
            ))
        }),
        with_a("a JSON patch of the uid").run(|_| {
            after_valid(Action::json_patch(
                a(),
                json!([{"op": "remove", "path": "/metadata/uid"}]),
            ))
        }),
        with_a("a precondition that contradicts itself").run(|read| {
            let mut assert = Action::assert(a()).if_unchanged(read.get(&a()));
            assert.precondition.absent = true;
            after_valid(assert)
        }),
        with_a("a binding to an assert").run(|_| {
            let mut plan = Plan::new("the uid is recorded");
            let asserted = plan.push(Action::assert(a()));
            plan.with(Action::create(b(), spec(1)).bind_uid(asserted, "/spec/uid"))
        }),
        case("a binding to no place").run(|_| {
            let mut plan = Plan::new("the uid is recorded");
            let created = plan.push(Action::create(a(), spec(1)));
            plan.with(Action::create(b(), spec(1)).bind_uid(created, "/no/place"))
        }),
        case("a random value outside a Secret")
            .run(|_| after_valid(Action::create(a(), spec(1)).bind_random("password", 8, "abc"))),
        case("a random value that could overwrite another")
            .given(secret("s"), json!({"type": "Opaque"}))
            .run(|_| after_valid(random_secret())),
        case("a child of an undeclared kind")
            .run(|_| after_valid(Action::child(gizmo("g"), mine()))),
        with_a("pruning for another owner")
            .run(|read| after_valid(Action::prune_children(read.get(&a()), []))),
    ];
    cases
        .into_iter()
        .map(|case| case.gives([PLAN_REFUSED]))
        .collect()
}

/// One row for each item under "What it leaves out" in the fake's documentation.
pub fn differences() -> Vec<Case> {
    vec![
        case("validation")
            .run(|_| plan([invalid()]))
            .gives(["Refused ConfigMap bad"]),
        case("defaults and conversions")
            .run(|_| {
                plan([Action::create(
                    secret("s"),
                    json!({"stringData": {"a": "b"}}),
                )])
            })
            .gives(["create Secret s"]),
        case("keyed lists")
            .given(a(), json!({"metadata": {"finalizers": ["test.dev/other"]}}))
            .run(|_| plan([Action::apply(a(), held())]))
            .gives(["apply Gadget a"]),
        case("kinds without a generation")
            .run(|_| plan([Action::create(config_map("m"), json!({}))]))
            .gives(["create ConfigMap m"]),
        case("which kinds are namespaced")
            .run(|_| {
                plan([Action::create(
                    secret("").kind.named(None, "s"),
                    json!({"type": "Opaque"}),
                )])
            })
            .gives([PLAN_REFUSED]),
        with_a("other field managers")
            .user_patches(a(), spec(2))
            .run(|_| plan([Action::apply(a(), spec(3))]))
            .gives(["Conflict Gadget a"]),
        with_a("waiting in a foreground deletion")
            .given(b(), owned_by([a()]))
            .user_patches(b(), held())
            .run(|_| plan([Action::delete_with(a(), Propagation::Foreground)]))
            .gives(["delete Gadget a"]),
        case("the finalizer for remote children")
            .run(|_| {
                plan([Action::child(
                    a().kind.named(Some("elsewhere"), "a"),
                    spec(1),
                )])
            })
            .gives(["patch Widget w", "apply Gadget a"]),
        case("limits")
            .run(|_| Plan::new("it is too long").with_all(vec![Action::assert(a()); 10_001]))
            .gives([PLAN_REFUSED]),
    ]
}
