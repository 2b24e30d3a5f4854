"""Kinds, objects and references to them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]


@dataclass(frozen=True)
class Kind:
    """A kind of object. `cluster` is one that the ReconcileModule names, or empty for the host's own."""

    api_version: str
    kind: str
    cluster: str = ""

    def named(self, namespace: str | None, name: str) -> Ref:
        """One object of this kind. The namespace is ignored for a cluster-scoped kind."""
        return Ref(self, namespace, name)

    def to_json(self) -> Json:
        return {"apiVersion": self.api_version, "kind": self.kind, "cluster": self.cluster}


@dataclass(frozen=True)
class Ref:
    """Refers to one object."""

    kind: Kind
    namespace: str | None
    name: str

    def to_json(self) -> Json:
        return {**self.kind.to_json(), "namespace": self.namespace, "name": self.name}


class Object(Json):
    """An object as it was read: a dict, with its metadata at hand."""

    def __init__(self, value: Json, cluster: str = "") -> None:
        super().__init__(value)
        self._metadata: Json = value["metadata"]
        self.kind = Kind(value["apiVersion"], value["kind"], cluster)
        self.name: str = self._metadata["name"]
        self.namespace: str | None = self._metadata.get("namespace")

    @property
    def ref(self) -> Ref:
        return Ref(self.kind, self.namespace, self.name)

    @property
    def uid(self) -> str:
        return str(self._metadata.get("uid", ""))

    @property
    def resource_version(self) -> str:
        return str(self._metadata.get("resourceVersion", ""))

    @property
    def generation(self) -> int:
        return int(self._metadata.get("generation", 0))

    @property
    def labels(self) -> dict[str, str]:
        return self._metadata.get("labels") or {}

    @property
    def annotations(self) -> dict[str, str]:
        return self._metadata.get("annotations") or {}

    @property
    def finalizers(self) -> list[str]:
        return self._metadata.get("finalizers") or []

    @property
    def is_deleting(self) -> bool:
        return bool(self._metadata.get("deletionTimestamp"))


Target = Ref | Object


def ref_of(target: Target) -> Ref:
    return target.ref if isinstance(target, Object) else target
