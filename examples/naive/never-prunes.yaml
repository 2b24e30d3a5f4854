apiVersion: trimtab.dev/v1
kind: Scenario
name: an App with a port gets a Service
modules: [./never-prunes.wasm]
files: [crd.yaml, samples.yaml]
steps:
  - expect:
      objects: [{kind: Service, spec: {ports: [{port: 8080}]}}]
