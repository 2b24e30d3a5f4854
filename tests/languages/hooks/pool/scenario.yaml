apiVersion: trimtab.dev/v1
kind: Scenario
name: each kind of child is updated in its own way
modules: [module.yaml]
files: [state.yaml]
steps:
  - expect:
      objects:
        - kind: Pool
          metadata: {finalizers: [metacontroller.io/compositecontroller-pools]}
          status: {workers: [a-0, a-1], observedGeneration: 1}
      cel: ["Secret.a.metadata.labels['controller-uid'] == Pool.a.metadata.uid"]
  - hold: Deployment/*
  - patch: {kind: Pool, metadata: {name: a}, spec: {version: "2"}}
  - expect:
      actions: [delete Secret/a, apply Secret/a]
      noActions: [apply Deployment/a-1]
      objects:
        - {kind: Deployment, metadata: {name: a-0, generation: 2}}
        - {kind: Secret, metadata: {name: a}, data: {version: Mg==}}
        - {kind: ConfigMap, metadata: {name: a}, data: {version: "1"}}
  - complete: Deployment/a-0
  - expect:
      actions: [apply Deployment/a-1]
  - patch: {kind: Pool, metadata: {name: a}, spec: {size: 1}}
  - expect:
      absent: [Deployment/a-1]
  - patch: {kind: Pool, metadata: {name: a}, spec: {version: null}}
  - expect:
      errors: ["it threw TypeError at hook.js:17"]
      noWrites: true
  - delete: Pool/a
  - expect:
      actions: [delete Deployment/a-0, patch Pool/a]
      absent: [Pool/a, Deployment/*, Secret/a]
