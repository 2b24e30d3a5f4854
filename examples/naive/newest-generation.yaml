apiVersion: trimtab.dev/v1
kind: Scenario
name: a client can trust the observed generation
modules: [./newest-generation.wasm]
files: [crd.yaml]
objects:
  - {apiVersion: naive.example.com/v1, kind: App, metadata: {name: web}, spec: {image: "web:1"}}
invariants:
  - name: a status that has observed the generation is about its image
    always: >
      App.all(name, App[name].?status.observedGeneration.orValue(0) < App[name].metadata.generation
        || App[name].status.image == App[name].spec.image)
steps:
  - patch: {kind: App, metadata: {name: web}, spec: {image: "web:2"}}
  - expect:
      objects:
        - kind: Deployment
          metadata: {name: web}
          spec: {template: {spec: {containers: [{image: "web:2"}]}}}
