import assert from "node:assert/strict";
import { test } from "node:test";
import { Action, type Context, type KubeObject, refOf } from "@trimtab/sdk";
import { decide, type Given } from "@trimtab/sdk/testing";
import module from "./module.ts";

function deployment(name: string, replicas: number, labels: Record<string, string>) {
  return { apiVersion: "apps/v1", kind: "Deployment", metadata: { name, labels }, spec: { replicas } };
}

test("reads", () => {
  const object = { apiVersion: "example.com/v1", kind: "Sample", metadata: { name: "count" } };
  const others = [
    deployment("a", 1, { app: "" }),
    deployment("b", 2, { app: "", tier: "c" }),
    deployment("c", 4, { app: "", tier: "b" }),
    deployment("d", 8, { app: "", skip: "" }),
    deployment("e", 16, {}),
  ];
  assert.equal(decide(module, { object, others, config: { word: "a" } }).reason, "3 replicas");
});

function sized(size: number): KubeObject {
  return { apiVersion: "example.com/v1", kind: "Sample", metadata: { name: "a", namespace: "shop" }, spec: { size } };
}

/** What a module sees. */
function contextOf(given: Given<KubeObject>): Context {
  let seen: Context | undefined;
  const reconcile = (cx: Context) => {
    seen = cx;
    return {};
  };
  decide({ name: "watcher", describe: () => ({ reconciles: [] }), reconcile }, given);
  assert.ok(seen);
  return seen;
}

test("a review of an update", () => {
  const review = { oldObject: sized(8), username: "alice" };
  const plan = decide(module, { object: sized(4), review, config: { word: "a" } });
  assert.deepEqual(plan.violations, [
    { rule: "no-shrinking", message: "UPDATE by alice, from size 8", severity: "high" },
    { rule: "reviewed", message: "UPDATE by alice, from size 8", warn: true },
  ]);
});

test("a review of a create with no name", () => {
  const pod = { apiVersion: "v1", kind: "Pod", metadata: { generateName: "a-" } } as KubeObject;
  const cx = contextOf({ object: pod, review: {} });
  const { review } = cx;
  assert.deepEqual([cx.object.metadata.name, review?.request.name], ["a-xxxxx", ""]);
  assert.deepEqual([review?.operation, review?.oldObject, review?.isDryRun], ["CREATE", null, false]);
  assert.deepEqual([review?.username, review?.groups], ["test-user", ["system:authenticated"]]);
  assert.deepEqual(review?.request.kind, { group: "", version: "v1", kind: "Pod" });
  assert.deepEqual(cx.list({ apiVersion: "v1", kind: "Pod" }), [cx.object]);
});

test("a review with a given request", () => {
  const review = { oldObject: sized(8), groups: ["ops"], request: { dryRun: true } };
  const cx = contextOf({ object: sized(4), review, purpose: "judge" });
  assert.deepEqual([cx.review?.groups, cx.review?.isDryRun, cx.purpose], [["ops"], true, "judge"]);
  assert.deepEqual([cx.review?.request.kind?.group, cx.review?.request.namespace], ["example.com", "shop"]);
  assert.deepEqual([cx.object.metadata.name, cx.review?.request.name], ["a", "a"]);
  assert.deepEqual(cx.get(refOf(cx.object)), sized(4));
  assert.deepEqual(cx.list({ apiVersion: "example.com/v1", kind: "Sample" }), [sized(4)]);
});

test("a final write has the host's key", () => {
  assert.deepEqual(Action.patch(sized(1), {}).finalWrite().options, { final: true });
});
