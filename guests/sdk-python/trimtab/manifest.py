"""What `describe` returns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from datetime import timedelta
from typing import Literal

from .object import Json, Kind

Verb = Literal["create", "apply", "patch", "delete", "status"]


@dataclass
class Access:
    """Some objects, which the module may read, and the writes that it may make to them.

    `namespaces`, `names` and `selector` each narrow the objects. With `fields`, such as `spec.replicas`, the
    module is shown only those and the metadata.
    """

    kind: Kind
    verbs: Sequence[Verb] = ()
    _: KW_ONLY
    namespaces: Sequence[str] = ()
    names: Sequence[str] = ()
    selector: str | None = None
    fields: Sequence[str] | None = None
    pod_templates: bool = False
    """For Pods in `reconciles`: also shows each workload's Pod template as a Pod. Only its violations are taken."""

    def to_json(self) -> Json:
        access = {**vars(self), **self.kind.to_json()}
        if access.pop("pod_templates"):
            access["podTemplates"] = True
        return access


@dataclass
class Children:
    """The kinds of object that the host keeps for each reconciled one.

    With `prune_unselected`, an owner that leaves the selector is reconciled, so that it can drop its children.
    """

    kinds: Sequence[Kind]
    _: KW_ONLY
    other_namespaces: bool = False
    prune_unselected: bool = False

    def to_json(self) -> Json:
        return {
            "kinds": self.kinds,
            "otherNamespaces": self.other_namespaces,
            "pruneUnselected": self.prune_unselected,
        }


@dataclass(kw_only=True)
class History:
    """Tells `trimtab check` what is meant to depend on the past."""

    kinds: Sequence[Kind] = ()
    """Those whose objects may differ from a new owner's. The reconciled kind stands for its status."""
    fields: Sequence[str] = ()
    """JSON pointers into the owner, for some values of which the module leaves things as they are."""
    outlive: Sequence[Kind] = ()
    """The kinds whose objects stay once they are no longer wanted, or their owner goes."""

    def to_json(self) -> Json:
        return vars(self)


@dataclass(kw_only=True)
class Manifest:
    """Everything that a module touches. The host watches these kinds, and refuses anything else."""

    reconciles: Sequence[Access]
    """The objects that `reconcile` is called for."""
    uses: Sequence[Access] = ()
    """The other objects that the module reads or writes."""
    children: Children | None = None
    resync: timedelta | None = None
    """Has each object decided again after this long, even if nothing changed."""
    finalizer: str | None = None
    """An object that has it is still reconciled while it is being deleted or has left the selector."""
    defines: Sequence[Kind] = ()
    """The kinds whose CRDs the module may install, so that it starts without them."""
    crds: Sequence[Json] = ()
    """The CustomResourceDefinitions that the module carries."""
    reports_violations: bool = False
    history: History | None = None
    mutates: bool = False
    """Whether it uses `Action.mutate`. It needs `patch` on the objects that it reconciles, and must not apply them."""
    optional: Sequence[Kind] = ()
    """The kinds that the server may lack. `Context.serves` tells whether it has one."""
    reports_ready: bool = False
    """The condition Ready is the module's, so the host sets it to False while a decision fails."""

    @staticmethod
    def operator(owner: Kind, children: Sequence[Kind]) -> Manifest:
        """For a module that keeps children of these kinds for each owner: see `Wanted`."""
        return Manifest(reconciles=[Access(owner, ["patch", "status"])], children=Children(children))

    def to_json(self) -> Json:
        return {
            "reconciles": self.reconciles,
            "uses": self.uses,
            "children": self.children,
            "resyncSeconds": max(int(self.resync.total_seconds()), 1) if self.resync else None,
            "finalizer": self.finalizer,
            "defines": self.defines,
            "crds": self.crds,
            "reportsViolations": self.reports_violations,
            "history": self.history,
            "mutates": self.mutates,
            "optional": self.optional,
            "reportsReady": self.reports_ready,
        }
