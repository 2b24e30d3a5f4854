apiVersion: trimtab.dev/v1
kind: Scenario
name: an App gets its ClusterRole
modules: [./far-child.wasm]
files: [crd.yaml, samples.yaml]
steps:
  - expect:
      count: {ClusterRole/web: 1}
