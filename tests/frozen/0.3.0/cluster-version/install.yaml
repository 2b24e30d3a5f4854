apiVersion: trimtab.dev/v1
kind: Scenario
name: a new cluster installs, runs the release's Job once, and waits for its operator
modules: [module.yaml]
files: [crd.yaml]
namespace: openshift-cluster-version
set: {initialVersion: 4.18.0}
objects:
  - apiVersion: config.openshift.io/v1
    kind: ClusterVersion
    metadata: {name: version}
    spec: {clusterID: 7d3c1b0e-52a8-4c6e-9f41-0b8a6e2d5c17}
  - apiVersion: v1
    kind: ConfigMap
    metadata:
      name: release-4.18.0
      labels: {trimtab.dev/release: "true"}
    data:
      version: 4.18.0
      10-migrate.yaml: |
        apiVersion: batch/v1
        kind: Job
        metadata: {name: migrate}
        spec:
          template:
            spec:
              restartPolicy: Never
              containers: [{name: migrate, image: "registry.example/migrate:4.18.0"}]
      20-operator.yaml: |
        apiVersion: config.openshift.io/v1
        kind: ClusterOperator
        metadata: {name: console}
        status:
          versions: [{name: operator, version: 0.0.1-snapshot}]
invariants:
  # A ClusterVersion that is created again stands for a new cluster, and the old one's last write may land late.
  - name: a ClusterVersion starts its Job at most once
    of: Job
    count: >
      before.?spec.suspend.orValue(true) && !after.?spec.suspend.orValue(true)
        && ClusterVersion.?version.metadata.annotations['trimtab.dev/jobs'].hasValue()
    per: ClusterVersion.version.metadata.uid
  - name: the module never writes a ClusterOperator
    of: ClusterOperator
    eachChange: by == ''
  - name: the release is Completed only once its operator runs it
    of: ClusterVersion
    eachChange: >
      after.?status.history[0].state.orValue('') != 'Completed'
        || ClusterOperator.console.status.versions[0].version == '4.18.0'
steps:
  - expect:
      actions: [event UpdateStarted, apply Job/migrate]
      reasons: ["waits for ClusterOperator console: it does not exist"]
  - delete: Job
    waitForQuiet: true
  - apply: {apiVersion: config.openshift.io/v1, kind: ClusterOperator, metadata: {name: console}, spec: {}}
  - patch:
      kind: ClusterOperator
      metadata: {name: console}
      status:
        versions: [{name: operator, version: 4.18.0}]
        conditions:
          - {type: Available, status: "True", lastTransitionTime: "2026-01-01T00:00:00Z"}
          - {type: Degraded, status: "False", lastTransitionTime: "2026-01-01T00:00:00Z"}
  - expect:
      noActions: [apply Job]
      # A Job that is deleted before its result is seen stops the release, for it must not start again.
      cel:
        - >
          ClusterVersion.version.status.history[0].state == 'Completed'
            || ClusterVersion.version.status.conditions.exists(c, c.message.contains('before its result was seen'))
