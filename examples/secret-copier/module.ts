// The module of module.rs, in TypeScript. It takes the place of module.ts in the folder of
// `trimtab new --lang typescript`.

import { Action, defineModule, named } from "@trimtab/sdk";
import * as z from "zod";

const SECRET = { apiVersion: "v1", kind: "Secret" };
const NAMESPACE = { apiVersion: "v1", kind: "Namespace" };
/** On a copy: its original's name, so that a namesake of the original takes its copies over. */
const COPY_OF = "example.com/copy-of";

export default defineModule({
  name: "secret-copier",
  config: z.strictObject({
    from: z.string().describe("The namespace of the originals, which have the label `example.com/copy`."),
    to: z.string().describe("The label selector of the namespaces that get copies."),
  }),

  describe: ({ from, to }) => ({
    reconciles: [{ ...SECRET, verbs: ["patch"], namespaces: [from], selector: "example.com/copy" }],
    uses: [
      { ...SECRET, verbs: ["apply", "delete"], selector: COPY_OF },
      { ...NAMESPACE, selector: to },
    ],
    finalizer: "example.com/copies",
  }),

  reconcile(cx, { from, to }) {
    const original = cx.object;
    const { name } = original.metadata;
    const mark = name.slice(0, 63).replace(/[-.]+$/, "");
    const namespaces = cx.list({ ...NAMESPACE, selector: to }).map(({ metadata }) => metadata);
    const marked = cx.list({ ...SECRET, selector: `${COPY_OF}=${mark}` });
    const copies = marked.filter((copy) => copy.metadata.name === name);
    // A stale read must neither copy an original that is gone, nor delete the copies of its namesake.
    const confirm = Action.assert(original).ifUnchanged(original);

    if (cx.standing !== "active") {
      // A cache may lack a copy that was just made. The server must confirm that there is none.
      const places = namespaces.map((namespace) => named(SECRET, namespace.name, name));
      const unseen = places.filter((place) => !cx.get(place)).map(Action.assert);
      const deletes = copies.map((copy) => Action.delete(copy));
      return { reason: "its copies go with it", actions: [confirm, ...unseen, ...deletes, Action.removeFinalizer()] };
    }

    const live = namespaces.filter((namespace) => !namespace.deletionTimestamp && namespace.name !== from);
    const wanted = new Set(live.map((namespace) => namespace.name));
    const body = { metadata: { labels: { [COPY_OF]: mark } }, type: original.type, data: original.data };
    const actions = [Action.addFinalizer(), confirm];
    for (const namespace of wanted) {
      const place = named(SECRET, namespace, name);
      actions.push(Action.apply(place, body).force().independent());
    }
    for (const copy of copies) {
      if (!wanted.has(copy.metadata.namespace ?? "")) {
        actions.push(Action.delete(copy));
      }
    }
    return { reason: `it belongs in ${wanted.size} other namespaces`, actions };
  },
});
