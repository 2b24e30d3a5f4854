/** A kind of object. */
export interface Kind {
  apiVersion: string;
  kind: string;
  /** One that the ReconcileModule names. The default is the host's own. */
  cluster?: string | undefined;
}

/** Refers to one object. */
export interface Ref extends Kind {
  /** It is ignored for a cluster-scoped kind. */
  namespace?: string | undefined;
  name: string;
}

export interface Metadata {
  name: string;
  generateName?: string;
  namespace?: string;
  uid?: string;
  resourceVersion?: string;
  generation?: number;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  finalizers?: string[];
  ownerReferences?: { apiVersion: string; kind: string; name: string; uid: string; controller?: boolean }[];
  creationTimestamp?: string;
  deletionTimestamp?: string;
}

/** An object as it was read. Extend it with the fields that you use. */
export interface KubeObject {
  apiVersion: string;
  kind: string;
  metadata: Metadata;
  [field: string]: unknown;
}

/** A reference, or an object, which stands for its own. */
export type Target = Ref | KubeObject;

/** The cluster that each object was read from, if it is not the host's own. */
const clusters = new WeakMap<KubeObject, string>();

export function inCluster<T extends KubeObject>(object: T, cluster: string | undefined): T {
  if (cluster) {
    clusters.set(object, cluster);
  }
  return object;
}

/** Refers to one object of a kind. */
export function named(kind: Kind, namespace: string | undefined, name: string): Ref {
  return { apiVersion: kind.apiVersion, kind: kind.kind, cluster: kind.cluster, namespace, name };
}

export function refOf(target: Target): Ref {
  if (!("metadata" in target)) {
    return target;
  }
  const kind = { apiVersion: target.apiVersion, kind: target.kind, cluster: clusters.get(target) };
  return named(kind, target.metadata.namespace, target.metadata.name);
}
