import type { Context } from "./context.ts";
import type { Manifest } from "./manifest.ts";
import type { KubeObject } from "./object.ts";
import type { Plan } from "./plan.ts";

/** The part of Standard Schema and Standard JSON Schema that is used. zod and others implement both. */
export interface ConfigSchema<Config> {
  "~standard": {
    validate(value: unknown): Validated<Config> | Promise<unknown>;
    jsonSchema: { input(options: { target: "draft-2020-12" }): object };
    types?: { output: Config } | undefined;
  };
}

type Validated<Config> =
  | { value: Config; issues?: undefined }
  | { issues: readonly { message: string; path?: readonly unknown[] | undefined }[] };

/** Reconcile logic. The build takes it from the default export of its entry file. */
export interface Module<Config, Reconciled extends KubeObject = KubeObject> {
  /** The default name, and so the field manager. */
  name: string;
  version?: string;
  description?: string;
  /** Gives the config its type, its schema and its defaults. */
  config?: ConfigSchema<Config>;
  describe(config: Config): Manifest;
  reconcile(cx: Context<Reconciled>, config: Config): Plan;
}

/** Gives a module as it is, so that the config's type is inferred. */
export function defineModule<Config, Reconciled extends KubeObject = KubeObject>(
  module: Module<Config, Reconciled>,
): Module<Config, Reconciled> {
  return module;
}

/**
 * Refuses a config, or says that no decision can be made. The host waits for a change, or with `retry` tries
 * again with backoff. Any other exception counts as a bug, and is shown with its line.
 */
export class ModuleError extends Error {
  constructor(
    message: string,
    readonly options: { retry?: boolean } = {},
  ) {
    super(message);
  }
}

export function readConfig<Config>(schema: ConfigSchema<Config> | undefined, given: unknown): Config {
  const result = schema ? schema["~standard"].validate(given) : { value: given as Config };
  if (result instanceof Promise) {
    throw new ModuleError("the config's schema may not be asynchronous");
  }
  if (result.issues) {
    const causes = result.issues.map(({ path, message }) => (path?.length ? `${path.join(".")}: ${message}` : message));
    throw new ModuleError(causes.join("; "));
  }
  return result.value;
}
