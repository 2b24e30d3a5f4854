import type { Action } from "./action.ts";
import { inCluster, type Kind, type KubeObject, type Ref } from "./object.ts";
import { type AdmissionRequest, type Purpose, Review } from "./review.ts";

/** Why an object is reconciled. Without the module's finalizer that is always `active`. */
export type Standing = "active" | "deleting" | "unselected";

export type Level = "debug" | "info" | "warn" | "error";

/** A set of objects of one kind. Each other field narrows it. */
export interface Query extends Kind {
  namespace?: string | undefined;
  /** A label selector, such as `app=web,tier in (a,b)`. */
  selector?: string;
  /** One that an owner reference must have. */
  ownerUid?: string | undefined;
}

/** Asks whether something outside the cluster is reachable. */
export interface Probe {
  /** An `http://`, `https://` or `tcp://` address. */
  target: string;
  /** PEM certificates to trust in place of the system's. */
  ca?: string;
  /** The pause between two tries. The default is 30 seconds. */
  intervalMs?: number;
  /** How long one try may take. The default is 5 seconds. */
  timeoutMs?: number;
}

/** The latest result of a probe. */
export type Observation =
  | { state: "pending" | "unavailable" | "connected" }
  | { state: "replied"; status: number; body: string; truncated: boolean }
  | { state: "failed"; cause: string };

/** What is behind a context. */
export interface Host {
  get(target: Ref): KubeObject | null;
  list(query: Query): KubeObject[];
  changes(action: Action): string[];
  probe(probe: Probe): Observation;
  log(level: Level, message: string): void;
}

/** What the host tells of a decision. */
export interface Request {
  module: string;
  cluster: string;
  standing: Standing;
  nowMs: number;
  children: Ref[];
  clusters: Record<string, string | null>;
  refusal: string | null;
  unmutated?: KubeObject;
  absentKinds?: Kind[];
  review?: { request: AdmissionRequest; oldObject: KubeObject | null } | undefined;
  purpose?: Purpose | undefined;
}

/**
 * One decision's input, and its window on the cluster.
 *
 * The host decides again whenever an answer changes, so a module declares no watches. A read outside the
 * manifest ends the decision.
 */
export class Context<Reconciled extends KubeObject = KubeObject> {
  /** The one to decide about. */
  readonly object: Reconciled;
  /** That object as it would be without the module's mutations. Work their values out from it. */
  readonly unmutated: Reconciled;
  readonly standing: Standing;
  /** The name that the module writes under. */
  readonly module: string;
  readonly now: Date;
  /** The object's children that this module keeps, and that are not being deleted. */
  readonly childRefs: Ref[];
  /** The others that the module may name, each with the namespace that it is kept to. */
  readonly clusters: Record<string, string | null>;
  /** What failed in the object's previous plan, if a condition should report that. */
  readonly refusal: string | null;
  /** Only at admission. There an object with only `generateName: a-` has the name `a-xxxxx`. */
  readonly review: Review<Reconciled> | undefined;
  /** An ordinary decision has none. */
  readonly purpose: Purpose | undefined;
  private readonly absentKinds: Kind[];

  constructor(
    private readonly host: Host,
    request: Request,
    object: Reconciled,
  ) {
    this.object = inCluster(object, request.cluster);
    this.unmutated = request.unmutated ? inCluster(request.unmutated as Reconciled, request.cluster) : this.object;
    this.standing = request.standing;
    this.module = request.module;
    this.now = new Date(request.nowMs);
    this.childRefs = request.children;
    this.clusters = request.clusters;
    this.refusal = request.refusal;
    this.absentKinds = request.absentKinds ?? [];
    this.review = request.review && new Review(request.review.request, request.review.oldObject as Reconciled | null);
    this.purpose = request.purpose;
  }

  /** Whether the server has a kind that the manifest marks as optional. */
  serves({ apiVersion, kind, cluster }: Kind): boolean {
    const isSame = (own: Kind) =>
      own.apiVersion === apiVersion && own.kind === kind && (own.cluster ?? "") === (cluster ?? "");
    return !this.absentKinds.some(isSame);
  }

  /** One object, if it exists. */
  get<T extends KubeObject = KubeObject>(target: Ref): T | undefined {
    const found = this.host.get(target) as T | null;
    return found ? inCluster(found, target.cluster) : undefined;
  }

  /** The matching objects, sorted by namespace and name. */
  list<T extends KubeObject = KubeObject>(query: Query): T[] {
    return this.host.list(query).map((found) => inCluster(found as T, query.cluster));
  }

  /** The objects of `childRefs`. */
  children<T extends KubeObject = KubeObject>(): T[] {
    return this.childRefs.flatMap((ref) => this.get<T>(ref) ?? []);
  }

  /** The JSON pointers of the fields that a write would change. `""` stands for the whole object. */
  changes(action: Action): string[] {
    return this.host.changes(action);
  }

  /** The latest result of a probe. It never waits, and needs the `live` world. */
  probe(probe: Probe): Observation {
    return this.host.probe(probe);
  }

  /** Writes a line to the host's log, as `console` does. */
  log(level: Level, message: string): void {
    this.host.log(level, message);
  }
}
