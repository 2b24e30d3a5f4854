import assert from "node:assert/strict";
import { test } from "node:test";
import { decide } from "@trimtab/sdk/testing";
import module from "./module.ts";

test("a map without a team gets one", () => {
  const object = { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "a" } };
  const plan = decide(module, { object, config: { team: "platform" } });
  assert.deepEqual(plan.actions?.[0]?.body, { metadata: { labels: { team: "platform" } } });
});
