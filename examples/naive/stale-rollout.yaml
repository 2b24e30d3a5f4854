apiVersion: trimtab.dev/v1
kind: Scenario
name: the version follows the rollout
modules: [./stale-rollout.wasm]
objects:
  - apiVersion: apps/v1
    kind: DaemonSet
    metadata: {name: agent, annotations: {desired: "1"}}
    spec:
      selector: {matchLabels: {app: agent}}
      template:
        metadata: {labels: {app: agent}}
        spec: {containers: [{name: agent, image: "agent:1"}]}
invariants:
  - name: a version is set only for a generation that the controller has seen
    of: DaemonSet
    eachChange: by == '' || after.status.observedGeneration == after.metadata.generation
steps:
  - patch:
      kind: DaemonSet
      metadata: {name: agent, annotations: {desired: "2"}}
      spec: {template: {spec: {containers: [{name: agent, image: "agent:2"}]}}}
  - expect:
      objects:
        - {kind: DaemonSet, metadata: {name: agent, annotations: {version: "2"}}}
