async function worker(pool, index) {
  const name = `${pool.metadata.name}-${index}`;
  const labels = { worker: name };
  const containers = [{ name: "worker", image: `registry.example/worker:${pool.spec.version}` }];
  const spec = { selector: { matchLabels: labels }, template: { metadata: { labels }, spec: { containers } } };
  return { apiVersion: "apps/v1", kind: "Deployment", metadata: { name }, spec };
}

module.exports = async (context) => {
  const { parent, children, finalizing } = context.request.body;
  const workers = Object.keys(children["Deployment.apps/v1"]);
  if (finalizing) {
    return { status: 200, body: { children: [], finalized: workers.length === 0 } };
  }

  const metadata = { name: parent.metadata.name };
  const data = { version: parent.spec.version.trim() };
  const wanted = await Promise.all(Array.from({ length: parent.spec.size }, (_, index) => worker(parent, index)));
  wanted.push({ apiVersion: "v1", kind: "Secret", metadata, immutable: true, stringData: data });
  wanted.push({ apiVersion: "v1", kind: "ConfigMap", metadata, data });
  return { status: 200, body: { children: wanted, status: { workers } } };
};
