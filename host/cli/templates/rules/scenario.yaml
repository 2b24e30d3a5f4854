apiVersion: trimtab.dev/v1
kind: Scenario
name: a tenant gets a quota, and must name its team
modules: [module.yaml]
files: [state.yaml]
steps:
  - expect:
      objects: [{kind: ResourceQuota, metadata: {name: defaults, namespace: shop}}]
      violations: [{rule: team, object: Namespace/shop}]
  - patch: {kind: Namespace, metadata: {name: shop, labels: {team: payments}}}
  - expect:
      violations: []
  - patch: {kind: Namespace, metadata: {name: shop, labels: {tier: null}}}
  - expect:
      absent: [ResourceQuota]
