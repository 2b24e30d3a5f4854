// Does what the name of a Sample asks for. At admission it reports on the request, whatever the name.

import type { Context, KubeObject, Plan, Review, Violation } from "@trimtab/sdk";
import { Action, defineModule, ModuleError, named, operator } from "@trimtab/sdk";
import * as z from "zod";

const MAP = { apiVersion: "v1", kind: "ConfigMap" };
const SECRET = { apiVersion: "v1", kind: "Secret" };
const MONITOR = { apiVersion: "example.com/v1", kind: "Monitor" };
const DEPLOYMENT = { apiVersion: "apps/v1", kind: "Deployment" };

function everyAction(cx: Context) {
  const place = (name: string) => named(MAP, "default", name);
  const data = { data: { k: "new" } };
  const old = cx.get(place("old")) as KubeObject;
  const password = named(SECRET, "default", "password");
  const actions = [
    Action.apply(place("made"), data).force().leaveAlone("/data/k").preflight(),
    Action.patch(old, data).ifUnchanged(old).bindUid(0, "/data/uid").independent(),
    Action.jsonPatch(place("listed"), [{ op: "remove", path: "/data/k" }]),
    Action.create(password, {}).ifAbsent().bindRandom("word", 8, "ab"),
    Action.delete(place("doomed"), "Orphan"),
    Action.assert(place("missing")),
    Action.child(place("child"), data),
    Action.createOnlyChild(place("once"), data),
    Action.pruneChildren([place("kept")]),
    Action.patch(cx.object, { metadata: { labels: { a: "b" } } }),
    Action.patch(cx.object, { status: {} }).onStatus().bindGeneration(9, "/status/at"),
    Action.event(cx.object, "Done", "all is done"),
    Action.warning(cx.object, "Odd", "something is odd"),
  ];
  const reason = cx.changes(Action.patch(old, data)).join(" ");
  return { reason, actions, violations: [{ rule: "tidy", message: "it is not tidy" }], requeueMs: 60_000 };
}

function sizeOf(object: KubeObject): number {
  const { spec } = object as KubeObject & { spec?: { size?: number } };
  return spec?.size ?? 0;
}

function reviewed(object: KubeObject, review: Review): Plan {
  const violations: Violation[] = [];
  let message = `${review.operation} by ${review.username}`;
  if (review.oldObject) {
    const oldSize = sizeOf(review.oldObject);
    message += `, from size ${oldSize}`;
    if (sizeOf(object) < oldSize) {
      violations.push({ rule: "no-shrinking", message, severity: "high" });
    }
  }
  violations.push({ rule: "reviewed", message, warn: true });
  return { reason: "it is reviewed", violations };
}

export default defineModule({
  name: "sampler",
  config: z.strictObject({ word: z.string().describe("What to say."), times: z.int().default(2) }),

  describe({ word }) {
    if (word === "bad") {
      throw new ModuleError("word: it is bad");
    }
    return {
      ...operator({ apiVersion: "example.com/v1", kind: "Sample" }, [MAP]),
      uses: [{ ...SECRET, verbs: ["create"] }, DEPLOYMENT, MONITOR],
      optional: [MONITOR],
      finalizer: "oldCleanUp",
      reportsViolations: true,
      mutates: true,
    };
  },

  reconcile(cx, { word, times }) {
    if (cx.review) {
      return reviewed(cx.object, cx.review);
    }
    switch (cx.object.metadata.name) {
      case "config":
        return { reason: `${`${word} `.repeat(times)}at ${cx.now.getUTCFullYear()}` };
      case "actions":
        return everyAction(cx);
      case "status": {
        if (cx.standing === "deleting") {
          return { reason: "it goes", actions: [Action.removeFinalizer()] };
        }
        const said = { type: "Said", status: true, reason: "Asked", message: "it was said" };
        return { reason: "it stays", actions: [Action.addFinalizer(), Action.setStatus({ word }, [said])] };
      }
      case "halve": {
        const { spec } = cx.unmutated as KubeObject & { spec: { size: number; halve: boolean } };
        const fields = spec.halve ? { spec: { size: spec.size / 2 } } : {};
        return { reason: "as asked", actions: [Action.mutate(fields)] };
      }
      case "wanted": {
        const { spec } = cx.object as KubeObject & { spec: { value: string } };
        if (!spec.value) {
          throw new ModuleError("it has no value");
        }
        const child = (name: string) => Action.child(named(MAP, "default", name), { data: { k: spec.value } });
        const status = { monitored: cx.serves(MONITOR) };
        const children = [child("fixed").leaveAlone("/data/k")];
        return { actions: [child("beside")], wanted: { children, status, reportReady: true } };
      }
      case "crash":
        throw new Error("the flux is too high");
      case "random":
        return { reason: crypto.randomUUID() };
      case "random-again":
        return { reason: crypto.getRandomValues(new Uint8Array(4)).join() };
      case "count": {
        const query = { ...DEPLOYMENT, selector: "app,!skip,tier notin (a, b)" };
        const all = cx.list<KubeObject & { spec: { replicas: number } }>(query);
        return { reason: `${all.reduce((sum, { spec }) => sum + spec.replicas, 0)} replicas` };
      }
      case "probe": {
        const observation = cx.probe({ target: "tcp://db.example:5432" });
        return { reason: `${observation.state}: ${"cause" in observation ? observation.cause : ""}` };
      }
      // It has no timer at all.
      case "sleep":
        return { reason: typeof setTimeout === "undefined" ? "awake" : "it has a timer" };
    }
    throw new ModuleError("it cannot be done");
  },
});
