"""Gives each ConfigMap a team. The files in `wit/` document each type that is used here."""

import json
from typing import Any

from wit_world import exports
from wit_world.imports import types

CONFIG_MAPS = types.KindRef(cluster=None, api_version="v1", kind="ConfigMap")
CONFIG_SCHEMA = {
    "type": "object",
    "properties": {"team": {"type": "string", "description": "The team of a ConfigMap that names none."}},
    "required": ["team"],
    "additionalProperties": False,
}


def patch(kind: types.KindRef, meta: dict[str, Any], body: dict[str, Any]) -> types.Action:
    """A merge patch that fails if the object has changed since it was read."""
    return types.Action(
        target=types.ObjectRef(kind, meta.get("namespace"), meta["name"]),
        operation=types.Operation_Patch(types.Patch_Merge(json.dumps(body))),
        precondition=types.Precondition(meta["uid"], meta["resourceVersion"], absent=False),
        bindings=[],
        independent=False,
        options=None,
    )


class Guest(exports.Guest):
    def info(self) -> types.ModuleInfo:
        return types.ModuleInfo("MODULE_NAME", "0.1.0", "Gives each ConfigMap a team", json.dumps(CONFIG_SCHEMA))

    def describe(self, config: str) -> types.Manifest:
        """Says what the module touches. The host refuses anything else."""
        scope = types.Scope(CONFIG_MAPS, namespaces=[], names=[], selector=None)
        maps = types.Access(scope, types.Verbs.READ | types.Verbs.PATCH)
        return types.Manifest(reconciles=[maps], access=[], resync_seconds=None, finalizer=None, options=None)

    def reconcile(self, request: types.Request) -> types.Plan:
        """Decides about one object. `wit_world.imports.host` reads others."""
        meta = json.loads(request.object)["metadata"]
        if team := meta.get("labels", {}).get("team"):
            return types.Plan(f"it belongs to {team}", actions=[], requeue_ms=None)
        label = {"metadata": {"labels": {"team": json.loads(request.config)["team"]}}}
        return types.Plan("it has no team", actions=[patch(CONFIG_MAPS, meta, label)], requeue_ms=None)
