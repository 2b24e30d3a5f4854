apiVersion: trimtab.dev/v1
kind: Scenario
name: a child is deleted only for a replacement that the server takes
modules: [module.yaml]
files: [state.yaml]
objects:
  - apiVersion: example.com/v1
    kind: Order
    metadata: {name: a, namespace: default}
    spec: {children: [{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{name: c, image: "c:1"}]}}]}
steps:
  - expect:
      actions: [apply Pod/a]
  - patch:
      kind: Order
      metadata: {name: a, namespace: default}
      spec: {children: [{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{name: c, image: "c:2", tyy: true}]}}]}
  - expect:
      errors: ["it stays, since its replacement is refused"]
      noActions: [delete Pod/a]
      objects: [{kind: Pod, metadata: {name: a}, spec: {containers: [{image: "c:1"}]}}]
  - patch:
      kind: Order
      metadata: {name: a, namespace: default}
      spec: {children: [{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{name: c, image: "c:2", tty: true}]}}]}
  - expect:
      actions: [delete Pod/a, apply Pod/a]
      objects: [{kind: Pod, metadata: {name: a}, spec: {containers: [{image: "c:2"}]}}]
