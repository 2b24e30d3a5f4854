apiVersion: trimtab.dev/v1
kind: Scenario
name: an App gets one ConfigMap
modules: [./wide-prune.wasm]
files: [crd.yaml, samples.yaml]
steps:
  - expect:
      count: {ConfigMap/web-*: 1}
