// Builds a component: `tsx build.ts ENTRY WORLD OUTPUT`. The world is `pure`, `live` or `metacontroller`.

import { writeFile } from "node:fs/promises";
import { SourceMap } from "node:module";
import { dirname, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { componentize } from "componentize-qjs";
import { build, type Plugin } from "esbuild";

const sdk = dirname(fileURLToPath(import.meta.url));

function entrySource(entry: string, world: string): string {
  const from = (path: string): string => JSON.stringify(resolve(sdk, path));
  const isHook = world === "metacontroller";
  return [
    `import ${from("component/globals.ts")};`,
    `import { exportsOf } from ${from(isHook ? "component/webhook.ts" : "component/guest.ts")};`,
    `import module from ${from(resolve(entry))};`,
    world === "live" ? 'import probes from "trimtab:reconcile-json/probes@0.1.0";' : "const probes = undefined;",
    `export const ${isHook ? "webhook" : "guest"} = exportsOf(module, probes);`,
  ].join("\n");
}

const refuseCrypto: Plugin = {
  name: "trimtab",
  setup(bundler): void {
    const text = "a module has no `crypto`; for a random value, have the host put one into a Secret, with `bindRandom`";
    bundler.onResolve({ filter: /^(node:)?crypto$/ }, () => ({ errors: [{ text }] }));
  },
};

/** By line of `code`, the author's file and line. Libraries are left out, so that an error names their caller. */
function authorsLines(code: string, map: SourceMap): Record<number, string> {
  const places: Record<number, string> = {};
  for (const [index, line] of code.split("\n").entries()) {
    const entry = map.findEntry(index, Math.max(line.search(/\S/), 0));
    if (!("originalSource" in entry) || entry.generatedLine !== index) {
      continue;
    }
    const source = entry.originalSource;
    if (!source.includes("node_modules/") && !resolve(source).startsWith(sdk)) {
      places[index + 1] = `${source}:${entry.originalLine + 1}`;
    }
  }
  return places;
}

async function bundle(entry: string, world: string): Promise<string> {
  const { outputFiles } = await build({
    stdin: { contents: entrySource(entry, world), resolveDir: process.cwd() },
    outfile: "module.js",
    bundle: true,
    write: false,
    format: "esm",
    target: "es2022",
    sourcemap: "external",
    external: ["trimtab:*"],
    // QuickJS's own `await` would never resume.
    supported: { "async-await": world !== "metacontroller" },
    plugins: [refuseCrypto],
  });
  const text = (ending: string): string => outputFiles.find(({ path }) => path.endsWith(ending))?.text ?? "";
  const lines = authorsLines(text(".js"), new SourceMap(JSON.parse(text(".map"))));
  return `${text(".js")}\nglobalThis.TRIMTAB_LINES = ${JSON.stringify(lines)};\n`;
}

const [entry = "module.ts", world = "pure", output = "module.wasm"] = process.argv.slice(2);
// esbuild prints its own errors.
const jsSource = await bundle(entry, world).catch(() => process.exit(1));
const { component } = await componentize({ witPath: resolve(sdk, "wit/json"), world, jsSource, sync: true });
await writeFile(output, component);
