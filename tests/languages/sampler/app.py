"""Does what the name of a Sample asks for. At admission it reports on the request, whatever the name."""

import secrets
import time
from dataclasses import dataclass, field
from datetime import timedelta
from uuid import uuid4

from trimtab import (
    Access,
    Action,
    Condition,
    Context,
    Error,
    Kind,
    Manifest,
    Module,
    Object,
    Plan,
    Ref,
    Review,
    Violation,
    Wanted,
)

MAP = Kind("v1", "ConfigMap")
SECRET = Kind("v1", "Secret")
MONITOR = Kind("example.com/v1", "Monitor")
DEPLOYMENT = Kind("apps/v1", "Deployment")


@dataclass
class Config:
    word: str = field(metadata={"description": "What to say."})
    times: int = 2


def describe(config: Config) -> Manifest:
    if config.word == "bad":
        raise Error("word: it is bad")
    manifest = Manifest.operator(Kind("example.com/v1", "Sample"), [MAP])
    manifest.uses = [Access(SECRET, ["create"]), Access(DEPLOYMENT), Access(MONITOR)]
    manifest.optional = [MONITOR]
    manifest.finalizer = "oldCleanUp"
    manifest.reports_violations = True
    manifest.mutates = True
    return manifest


def place(name: str) -> Ref:
    return MAP.named("default", name)


def every_action(cx: Context) -> Plan:
    data = {"data": {"k": "new"}}
    old = cx.get(place("old"))
    assert old

    plan = Plan(" ".join(cx.changes(Action.patch(old, data))), requeue=timedelta(minutes=1))
    made = plan.add(Action.apply(place("made"), data).force().leave_alone("/data/k").preflight())
    plan.add(Action.patch(old, data).if_unchanged(old).bind_uid(made, "/data/uid").independent())
    plan.add(Action.json_patch(place("listed"), [{"op": "remove", "path": "/data/k"}]))
    plan.add(Action.create(SECRET.named("default", "password"), {}).if_absent().bind_random("word", 8, "ab"))
    plan.add(Action.delete(place("doomed"), "Orphan"))
    plan.add(Action.assert_(place("missing")))
    plan.add(Action.child(place("child"), data))
    plan.add(Action.child(place("once"), data, create_only=True))
    plan.add(Action.prune_children([place("kept")]))
    label = plan.add(Action.patch(cx.object, {"metadata": {"labels": {"a": "b"}}}))
    plan.add(Action.patch(cx.object, {"status": {}}).on_status().bind_generation(label, "/status/at"))
    plan.add(Action.event(cx.object, "Done", "all is done"))
    plan.add(Action.warning(cx.object, "Odd", "something is odd"))
    plan.violations.append(Violation("tidy", "it is not tidy"))
    return plan


def wanted(cx: Context) -> Plan:
    value = cx.object["spec"]["value"]
    if not value:
        raise Error("it has no value")
    fixed, beside = (Action.child(place(name), {"data": {"k": value}}) for name in ["fixed", "beside"])
    status = {"monitored": cx.serves(MONITOR)}
    return Plan(actions=[beside], wanted=Wanted([fixed.leave_alone("/data/k")], status, report_ready=True))


def size_of(sample: Object) -> int:
    return int(sample.get("spec", {}).get("size", 0))


def reviewed(sample: Object, review: Review) -> Plan:
    plan = Plan("it is reviewed")
    message = f"{review.operation} by {review.username}"
    if review.old_object:
        old_size = size_of(review.old_object)
        message += f", from size {old_size}"
        if size_of(sample) < old_size:
            plan.violations.append(Violation("no-shrinking", message, severity="high"))
    plan.violations.append(Violation("reviewed", message, warn=True))
    return plan


def reconcile(cx: Context, config: Config) -> Plan:
    if cx.review:
        return reviewed(cx.object, cx.review)
    match cx.object.name:
        case "config":
            return Plan(f"{config.word} " * config.times + f"at {cx.now.year}")
        case "actions":
            return every_action(cx)
        case "status" if cx.standing == "deleting":
            return Plan("it goes", [Action.remove_finalizer()])
        case "status":
            said = Condition("Said", True, "Asked", "it was said")
            return Plan("it stays", [Action.add_finalizer(), Action.set_status({"word": config.word}, [said])])
        case "halve":
            spec = cx.unmutated["spec"]
            fields = {"spec": {"size": spec["size"] // 2}} if spec["halve"] else {}
            return Plan("as asked", [Action.mutate(fields)])
        case "wanted":
            return wanted(cx)
        case "crash":
            raise ValueError("the flux is too high")
        case "random":
            return Plan(secrets.token_hex())
        case "random-again":
            return Plan(str(uuid4()))
        case "count":
            deployments = cx.list(DEPLOYMENT, selector="app,!skip,tier notin (a, b)")
            return Plan(f"{sum(own['spec']['replicas'] for own in deployments)} replicas")
        case "probe":
            observation = cx.probe("tcp://db.example:5432")
            return Plan(f"{observation.state}: {observation.cause}")
        case "sleep":
            time.sleep(3600)
            return Plan("awake")
    raise Error("it cannot be done")


module = Module(name="sampler", config=Config, describe=describe, reconcile=reconcile)
