"""Makes one decision of a module natively, on given objects.

It carries out no action, and does not hold reads to the manifest. A scenario does both.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from datetime import UTC, datetime

from ._sandbox import refuse_random
from .action import Action
from .context import Context, Level, Observation, Standing
from .module import Config, Module
from .object import Json, Kind, Object, Ref
from .plan import Plan
from .review import AdmissionRequest, Purpose, Review

# A comma between parentheses does not end a term.
_TERMS = re.compile(r"(?:[^,(]|\([^)]*\))+")
_TERM = re.compile(r"\s*(!?)\s*([\w./-]+)\s*(?:(==?|!=|in\b|notin\b)\s*\(?([^()]*)\)?)?\s*")


@dataclass(kw_only=True)
class GivenReview:
    """Makes a decision an admission review of its object. Reads find that object, and not the old one.

    If it has only `generateName: a-`, it gets the name `a-xxxxx`, and the request has no name.
    """

    old_object: Json | None = None
    """Makes it an update. Without one it is a create."""
    username: str | None = None
    """The default is `test-user`."""
    groups: Sequence[str] | None = None
    """The default is `system:authenticated` alone."""
    request: AdmissionRequest | None = None
    """The rest, such as `dryRun`. Its operation, kind, name and namespace come from the objects."""


def decide(
    module: Module[Config],
    config: Config,
    reconciled: Json,
    *,
    others: Sequence[Json] = (),
    children: Sequence[Json] = (),
    standing: Standing | None = None,
    now: datetime = datetime(2026, 1, 1, tzinfo=UTC),
    refusal: str | None = None,
    observations: Mapping[str, Observation] | None = None,
    changes: Callable[[Action], list[str]] = lambda _: [""],
    review: GivenReview | None = None,
    purpose: Purpose | None = None,
) -> Plan:
    """Calls `describe`, and then `reconcile` for one object. Reads can find `others` and `children`.

    `observations` are the results of probes, by target. By default each write changes the whole object.
    """
    shown = _with_name(reconciled) if review else reconciled
    objects = [Object(value) for value in (shown, *others, *children)]
    cx = Context(
        _GivenHost(objects, observations or {}, changes),
        object=Object(deepcopy(shown)),
        standing=standing or ("deleting" if objects[0].is_deleting else "active"),
        module=module.name,
        now=now,
        child_refs=[Object(child).ref for child in children],
        refusal=refusal,
        review=_review_of(reconciled, review) if review else None,
        purpose=purpose,
    )
    with refuse_random():
        module.describe(config)
        return module.decide(cx, config)


def _with_name(incoming: Json) -> Json:
    metadata = incoming["metadata"]
    name = metadata.get("name") or metadata.get("generateName", "") + "xxxxx"
    return {**incoming, "metadata": {**metadata, "name": name}}


def _review_of(incoming: Json, given: GivenReview) -> Review:
    old = Object(deepcopy(given.old_object)) if given.old_object else None
    group, _, version = incoming["apiVersion"].rpartition("/")
    request: AdmissionRequest = deepcopy(given.request) or {}
    request["operation"] = "UPDATE" if old else "CREATE"
    request["kind"] = {"group": group, "version": version, "kind": incoming["kind"]}
    request["name"] = incoming["metadata"].get("name") or ""
    request["namespace"] = incoming["metadata"].get("namespace") or ""

    user = request.setdefault("userInfo", {})
    user["username"] = given.username or user.get("username", "test-user")
    user["groups"] = user.get("groups", ["system:authenticated"]) if given.groups is None else list(given.groups)
    return Review(request, old)


@dataclass
class _GivenHost:
    objects: list[Object]
    observations: Mapping[str, Observation]
    foresee: Callable[[Action], list[str]]

    def get(self, target: Ref) -> Json | None:
        for found in self.objects:
            if found.kind == target.kind and found.name == target.name and found.namespace in (None, target.namespace):
                return deepcopy(dict(found))
        return None

    def query(self, kind: Kind, namespace: str | None, selector: str, owner_uid: str | None) -> list[Json]:
        matching = []
        for found in sorted(self.objects, key=lambda own: (own.namespace or "", own.name)):
            owners = [owner["uid"] for owner in found["metadata"].get("ownerReferences", [])]
            is_there = found.kind == kind and (not namespace or found.namespace in (None, namespace))
            if is_there and _matches(selector, found.labels) and (owner_uid is None or owner_uid in owners):
                matching.append(deepcopy(dict(found)))
        return matching

    def changes(self, action: Action) -> list[str]:
        return self.foresee(action)

    def probe(self, check: Json) -> Observation:
        return self.observations.get(check["target"], Observation("unavailable"))

    def log(self, level: Level, message: str) -> None:
        print(f"{level}: {message}")


def _matches(selector: str, labels: Mapping[str, str]) -> bool:
    for text in _TERMS.findall(selector):
        term = _TERM.fullmatch(text)
        if term is None:
            raise ValueError(f"bad label selector `{selector}`")
        negation, key, operator, values = term.groups()
        holds = labels.get(key) in values.replace(" ", "").split(",") if operator else key in labels
        if holds == (negation == "!" or operator in ("!=", "notin")):
            return False
    return True
