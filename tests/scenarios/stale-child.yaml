apiVersion: trimtab.dev/v1
kind: Scenario
name: a stale cache does not vouch for a child that a stale host has reverted
modules: [../frozen/0.1.0/generation-gate/module.yaml]
files: [../frozen/0.1.0/generation-gate/crd.yaml]
objects:
  - apiVersion: ingress.openshift.io/v1alpha1
    kind: ClusterIngress
    metadata: {name: default}
    spec: {ingressDomain: apps.old.example}
invariants:
  - name: a generation is observed only once its children are written
    of: ClusterIngress
    eachChange: >
      before.?status.observedGeneration.orValue(0) >= after.?status.observedGeneration.orValue(0)
        || DaemonSet['router-default'].spec.template.spec.containers[0].env[0].value == after.spec.ingressDomain
steps:
  - patch: {kind: ClusterIngress, metadata: {name: default}, spec: {ingressDomain: apps.new.example}}
faults:
  - {inject: failover, target: ClusterIngress, afterMove: 14}
  - {inject: failover, target: DaemonSet, afterMove: 18}
