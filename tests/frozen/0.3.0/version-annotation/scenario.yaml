apiVersion: trimtab.dev/v1
kind: Scenario
name: the version appears only after the rollout
modules: [module.yaml]
objects:
  - apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: controller
      annotations: {release.openshift.io/desired-version: 4.17.0}
    spec:
      replicas: 2
      selector: {matchLabels: {app: controller}}
      template:
        metadata: {labels: {app: controller}}
        spec: {containers: [{name: driver, image: "registry.example/csi-driver:4.17.0"}]}
invariants:
  - name: a version is written only for Pods that all run it
    of: Deployment
    eachChange: >
      by == '' || (before.status.observedGeneration == before.metadata.generation
        && [before.status.replicas, before.status.updatedReplicas, before.status.availableReplicas] == [2, 2, 2]
        && after.spec.template.spec.containers[0].image.endsWith(after.metadata.annotations['release.openshift.io/version']))
steps:
  - expect:
      actions: [patch Deployment/controller, event VersionRolledOut]
  - hold: Deployment/controller
  - patch:
      kind: Deployment
      metadata:
        name: controller
        annotations: {release.openshift.io/desired-version: 4.18.0}
      spec: {template: {spec: {containers: [{name: driver, image: "registry.example/csi-driver:4.18.0"}]}}}
  - expect:
      noWrites: true
      reasons: [waiting for version 4.18.0 to roll out]
  - complete: Deployment/controller
  - expect:
      objects:
        - kind: Deployment
          metadata: {name: controller, annotations: {release.openshift.io/version: 4.18.0}}
