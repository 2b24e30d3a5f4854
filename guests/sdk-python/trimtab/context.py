"""What `reconcile` is given."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Literal, Protocol

from .action import Action
from .object import Json, Kind, Object, Ref
from .review import Purpose, Review

Standing = Literal["active", "deleting", "unselected"]
Level = Literal["debug", "info", "warn", "error"]


@dataclass(frozen=True)
class Observation:
    """The latest result of a probe. A reply has a status and a body, and a failure has a cause."""

    state: Literal["pending", "unavailable", "connected", "replied", "failed"]
    status: int = 0
    body: str = ""
    truncated: bool = False
    cause: str = ""


class Host(Protocol):
    """What is behind a context."""

    def get(self, target: Ref) -> Json | None: ...
    def query(self, kind: Kind, namespace: str | None, selector: str, owner_uid: str | None) -> list[Json]: ...
    def changes(self, action: Action) -> list[str]: ...
    def probe(self, check: Json) -> Observation: ...
    def log(self, level: Level, message: str) -> None: ...


@dataclass
class Context:
    """One decision's input, and its window on the cluster.

    The host decides again whenever an answer changes, so a module declares no watches. A read outside the
    manifest ends the decision.
    """

    _host: Host
    object: Object
    """The one to decide about."""
    standing: Standing
    """Why it is reconciled. Without the module's finalizer that is always `active`."""
    module: str
    """The name that the module writes under."""
    now: datetime
    child_refs: list[Ref]
    """The object's children that this module keeps, and that are not being deleted."""
    refusal: str | None = None
    """What failed in the object's previous plan, if a condition should report that."""
    clusters: dict[str, str | None] = field(default_factory=dict)
    """The others that the module may name, each with the namespace that it is kept to."""
    _unmutated: Object | None = None
    absent_kinds: list[Kind] = field(default_factory=list)
    """The manifest's optional kinds that the server lacks."""
    review: Review | None = None
    """Only at admission. There an object with only `generateName: a-` has the name `a-xxxxx`."""
    purpose: Purpose | None = None
    """The host will use only the violations, or only the changes to the object. Heeding it only saves work."""

    def serves(self, kind: Kind) -> bool:
        """Whether the server has a kind that the manifest marks as optional."""
        return kind not in self.absent_kinds

    @property
    def unmutated(self) -> Object:
        """The object as it would be without the module's mutations. Work their values out from it."""
        return self.object if self._unmutated is None else self._unmutated

    def get(self, target: Ref) -> Object | None:
        """One object, if it exists."""
        value = self._host.get(target)
        return None if value is None else Object(value, target.kind.cluster)

    def children(self) -> list[Object]:
        """The objects of `child_refs`."""
        found = [self.get(ref) for ref in self.child_refs]
        return [child for child in found if child is not None]

    def changes(self, action: Action) -> list[str]:
        """The JSON pointers of the fields that a write would change. `""` stands for the whole object."""
        return self._host.changes(action)

    def probe(
        self,
        target: str,
        *,
        ca: str | None = None,
        interval: timedelta = timedelta(seconds=30),
        timeout: timedelta = timedelta(seconds=5),
    ) -> Observation:
        """The latest result for an `http://`, `https://` or `tcp://` address. It needs the `live` world."""
        unit = timedelta(milliseconds=1)
        check = {"target": target, "ca": ca, "intervalMs": interval // unit, "timeoutMs": timeout // unit}
        return self._host.probe(check)

    def log(self, level: Level, message: str) -> None:
        """Writes a line to the host's log."""
        self._host.log(level, message)

    def list(
        self, kind: Kind, *, namespace: str | None = None, selector: str = "", owner: Object | None = None
    ) -> list[Object]:
        """The matching objects, sorted by namespace and name."""
        values = self._host.query(kind, namespace, selector, owner.uid if owner else None)
        return [Object(value, kind.cluster) for value in values]
