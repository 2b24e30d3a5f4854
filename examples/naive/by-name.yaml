apiVersion: trimtab.dev/v1
kind: Scenario
name: an App gets its Deployment
modules: [./by-name.wasm]
files: [crd.yaml]
objects:
  - {apiVersion: naive.example.com/v1, kind: App, metadata: {name: web}, spec: {image: "web:1"}}
steps:
  - expect:
      objects:
        - kind: Deployment
          metadata: {name: web}
          spec: {template: {spec: {containers: [{image: "web:1"}]}}}
