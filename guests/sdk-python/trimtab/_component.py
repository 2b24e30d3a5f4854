"""Exports the `module` of `app.py` as `trimtab:reconcile-json/guest`. Its top level runs during the build."""

import json
from datetime import UTC, datetime
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from mashumaro.codecs import BasicDecoder
from mashumaro.jsonschema import build_json_schema
from wit_world import exports
from wit_world.imports import host

from trimtab._sandbox import answer, encode, fix_the_seed, refuse_random
from trimtab.action import Action
from trimtab.context import Context, Level, Observation
from trimtab.module import Module
from trimtab.object import Json, Kind, Object, Ref
from trimtab.review import Review

fix_the_seed()
with refuse_random():
    module: Module[Any] = import_module("app").module
# mashumaro gives random names to the code that it generates.
decode_config = BasicDecoder(module.config).decode
config_schema = build_json_schema(module.config).to_dict()
refuse_random()
probes = import_module("wit_world.imports.probes") if find_spec("wit_world.imports.probes") else None


class RealHost:
    def get(self, target: Ref) -> Json | None:
        found: Json | None = json.loads(host.get(encode(target)))
        return found

    def query(self, kind: Kind, namespace: str | None, selector: str, owner_uid: str | None) -> list[Json]:
        query = {**kind.to_json(), "namespace": namespace, "selector": selector, "ownerUid": owner_uid}
        return list(json.loads(host.list(encode(query))))

    def changes(self, action: Action) -> list[str]:
        return list(json.loads(host.changes(encode(action))))

    def probe(self, check: Json) -> Observation:
        if probes is None:
            raise RuntimeError("a probe needs the live world: set WORLD to live in the Makefile")
        return Observation(**json.loads(probes.probe(encode(check))))

    def log(self, level: Level, message: str) -> None:
        host.log(level, message)


def new_review(review: Json) -> Review:
    old = review.get("oldObject")
    return Review(review["request"], Object(old) if old else None)


def new_context(request: Json, value: Json) -> Context:
    children = []
    for child in request["children"]:
        kind = Kind(child["apiVersion"], child["kind"], child["cluster"] or "")
        children.append(kind.named(child["namespace"], child["name"]))
    absent = request.get("absentKinds", [])
    return Context(
        RealHost(),
        object=Object(value, request["cluster"]),
        standing=request["standing"],
        module=request["module"],
        now=datetime.fromtimestamp(request["nowMs"] / 1000, UTC),
        child_refs=children,
        refusal=request["refusal"],
        clusters=request["clusters"],
        absent_kinds=[Kind(own["apiVersion"], own["kind"], own["cluster"] or "") for own in absent],
        _unmutated=Object(request["unmutated"], request["cluster"]) if "unmutated" in request else None,
        review=new_review(request["review"]) if "review" in request else None,
        purpose=request.get("purpose"),
    )


class Guest(exports.Guest):
    def info(self) -> str:
        about = {"name": module.name, "version": module.version, "description": module.description}
        return answer(lambda: {**about, "configSchema": config_schema})

    def describe(self, config: str) -> str:
        return answer(lambda: module.describe(decode_config(json.loads(config))))

    def reconcile(self, request: str, object: str, config: str) -> str:
        cx = new_context(json.loads(request), json.loads(object))
        return answer(lambda: module.decide(cx, decode_config(json.loads(config))))
