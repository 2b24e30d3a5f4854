apiVersion: trimtab.dev/v1
kind: Scenario
name: two modules on one owner leave each other's children alone
modules:
  - apiVersion: trimtab.dev/v1
    kind: ReconcileModule
    metadata: {name: one}
    spec:
      source: builtin:generation-gate
      config:
        owner: {apiVersion: test.example/v1, kind: App}
        conditionType: One
        specAnnotation: test.example/one
        children:
          - template: {apiVersion: v1, kind: ConfigMap, metadata: {name: one}}
  - apiVersion: trimtab.dev/v1
    kind: ReconcileModule
    metadata: {name: two}
    spec:
      source: builtin:generation-gate
      config:
        owner: {apiVersion: test.example/v1, kind: App}
        conditionType: Two
        specAnnotation: test.example/two
        children:
          - template: {apiVersion: v1, kind: ConfigMap, metadata: {name: two}}
          - template: {apiVersion: v1, kind: Secret, metadata: {name: two}}
files: [crd.yaml]
objects:
  - {apiVersion: test.example/v1, kind: App, metadata: {name: a}, spec: {}}
steps:
  - expect:
      noActions: [delete ConfigMap]
      count: {ConfigMap: 2}
      objects:
        - {kind: App, status: {conditions: [{type: One, status: "True"}, {type: Two, status: "True"}]}}
  # As 0.1.0 left them. Their field managers still tell whose they are.
  - patch: {kind: ConfigMap, metadata: {name: one, labels: {trimtab.dev/module: null}}}
  - patch: {kind: ConfigMap, metadata: {name: two, labels: {trimtab.dev/module: null}}}
  - expect:
      actions: [patch ConfigMap/one, patch ConfigMap/two]
      noActions: [apply ConfigMap, delete ConfigMap]
      objects:
        - {kind: ConfigMap, metadata: {name: one, labels: {trimtab.dev/module: one}}}
        - {kind: ConfigMap, metadata: {name: two, labels: {trimtab.dev/module: two}}}
  - set: {"two:children.0.template.metadata.name": second}
  - expect:
      actions: [apply ConfigMap/second, delete ConfigMap/two]
      noActions: [delete ConfigMap/one]
