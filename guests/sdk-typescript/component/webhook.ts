// Exports a hook for Metacontroller's Node.js server as `trimtab:reconcile-json/webhook`.

import { ModuleError } from "../src/module.ts";
import { answer, authorsLine } from "./answer.ts";
import { EagerPromise } from "./promise.ts";

type Hook = (context: { request: { url: string; body: unknown } }) => unknown;

function post(hooks: Hook | Record<string, Hook>, url: string, body: unknown): unknown {
  const name = url.slice(url.lastIndexOf("/") + 1) || "sync";
  const hook = typeof hooks === "function" ? hooks : hooks[name];
  if (!hook) {
    throw new ModuleError(`hook.js exports neither a function, nor \`${name}\` for ${url}`);
  }

  const { outcome } = EagerPromise.resolve(hook({ request: { url, body } }));
  if (!outcome) {
    throw new ModuleError("the hook waits for something, and a module can wait for nothing");
  }
  if (!outcome.isFulfilled) {
    throw outcome.value;
  }
  const response = outcome.value as { status?: number; body: unknown };
  if ((response.status ?? 200) !== 200) {
    // Metacontroller's own examples answer with the stack of what they have caught.
    const text = typeof response.body === "string" ? response.body : JSON.stringify(response.body);
    const place = authorsLine(text);
    throw new ModuleError(`the hook answered ${url} with ${response.status}${place || `: ${text}`}`, { retry: true });
  }
  return typeof response.body === "string" ? JSON.parse(response.body) : response.body;
}

export function exportsOf(hooks: Hook | Record<string, Hook>): object {
  return { post: (path: string, request: string): string => answer(() => post(hooks, path, JSON.parse(request))) };
}
