import { type KubeObject, type Ref, refOf, type Target } from "./object.ts";

/** What a module says about one aspect of an object. */
export interface Condition {
  type: string;
  /** Null is Unknown. */
  status: boolean | null;
  /** One UpperCamelCase word. */
  reason: string;
  message?: string;
}

interface Options {
  bindings?: object[];
  leaveAlone?: string[];
  [name: string]: unknown;
}

/**
 * One step of a plan. The host does not send a write that would change nothing, and guards each write so that it
 * can neither resurrect an object nor land on a namesake.
 */
export class Action {
  private constructor(
    readonly verb: string,
    readonly target?: Ref,
    readonly body?: object,
    readonly options: Options = {},
  ) {}

  /** Makes an object that will never be applied, such as a Job. The body needs no name or kind. */
  static create(target: Target, body: object): Action {
    return new Action("create", refOf(target), body);
  }

  /** Creates the object or sets the body's fields, and removes those that the module no longer applies. */
  static apply(target: Target, body: object): Action {
    return new Action("apply", refOf(target), body);
  }

  /** Sends a JSON merge patch: maps merge, null removes, and a list is replaced whole. */
  static patch(target: Target, patch: object): Action {
    return new Action("patch", refOf(target), patch);
  }

  /** Sends a JSON patch. */
  static jsonPatch(
    target: Target,
    operations: { op: "add" | "remove" | "replace" | "test"; path: string; value?: unknown }[],
  ): Action {
    return new Action("jsonPatch", refOf(target), operations);
  }

  /**
   * Keeps `fields` on the reconciled object. Maps merge, and lists merge by their schema's keys. It needs the
   * manifest's `mutates`.
   *
   * A plan's mutations are all that is wanted: each field that they no longer name goes back to what it was, unless
   * someone has written it since. A plan with none leaves the fields as they are.
   */
  static mutate(fields: object): Action {
    return new Action("mutate", undefined, fields);
  }

  /** Deletes the object, and treats what it owns as `propagation` says. */
  static delete(target: Target, propagation: "Background" | "Foreground" | "Orphan" = "Background"): Action {
    return new Action("delete", refOf(target)).with({ propagation });
  }

  /** Records an Event. It is dropped from a plan whose writes all change nothing. */
  static event(about: Target, reason: string, message: string): Action {
    return new Action("event", refOf(about)).with({ reason, message });
  }

  /** Records an Event of the type Warning. */
  static warning(about: Target, reason: string, message: string): Action {
    return Action.event(about, reason, message).with({ warning: true });
  }

  /** Checks on the server that the target is the object that was read, or is missing if it was. */
  static assert(target: Target): Action {
    return new Action("assert", refOf(target));
  }

  /** Applies a child of the reconciled object. The host marks it, and deletes it with its owner. */
  static child(target: Target, body: object): Action {
    return new Action("child", refOf(target), body);
  }

  /** A child that is made when it is missing, and never changed. */
  static createOnlyChild(target: Target, body: object): Action {
    return Action.child(target, body).with({ createOnly: true });
  }

  /** Deletes each child that is neither in `keep` nor written by this plan. */
  static pruneChildren(keep: Target[] = []): Action {
    return new Action("pruneChildren").with({ keep: keep.map(refOf) });
  }

  /**
   * Merges `fields` into the reconciled object's status, and sets conditions and `observedGeneration`.
   * Put it last, so that it never claims work that failed.
   */
  static setStatus(fields: object, conditions: Condition[] = []): Action {
    return new Action("setStatus", undefined, fields, { conditions });
  }

  /** Adds the manifest's finalizer. Put it before the work that the finalizer will undo. */
  static addFinalizer(): Action {
    return new Action("addFinalizer");
  }

  /** Removes the manifest's finalizer. Put it after the clean-up, so that it stays if that fails. */
  static removeFinalizer(): Action {
    return new Action("removeFinalizer");
  }

  /** Sends an apply or a patch to the status subresource. The body still starts with `status`. */
  onStatus(): Action {
    return this.with({ onStatus: true });
  }

  /** Lets an apply take fields from other managers. */
  force(): Action {
    return this.with({ force: true });
  }

  /** Has an apply set the fields at these JSON pointers only when it creates the target. */
  leaveAlone(...pointers: string[]): Action {
    return this.with({ leaveAlone: [...(this.options.leaveAlone ?? []), ...pointers] });
  }

  /** Fails if the target has changed since it was read. */
  ifUnchanged({ metadata }: KubeObject): Action {
    return this.with({ precondition: { uid: metadata.uid, resourceVersion: metadata.resourceVersion } });
  }

  /** Fails if the target exists. */
  ifAbsent(): Action {
    return this.with({ precondition: { absent: true } });
  }

  /** Gives the action its try even if an adjacent independent one fails. */
  independent(): Action {
    return this.with({ independent: true });
  }

  /** Has a child stay when it is no longer wanted, and when its owner goes. */
  retain(): Action {
    return this.with({ retain: true });
  }

  /** Has adjacent such writes tried by dry run first. If the server refuses one, none is sent. */
  preflight(): Action {
    return this.with({ preflight: true });
  }

  /**
   * Saves the decision that follows this write, if its result is what the host foresaw. It must be the plan's only
   * write to an object that exists.
   */
  finalWrite(): Action {
    return this.with({ final: true });
  }

  /** Has the host put the generation that results from the plan's action at the index `of` into the body. */
  bindGeneration(of: number, pointer: string): Action {
    return this.bind({ generation: { of, pointer } });
  }

  /** Has the host put the uid that results from the plan's action at the index `of` into the body. */
  bindUid(of: number, pointer: string): Action {
    return this.bind({ uid: { of, pointer } });
  }

  /**
   * Has the host put random characters at a key of a Secret's data. The action must create the Secret, or be
   * `ifUnchanged`.
   */
  bindRandom(key: string, length: number, alphabet: string): Action {
    return this.bind({ random: { key, length, alphabet } });
  }

  private bind(binding: object): Action {
    return this.with({ bindings: [...(this.options.bindings ?? []), binding] });
  }

  private with(options: Options): Action {
    return new Action(this.verb, this.target, this.body, { ...this.options, ...options });
  }

  toJSON(): object {
    return { verb: this.verb, target: this.target, body: this.body, ...this.options };
  }
}
