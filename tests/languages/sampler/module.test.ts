import assert from "node:assert/strict";
import { test } from "node:test";
import { decide } from "@trimtab/sdk/testing";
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
