apiVersion: trimtab.dev/v1
kind: Scenario
name: a cluster-scoped child is pruned and goes with its owner, and an adopted one is let go
modules:
  - apiVersion: trimtab.dev/v1
    kind: ReconcileModule
    metadata: {name: roles}
    spec:
      source: builtin:generation-gate
      adopt: true
      config:
        owner: {apiVersion: test.example/v1, kind: App}
        children:
          - template:
              apiVersion: rbac.authorization.k8s.io/v1
              kind: ClusterRole
              metadata: {name: "test-${spec.role}"}
files: [crd.yaml]
objects:
  - {apiVersion: test.example/v1, kind: App, metadata: {name: a}, spec: {role: first}}
  - {apiVersion: test.example/v1, kind: App, metadata: {name: b}, spec: {role: found}}
  - {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: test-found}}
steps:
  - expect:
      objects:
        - {kind: App, metadata: {name: a, finalizers: [children.trimtab.dev/roles]}}
        - {kind: ClusterRole, metadata: {name: test-first, ownerReferences: null, labels: {trimtab.dev/module: roles}}}
        - {kind: ClusterRole, metadata: {name: test-found, annotations: {trimtab.dev/adopted: "true"}}}
  - patch: {kind: App, metadata: {name: a}, spec: {role: second}}
  - expect:
      actions: [apply ClusterRole/test-second, delete ClusterRole/test-first]
  - delete: App
  - expect:
      absent: [App, ClusterRole/test-first, ClusterRole/test-second]
      objects:
        - {kind: ClusterRole, metadata: {name: test-found, labels: null, annotations: null}}
