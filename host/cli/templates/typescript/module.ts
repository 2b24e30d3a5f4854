// Gives each ConfigMap a team.

import { Action, defineModule } from "@trimtab/sdk";
import * as z from "zod";

export default defineModule({
  name: "MODULE_NAME",
  description: "Gives each ConfigMap a team",
  config: z.strictObject({
    team: z.string().describe("The team of a ConfigMap that names none."),
  }),

  // Says what the module touches. The host refuses anything else.
  describe: () => ({ reconciles: [{ apiVersion: "v1", kind: "ConfigMap", verbs: ["patch"] }] }),

  // Decides about one object.
  reconcile({ object }, config) {
    const team = object.metadata.labels?.team;
    if (team) {
      return { reason: `it belongs to ${team}` };
    }
    const label = { metadata: { labels: { team: config.team } } };
    // Someone may give it a team between this decision and its write.
    return { reason: "it has no team", actions: [Action.patch(object, label).ifUnchanged(object)] };
  },
});
