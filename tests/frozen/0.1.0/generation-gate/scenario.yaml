apiVersion: trimtab.dev/v1
kind: Scenario
name: an edit reaches the DaemonSet, a status update nothing, and a deleted child returns
modules: [module.yaml]
files: [crd.yaml]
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
  - expect:
      actions: [apply DaemonSet/router-default, patch status ClusterIngress/default]
      noActions: [apply Service/router-default]
      reasons: ["spec changed (generation 2): spec.ingressDomain"]
  - patch: {kind: ClusterIngress, metadata: {name: default}, status: {replicas: 2}}
  - expect: {noWrites: true}
  - delete: Service/router-default
  - expect:
      reasons: ["repair: Service router-default is missing"]
      objects:
        - {kind: Service, metadata: {name: router-default}}
        - kind: DaemonSet
          spec: {template: {spec: {containers: [{image: "registry.example/haproxy-router:4.18.0", env: [{value: apps.new.example}]}]}}}
        - {kind: ClusterIngress, status: {conditions: [{type: Reconciled, status: "True"}]}}
