apiVersion: trimtab.dev/v1
kind: Scenario
name: only its own owner's deletion removes a child in another namespace
modules:
  - apiVersion: trimtab.dev/v1
    kind: ReconcileModule
    metadata: {name: remote}
    spec:
      source: builtin:generation-gate
      selector: "!ignored"
      config:
        owner: {apiVersion: test.example/v1, kind: App}
        children:
          - template:
              apiVersion: v1
              kind: ConfigMap
              metadata: {name: settings, namespace: "${spec.namespace}"}
              data: {from: "${metadata.name}"}
files: [crd.yaml]
objects:
  - {apiVersion: test.example/v1, kind: App, metadata: {name: first}, spec: {namespace: far}}
steps:
  - apply: {apiVersion: test.example/v1, kind: App, metadata: {name: rival}, spec: {namespace: far}}
    waitForQuiet: true
  - expect:
      reasons: ["blocked: ConfigMap settings belongs to App.test.example/default/first"]
  - delete: App/rival
  - patch: {kind: App, metadata: {name: first}, spec: {namespace: 2024}}
  - patch: {kind: App, metadata: {name: first}, spec: {namespace: Not A Name}}
  - expect:
      noActions: [delete ConfigMap]
      objects:
        - {kind: App, status: {conditions: [{reason: InvalidSpec}]}}
  - patch: {kind: App, metadata: {name: first, labels: {ignored: "true"}}}
  - restart: true
  - expect:
      noWrites: true
      objects:
        - {kind: ConfigMap, metadata: {name: settings, namespace: far}, data: {from: first}}
  - delete: App/first
  - expect:
      absent: [App, ConfigMap]
