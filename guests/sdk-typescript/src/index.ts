/**
 * Write a Trimtab module as two plain functions.
 *
 * `describe` says what the module touches, and `reconcile` turns one object into a plan. Neither does I/O, so
 * `@trimtab/sdk/testing` can run both natively.
 */

export { Action, type Condition } from "./action.ts";
export type { Context, Observation, Probe, Query, Standing } from "./context.ts";
export { type Access, type Manifest, operator } from "./manifest.ts";
export { defineModule, type Module, ModuleError } from "./module.ts";
export { type Kind, type KubeObject, type Metadata, named, type Ref, refOf, type Target } from "./object.ts";
export type { Plan, Severity, Violation, Wanted } from "./plan.ts";
export type { AdmissionRequest, Operation, Purpose, Review } from "./review.ts";
