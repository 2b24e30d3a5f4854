apiVersion: trimtab.dev/v1
kind: Scenario
name: the finalizer goes with the last child outside the owner's namespace
modules:
  - apiVersion: trimtab.dev/v1
    kind: ReconcileModule
    metadata: {name: remote}
    spec:
      source: builtin:generation-gate
      config:
        owner: {apiVersion: test.example/v1, kind: App}
        children:
          - template:
              apiVersion: v1
              kind: ConfigMap
              metadata: {name: settings, namespace: "${spec.namespace}"}
files: [crd.yaml]
objects:
  - {apiVersion: test.example/v1, kind: App, metadata: {name: a}, spec: {namespace: far}}
steps:
  # As `kubectl replace` would: the list of children goes in the edit that moves one.
  - patch: {kind: App, metadata: {name: a, annotations: null, finalizers: null}, spec: {namespace: farther}}
  - expect:
      actions: [apply ConfigMap/farther/settings, delete ConfigMap/far/settings]
  - patch: {kind: App, metadata: {name: a}, spec: {namespace: null}}
  - expect:
      count: {ConfigMap: 1}
      objects:
        - {kind: ConfigMap, metadata: {namespace: default, ownerReferences: [{name: a, controller: true}]}}
        - {kind: App, metadata: {finalizers: null, annotations: {children.trimtab.dev/remote: null}}}
