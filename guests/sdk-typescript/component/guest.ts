// Exports a module as `trimtab:reconcile-json/guest`.

import host from "trimtab:reconcile-json/host@0.1.0";
import { Context, type Host } from "../src/context.ts";
import { type Module, readConfig } from "../src/module.ts";
import { answer } from "./answer.ts";

const NO_CONFIG = { type: "object", additionalProperties: false };

function realHost(probes?: { probe(check: string): string }): Host {
  return {
    get: (target) => JSON.parse(host.get(JSON.stringify(target))),
    list: (query) => JSON.parse(host.list(JSON.stringify(query))),
    changes: (action) => JSON.parse(host.changes(JSON.stringify(action))),
    log: (level, message) => host.log(level, message),
    probe(probe) {
      if (!probes) {
        throw new Error("a probe needs the live world: set WORLD to live in the Makefile");
      }
      return JSON.parse(probes.probe(JSON.stringify(probe)));
    },
  };
}

/** This runs during the build, and each call starts from the memory that it leaves. */
export function exportsOf(module: Module<unknown>, probes?: { probe(check: string): string }): object {
  const { name, version = "0.1.0", description = "", config: schema } = module;
  const configSchema = schema?.["~standard"].jsonSchema.input({ target: "draft-2020-12" }) ?? NO_CONFIG;
  // A schema may compile itself on first use.
  schema?.["~standard"].validate({});
  const imports = realHost(probes);

  return {
    info: (): string => answer(() => ({ name, version, description, configSchema })),
    describe: (config: string): string => answer(() => module.describe(readConfig(schema, JSON.parse(config)))),
    reconcile: (request: string, object: string, config: string): string =>
      answer(() => {
        const cx = new Context(imports, JSON.parse(request), JSON.parse(object));
        const plan = module.reconcile(cx, readConfig(schema, JSON.parse(config)));
        if (plan instanceof Promise) {
          throw new Error("`reconcile` may not be async: a module does no I/O, and has nothing to wait for");
        }
        return plan;
      }),
  };
}
