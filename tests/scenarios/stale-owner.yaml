apiVersion: trimtab.dev/v1
kind: Scenario
name: children that a stale host makes for a deleted owner are collected, and its namesake gets its own
modules: [../frozen/0.1.0/generation-gate/module.yaml]
files: [../frozen/0.1.0/generation-gate/crd.yaml]
objects:
  - {apiVersion: ingress.openshift.io/v1alpha1, kind: ClusterIngress, metadata: {name: default}, spec: {ingressDomain: a.example}}
steps:
  - expect:
      cel: ["DaemonSet['router-default'].metadata.ownerReferences[0].uid == ClusterIngress.default.metadata.uid"]
faults:
  - {inject: recreate, target: ClusterIngress/default/default, afterStep: 0}
  - {inject: failover, target: ClusterIngress, afterMove: 1}
