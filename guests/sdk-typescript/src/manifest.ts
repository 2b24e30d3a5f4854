import type { Kind } from "./object.ts";

/** Some objects, which the module may read, and the writes that it may make to them. */
export interface Access extends Kind {
  verbs?: ("create" | "apply" | "patch" | "delete" | "status")[];
  /** Only in these namespaces. */
  namespaces?: string[];
  /** Only with these names. */
  names?: string[];
  /** Only with these labels, as in `app=web`. */
  selector?: string;
  /** All that the module is shown of this kind beside the metadata, such as `spec.replicas`. */
  fields?: string[];
  /** For Pods in `reconciles`: also shows each workload's Pod template as a Pod. The host takes only its violations. */
  podTemplates?: boolean;
}

/** Everything that a module touches. The host watches these kinds, and refuses anything else. */
export interface Manifest {
  /** The objects that `reconcile` is called for. */
  reconciles: Access[];
  /** The other objects that the module reads or writes. */
  uses?: Access[];
  /** The objects that the host keeps for each reconciled one. */
  children?: {
    kinds: Kind[];
    /** Lets a child be outside its owner's namespace. */
    otherNamespaces?: boolean;
    /** Has an owner that leaves the selector reconciled, so that it can drop its children. */
    pruneUnselected?: boolean;
  };
  /** Has each object decided again after this long, even if nothing changed. */
  resyncSeconds?: number;
  /** An object that has it is still reconciled while it is being deleted or has left the selector. */
  finalizer?: string;
  /** The kinds whose CRDs the module may install, so that it starts without them. */
  defines?: Kind[];
  /** The kinds that the server may lack. `Context.serves` tells whether it has one. */
  optional?: Kind[];
  /** The condition Ready is the module's, so the host sets it to False while a decision fails. */
  reportsReady?: boolean;
  /** The CustomResourceDefinitions that the module carries. */
  crds?: object[];
  reportsViolations?: boolean;
  /** Whether it uses `Action.mutate`. It needs `patch` on the objects that it reconciles, and must not apply them. */
  mutates?: boolean;
  /** Tells `trimtab check` what is meant to depend on the past. */
  history?: {
    /** Those whose objects may differ from a new owner's. The reconciled kind stands for its status. */
    kinds?: Kind[];
    /** JSON pointers into the owner, for some values of which the module leaves things as they are. */
    fields?: string[];
    /** The kinds whose objects stay once they are no longer wanted, or their owner goes. */
    outlive?: Kind[];
  };
}

/** The manifest of a module that keeps children of these kinds for each owner: see `Wanted`. */
export function operator(owner: Kind, children: Kind[]): Manifest {
  return { reconciles: [{ ...owner, verbs: ["patch", "status"] }], children: { kinds: children } };
}
