// The host's functions, as componentize-qjs provides them for `wit/json`.

declare module "trimtab:reconcile-json/host@0.1.0" {
  const host: {
    get(target: string): string;
    list(query: string): string;
    changes(action: string): string;
    log(level: string, message: string): void;
  };
  export default host;
}

/** By line of the bundle, the author's file and line. The build appends it. */
declare const TRIMTAB_LINES: Record<string, string>;
