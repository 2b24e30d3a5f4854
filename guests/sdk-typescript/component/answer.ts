import { ModuleError } from "../src/module.ts";

/** The JSON of what `call` returns or throws. */
export function answer(call: () => unknown): string {
  try {
    return JSON.stringify({ ok: call() });
  } catch (error) {
    if (error instanceof ModuleError) {
      return JSON.stringify({ error: error.message, retry: error.options.retry ?? false });
    }
    const message =
      error instanceof Error ? `${error.name}${authorsLine(error.stack ?? "")}: ${error.message}` : String(error);
    return JSON.stringify({ error: `it threw ${message}`, retry: true });
  }
}

/** The innermost line of a stack that is the author's own. */
export function authorsLine(stack: string): string {
  for (const [, line = ""] of stack.matchAll(/:(\d+):\d+\)?$/gm)) {
    const place = TRIMTAB_LINES[line];
    if (place) {
      return ` at ${place}`;
    }
  }
  return "";
}
