apiVersion: trimtab.dev/v1
kind: Scenario
name: an App gets its Deployment
modules: [./takes-over.wasm]
files: [crd.yaml, samples.yaml]
steps:
  - expect:
      count: {Deployment/web: 1}
