apiVersion: trimtab.dev/v1
kind: Scenario
name: an App with an image is Ready
modules: [./gives-up.wasm]
files: [crd.yaml, samples.yaml]
steps:
  - expect:
      objects: [{kind: App, status: {conditions: [{type: Ready, status: "True"}]}}]
