apiVersion: trimtab.dev/v1
kind: Scenario
name: a hook is shown what it asks for, and a key with no meaning is refused
modules: [module.yaml]
set: {related: [{apiVersion: v1, resource: secrets}, {apiVersion: v1, resource: nodes}]}
files: [state.yaml]
objects:
  - {apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {shares: "yes"}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: bank}}
  - {apiVersion: v1, kind: Secret, metadata: {name: key, namespace: shop}}
  - {apiVersion: v1, kind: Secret, metadata: {name: key, namespace: bank}}
  - apiVersion: example.com/v1
    kind: Order
    metadata: {name: a}
    spec:
      related: [{apiVersion: v1, resource: secrets, namespaceSelector: {matchLabels: {shares: "yes"}}}]
steps:
  - expect:
      objects: [{kind: Order, metadata: {name: a}, status: {related: [shop/key]}}]
  - patch: {kind: Namespace, metadata: {name: bank, labels: {shares: "yes"}}}
  - expect:
      objects: [{kind: Order, metadata: {name: a}, status: {related: [bank/key, shop/key]}}]
  - patch: {kind: Order, metadata: {name: a}, spec: {alsoReturns: {childs: []}}}
  - expect:
      errors: ["the sync hook's response is not valid: `childs` is none of its keys"]
  - patch:
      kind: Order
      metadata: {name: a}
      spec: {related: [{apiVersion: v1, resource: nodes, namespaceSelector: {}}]}
  - expect:
      errors: ["has a `namespaceSelector` for Node (v1), which is cluster-scoped"]
