apiVersion: trimtab.dev/v1
kind: Scenario
name: a tenant's defaults go when its label goes
modules: [module.yaml]
files: [state.yaml]
steps:
  - expect:
      objects:
        - {kind: ResourceQuota, metadata: {name: defaults, namespace: shop}, spec: {hard: {pods: "50"}}}
        - {kind: Namespace, metadata: {name: shop, labels: {pod-security.kubernetes.io/warn: baseline}}}
      count: {ResourceQuota: 1, NetworkPolicy: 1}
  - patch: {kind: Namespace, metadata: {name: shop, labels: {tier: null}}}
  - expect:
      absent: [ResourceQuota, NetworkPolicy]
      objects:
        - {kind: Namespace, metadata: {name: shop, labels: {pod-security.kubernetes.io/warn: null}}}
