import type { Action, Condition } from "./action.ts";

/** The result of one decision. Its actions run in order, and stop at the first failure. */
export interface Plan {
  /** One line that says why, also when there is nothing to do. */
  reason?: string;
  actions?: Action[];
  /** Is carried out after the actions. */
  wanted?: Wanted;
  violations?: Violation[];
  /** Asks for another decision. A change to what the module read needs no such request. */
  requeueMs?: number;
}

/**
 * The children and the status that an owner wants. The host creates, updates and prunes the children.
 * It writes the status once they need no write.
 */
export interface Wanted {
  /** Whole manifests, or each an `Action.child` with its options. A manifest with no namespace goes into its owner's. */
  children: object[];
  /** Replaces every field but the conditions and `observedGeneration`. */
  status?: object;
  conditions?: Condition[];
  /** Has the host keep the condition Ready, from the children's readiness and the server's refusals. */
  reportReady?: boolean;
}

/** A rule that the reconciled object breaks. The manifest must say that it reports any. */
export interface Violation {
  rule: string;
  message: string;
  severity?: Severity;
  /** It never refuses a request, and never fails `trimtab plan`. */
  warn?: boolean;
}

/** How much a violation matters. */
export type Severity = "info" | "low" | "medium" | "high" | "critical";
