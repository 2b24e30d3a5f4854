import type { KubeObject } from "./object.ts";

export type Operation = "CREATE" | "UPDATE";

/**
 * Which part of a plan the host will use: only the violations, or only the changes to the reconciled object.
 * A module may ignore it, since it only saves work.
 */
export type Purpose = "judge" | "mutate";

/** Kubernetes' own without its objects, as `request` is in a ValidatingAdmissionPolicy. What is empty may be absent. */
export interface AdmissionRequest {
  operation: Operation;
  userInfo?: { username?: string; uid?: string; groups?: string[]; extra?: Record<string, string[]> };
  kind?: { group?: string; version: string; kind: string };
  resource?: { group?: string; version: string; resource: string };
  subResource?: string;
  name?: string;
  namespace?: string | undefined;
  dryRun?: boolean;
  options?: Record<string, unknown>;
}

/**
 * A request to store the reconciled object, as admission sees it. The plan's violations refuse it or warn, and the
 * plan's changes to that object become the patch.
 */
export class Review<Reconciled extends KubeObject = KubeObject> {
  readonly operation: Operation;
  /** That of the user who sent the request. */
  readonly username: string;
  /** Those of the user who sent the request. */
  readonly groups: string[];
  /** The server will store nothing. */
  readonly isDryRun: boolean;

  constructor(
    readonly request: AdmissionRequest,
    /** The stored object, or null for a create. */
    readonly oldObject: Reconciled | null,
  ) {
    this.operation = request.operation;
    this.username = request.userInfo?.username ?? "";
    this.groups = request.userInfo?.groups ?? [];
    this.isDryRun = request.dryRun ?? false;
  }
}
