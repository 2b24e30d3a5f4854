// The globals that a module would expect, and that QuickJS lacks.

import host from "trimtab:reconcile-json/host@0.1.0";

function logger(level: string): (...values: unknown[]) => void {
  const text = (value: unknown): string =>
    typeof value === "object" && !(value instanceof Error) ? JSON.stringify(value) : String(value);
  return (...values) => host.log(level, values.map(text).join(" "));
}

function refuseRandom(): never {
  throw new Error(
    "a module has no secure random source; have the host put a random value into a Secret, with `bindRandom`",
  );
}

Object.assign(globalThis, {
  console: {
    debug: logger("debug"),
    log: logger("info"),
    info: logger("info"),
    warn: logger("warn"),
    error: logger("error"),
  },
  crypto: { getRandomValues: refuseRandom, randomUUID: refuseRandom },
  structuredClone: (value: unknown): unknown => JSON.parse(JSON.stringify(value)),
});
