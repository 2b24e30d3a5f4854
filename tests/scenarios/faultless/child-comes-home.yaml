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
  - patch: {kind: App, metadata: {name: a}, spec: {namespace: null}}
  - expect:
      absent: [ConfigMap/far/settings]
      objects:
        - {kind: ConfigMap, metadata: {namespace: default, ownerReferences: [{name: a, controller: true}]}}
        - {kind: App, metadata: {finalizers: null, annotations: {children.trimtab.dev/remote: null}}}
