/**
 * Makes one decision of a module natively, on given objects.
 *
 * It carries out no action, and does not hold reads to the manifest. A scenario does both.
 */

import type { Action } from "./action.ts";
import { Context, type Host, type Observation, type Query, type Request, type Standing } from "./context.ts";
import { type Module, readConfig } from "./module.ts";
import { type Kind, type KubeObject, refOf } from "./object.ts";
import type { Plan } from "./plan.ts";
import type { AdmissionRequest, Purpose } from "./review.ts";

/** What a decision sees. */
export interface Given<Reconciled> {
  /** The one to decide about. */
  object: Reconciled;
  config?: object;
  /** The objects that reads can find. */
  others?: KubeObject[];
  /** The object's children, which reads can find too. */
  children?: KubeObject[];
  /** The default is `deleting` for an object that is being deleted, and otherwise `active`. */
  standing?: Standing;
  now?: Date;
  refusal?: string;
  /** The results of probes, by target. Any other is `unavailable`. */
  observations?: Record<string, Observation>;
  /** Answers `cx.changes`. By default each write changes the whole object. */
  changes?: (action: Action) => string[];
  /**
   * Makes the decision an admission review of `object`. Reads find that object, and not the old one. If it has only
   * `generateName: a-`, it gets the name `a-xxxxx`, and the request has no name.
   */
  review?: GivenReview<Reconciled>;
  purpose?: Purpose;
}

/** The request of an admission review. */
export interface GivenReview<Reconciled> {
  /** Makes it an update. Without one it is a create. */
  oldObject?: Reconciled;
  /** The default is `test-user`. */
  username?: string;
  /** The default is `system:authenticated` alone. */
  groups?: string[];
  /** The rest, such as `dryRun`. */
  request?: Omit<AdmissionRequest, "operation" | "kind" | "name" | "namespace">;
}

/** Calls `describe`, and then `reconcile`. */
export function decide<Config, Reconciled extends KubeObject>(
  module: Module<Config, Reconciled>,
  given: Given<Reconciled>,
): Plan {
  const config = readConfig(module.config, given.config ?? {});
  module.describe(config);
  const request = {
    module: module.name,
    cluster: "",
    standing: given.standing ?? (given.object.metadata.deletionTimestamp ? "deleting" : "active"),
    nowMs: given.now?.getTime() ?? Date.UTC(2026, 0),
    children: (given.children ?? []).map(refOf),
    clusters: {},
    refusal: given.refusal ?? null,
    review: given.review && reviewOf(given.object, given.review),
    purpose: given.purpose,
  };
  const object = given.review ? withName(given.object) : given.object;
  return module.reconcile(new Context(hostOf({ ...given, object }), request, structuredClone(object)), config);
}

function withName<Incoming extends KubeObject>(object: Incoming): Incoming {
  const { name, generateName = "" } = object.metadata;
  return { ...object, metadata: { ...object.metadata, name: name || `${generateName}xxxxx` } };
}

function reviewOf({ apiVersion, kind, metadata }: KubeObject, given: GivenReview<KubeObject>): Request["review"] {
  const [version = "", group = ""] = apiVersion.split("/").reverse();
  const user = given.request?.userInfo;
  const username = given.username ?? user?.username ?? "test-user";
  const groups = given.groups ?? user?.groups ?? ["system:authenticated"];
  const request: AdmissionRequest = {
    ...given.request,
    operation: given.oldObject ? "UPDATE" : "CREATE",
    userInfo: { ...user, username, groups },
    kind: { group, version, kind },
    name: metadata.name ?? "",
    namespace: metadata.namespace,
  };
  return structuredClone({ request, oldObject: given.oldObject ?? null });
}

function hostOf(given: Given<KubeObject>): Host {
  const objects = [given.object, ...(given.others ?? []), ...(given.children ?? [])];
  const key = ({ metadata }: KubeObject): string => `${metadata.namespace ?? ""} ${metadata.name}`;
  objects.sort((a, b) => (key(a) < key(b) ? -1 : 1));
  return {
    get(target) {
      const isIt = (object: KubeObject): boolean =>
        isOf(object, target) && object.metadata.name === target.name && isIn(object, target.namespace);
      return structuredClone(objects.find(isIt)) ?? null;
    },
    list: (query) => structuredClone(objects.filter((object) => isAmong(object, query))),
    changes: given.changes ?? (() => [""]),
    probe: ({ target }) => given.observations?.[target] ?? { state: "unavailable" },
    log: (level, message) => console[level](message),
  };
}

function isOf(object: KubeObject, kind: Kind): boolean {
  return object.apiVersion === kind.apiVersion && object.kind === kind.kind;
}

/** It takes an object with no namespace for a cluster-scoped one. */
function isIn({ metadata }: KubeObject, namespace: string | undefined): boolean {
  return !metadata.namespace || metadata.namespace === namespace;
}

function isAmong(object: KubeObject, query: Query): boolean {
  const { labels = {}, ownerReferences = [] } = object.metadata;
  return (
    isOf(object, query) &&
    (!query.namespace || isIn(object, query.namespace)) &&
    (!query.ownerUid || ownerReferences.some(({ uid }) => uid === query.ownerUid)) &&
    matches(query.selector ?? "", labels)
  );
}

// A comma between parentheses does not end a term.
const TERMS = /(?:[^,(]|\([^)]*\))+/g;
const TERM = /^\s*(!?)\s*([\w./-]+)\s*(?:(==?|!=|in\b|notin\b)\s*\(?([^()]*)\)?)?\s*$/;

function matches(selector: string, labels: Record<string, string>): boolean {
  return (selector.match(TERMS) ?? []).every((text) => {
    const [, negation, key, operator, values = ""] = TERM.exec(text) ?? [];
    if (!key) {
      throw new Error(`bad label selector \`${selector}\``);
    }
    const value = Object.hasOwn(labels, key) ? labels[key] : undefined;
    const holds = value !== undefined && (!operator || values.replaceAll(" ", "").split(",").includes(value));
    return holds !== (negation === "!" || operator === "!=" || operator === "notin");
  });
}
