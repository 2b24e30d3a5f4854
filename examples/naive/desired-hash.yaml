apiVersion: trimtab.dev/v1
kind: Scenario
name: a Deployment runs its App's image
modules: [./desired-hash.wasm]
files: [crd.yaml]
objects:
  - {apiVersion: naive.example.com/v1, kind: App, metadata: {name: web}, spec: {image: "web:1"}}
steps:
  - patch: {kind: App, metadata: {name: web}, spec: {image: "web:2"}}
  - expect:
      objects:
        - kind: Deployment
          metadata: {name: web}
          spec: {template: {spec: {containers: [{image: "web:2"}]}}}
