"""The steps of a plan."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from .object import Json, Object, Ref, Target, ref_of


@dataclass(frozen=True)
class Condition:
    """What a module says about one aspect of an object. A status of None is Unknown."""

    type: str
    status: bool | None
    reason: str
    message: str = ""

    def to_json(self) -> Json:
        return vars(self)


@dataclass(frozen=True)
class Action:
    """One step of a plan. Make one with a static method, such as `Action.apply`.

    The host does not send a write that would change nothing, and guards each write so that it can neither
    resurrect an object nor land on a namesake.
    """

    verb: str
    target: Ref | None = None
    body: Any = None
    options: Json = field(default_factory=dict)

    @staticmethod
    def create(target: Target, body: Json) -> Action:
        """Makes an object that will never be applied, such as a Job. The body needs no name or kind."""
        return Action("create", ref_of(target), body)

    @staticmethod
    def apply(target: Target, body: Json) -> Action:
        """Creates the object or sets the body's fields, and removes those that the module no longer applies."""
        return Action("apply", ref_of(target), body)

    @staticmethod
    def patch(target: Target, patch: Json) -> Action:
        """Sends a JSON merge patch: maps merge, None removes, and a list is replaced whole."""
        return Action("patch", ref_of(target), patch)

    @staticmethod
    def json_patch(target: Target, operations: Sequence[Json]) -> Action:
        """Sends a list of `add`, `remove`, `replace` and `test` operations."""
        return Action("jsonPatch", ref_of(target), operations)

    @staticmethod
    def mutate(fields: Json) -> Action:
        """Keeps `fields` on the reconciled object. Maps merge, and lists merge by their schema's keys.

        A plan's mutations are all that is wanted: each field that they no longer name goes back to what it was,
        unless someone has written it since. A plan with none leaves the fields as they are. It needs
        `Manifest.mutates`.
        """
        return Action("mutate", None, fields)

    @staticmethod
    def delete(target: Target, propagation: Literal["Background", "Foreground", "Orphan"] = "Background") -> Action:
        """Deletes the object, and treats what it owns as `propagation` says."""
        return Action("delete", ref_of(target), options={"propagation": propagation})

    @staticmethod
    def event(about: Target, reason: str, message: str) -> Action:
        """Records an Event. It is dropped from a plan whose writes all change nothing."""
        return Action("event", ref_of(about), options={"reason": reason, "message": message})

    @staticmethod
    def warning(about: Target, reason: str, message: str) -> Action:
        """Records an Event of the type Warning."""
        return Action.event(about, reason, message)._with(warning=True)

    @staticmethod
    def assert_(target: Target) -> Action:
        """Checks on the server that the target is the object that was read, or is missing if it was."""
        return Action("assert", ref_of(target))

    @staticmethod
    def child(target: Target, body: Json, *, create_only: bool = False) -> Action:
        """Applies a child of the reconciled object. The host marks it, and deletes it with its owner."""
        return Action("child", ref_of(target), body, {"createOnly": create_only})

    @staticmethod
    def prune_children(keep: Iterable[Target] = ()) -> Action:
        """Deletes each child that is neither in `keep` nor written by this plan."""
        return Action("pruneChildren", options={"keep": [ref_of(child) for child in keep]})

    @staticmethod
    def set_status(fields: Json | None = None, conditions: Sequence[Condition] = ()) -> Action:
        """Merges `fields` into the reconciled object's status, and sets conditions and `observedGeneration`.

        Put it last, so that it never claims work that failed.
        """
        return Action("setStatus", None, fields, {"conditions": conditions})

    @staticmethod
    def add_finalizer() -> Action:
        """Adds the manifest's finalizer. Put it before the work that the finalizer will undo."""
        return Action("addFinalizer")

    @staticmethod
    def remove_finalizer() -> Action:
        """Removes the manifest's finalizer. Put it after the clean-up, so that it stays if that fails."""
        return Action("removeFinalizer")

    def on_status(self) -> Action:
        """Sends an apply or a patch to the status subresource. The body still starts with `status`."""
        return self._with(onStatus=True)

    def force(self) -> Action:
        """Lets an apply take fields from other managers."""
        return self._with(force=True)

    def leave_alone(self, *pointers: str) -> Action:
        """Has an apply set the fields at these JSON pointers only when it creates the target."""
        return self._with(leaveAlone=[*self.options.get("leaveAlone", ()), *pointers])

    def if_unchanged(self, read: Object) -> Action:
        """Fails if the target has changed since it was read."""
        return self._with(precondition={"uid": read.uid, "resourceVersion": read.resource_version})

    def if_absent(self) -> Action:
        """Fails if the target exists."""
        return self._with(precondition={"absent": True})

    def independent(self) -> Action:
        """Gives the action its try even if an adjacent independent one fails."""
        return self._with(independent=True)

    def retain(self) -> Action:
        """Has a child stay when it is no longer wanted, and when its owner goes."""
        return self._with(retain=True)

    def preflight(self) -> Action:
        """Has adjacent such writes tried by dry run first. If the server refuses one, none is sent."""
        return self._with(preflight=True)

    def final_write(self) -> Action:
        """Saves the decision that follows this write, if its result is what the host foresaw.

        It must be the plan's only write to an object that exists.
        """
        return self._with(final=True)

    def bind_generation(self, of: int, pointer: str) -> Action:
        """Has the host put the generation that results from an earlier action at a JSON pointer in the body."""
        return self._bind(generation={"of": of, "pointer": pointer})

    def bind_uid(self, of: int, pointer: str) -> Action:
        """Has the host put the uid that results from an earlier action at a JSON pointer in the body."""
        return self._bind(uid={"of": of, "pointer": pointer})

    def bind_random(self, key: str, length: int, alphabet: str) -> Action:
        """Has the host put random characters at a key of a Secret's data.

        The action must create the Secret, or be `if_unchanged`.
        """
        return self._bind(random={"key": key, "length": length, "alphabet": alphabet})

    def _bind(self, **binding: Json) -> Action:
        return self._with(bindings=[*self.options.get("bindings", ()), binding])

    def _with(self, **options: object) -> Action:
        return replace(self, options={**self.options, **options})

    def to_json(self) -> Json:
        return {"verb": self.verb, "target": self.target, "body": self.body, **self.options}
