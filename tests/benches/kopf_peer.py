"""The kopf peer: both jobs, with the writes that Trimtab's modules make.

It uses event handlers, which are kopf's cheapest: they store no progress on the object.
"""

import asyncio
import json
import os
import ssl
from typing import Any

import aiohttp
import kopf

JOB, KEY = os.environ["BENCH_JOB"], os.environ["BENCH_KEY"]
DESIRED = "release.openshift.io/desired-version"
# As many as Trimtab has in flight for a module.
CONCURRENCY = 16


@kopf.on.startup()
async def start(settings: kopf.OperatorSettings, memo: kopf.Memo, **_: Any) -> None:
    settings.posting.loggers = False
    settings.scanning.disabled = True
    trust = ssl.create_default_context(cadata=os.environ["BENCH_CA"])
    memo.turns = asyncio.Semaphore(CONCURRENCY)
    memo.session = aiohttp.ClientSession(
        os.environ["BENCH_SERVER"],
        connector=aiohttp.TCPConnector(ssl=trust),
        headers={"Authorization": f"Bearer {os.environ['BENCH_TOKEN']}"},
        raise_for_status=True,
    )


def is_rolled_out(body: kopf.Body) -> bool:
    counts = {body.status.get(name) for name in ("replicas", "updatedReplicas", "availableReplicas")}
    return (
        body.status.get("observedGeneration", 0) >= body.meta["generation"]
        and counts == {body.spec["replicas"]}
        and any(own.get("reason") == "NewReplicaSetAvailable" for own in body.status.get("conditions", []))
    )


async def versions(body: kopf.Body, patch: kopf.Patch, **_: Any) -> None:
    desired = body.meta.annotations.get(DESIRED)
    if desired and desired != body.meta.annotations.get(KEY) and is_rolled_out(body):
        patch.meta.annotations[KEY] = desired
        kopf.info(body, reason="VersionRolledOut", message=f"version {desired} is rolled out")


async def owners(body: kopf.Body, patch: kopf.Patch, memo: kopf.Memo, **_: Any) -> None:
    if KEY in body.meta.annotations:
        return
    child = {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": body.meta.name, "labels": {"trimtab.dev/child": "true"}},
        "data": {"domain": body.spec["ingressDomain"]},
    }
    kopf.append_owner_reference(child, body)
    path = f"/api/v1/namespaces/{body.meta.namespace}/configmaps/{body.meta.name}?fieldManager=kopf&force=true"
    headers = {"Content-Type": "application/apply-patch+yaml"}
    async with memo.turns, memo.session.patch(path, data=json.dumps(child), headers=headers) as reply:
        await reply.read()
    patch.meta.annotations[KEY] = json.dumps(dict(body.spec))
    patch.status["observedGeneration"] = body.meta["generation"]
    patch.status["conditions"] = [{"type": "Reconciled", "status": "True", "reason": "Applied"}]
    kopf.info(body, reason="SpecApplied", message="new spec")


if JOB == "versions":
    kopf.on.event("apps", "v1", "deployments")(versions)
else:
    kopf.on.event("ingress.openshift.io", "v1alpha1", "clusteringresses")(owners)
