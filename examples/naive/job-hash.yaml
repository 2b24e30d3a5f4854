apiVersion: trimtab.dev/v1
kind: Scenario
name: an App's work runs once
modules: [./job-hash.wasm]
files: [crd.yaml]
objects:
  - {apiVersion: naive.example.com/v1, kind: App, metadata: {name: web}, spec: {image: "web:1"}}
invariants:
  - name: an App starts one Job
    of: Job
    count: size(before) == 0
    per: object.metadata.ownerReferences[0].uid
steps:
  - expect:
      actions: [create Job/web-*]
