// The module of module.rs, in TypeScript. It takes the place of module.ts in the folder of
// `trimtab new --lang typescript`.

import { type Context, defineModule, type KubeObject, operator } from "@trimtab/sdk";

const DEPLOYMENT = { apiVersion: "apps/v1", kind: "Deployment" };
const SERVICE = { apiVersion: "v1", kind: "Service" };

interface Website extends KubeObject {
  spec: { image: string; port?: number };
}

interface Workload extends KubeObject {
  status?: { availableReplicas?: number };
}

export default defineModule({
  name: "website",
  describe: () => operator({ apiVersion: "example.com/v1", kind: "Website" }, [DEPLOYMENT, SERVICE]),

  reconcile(cx: Context<Website>) {
    const { image, port } = cx.object.spec;
    const metadata = { name: cx.object.metadata.name };
    const labels = { "example.com/website": metadata.name };
    const template = { metadata: { labels }, spec: { containers: [{ name: "web", image }] } };

    const children: object[] = [{ ...DEPLOYMENT, metadata, spec: { selector: { matchLabels: labels }, template } }];
    if (port) {
      children.push({ ...SERVICE, metadata, spec: { selector: labels, ports: [{ port }] } });
    }

    const available = cx.children<Workload>().reduce((sum, child) => sum + (child.status?.availableReplicas ?? 0), 0);
    return { wanted: { children, status: { available }, reportReady: true } };
  },
});
