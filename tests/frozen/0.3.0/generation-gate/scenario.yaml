apiVersion: trimtab.dev/v1
kind: Scenario
name: an edit reaches the routers, a status update nothing, and a deleted child returns
modules: [module.yaml]
files: [crd.yaml]
namespace: openshift-ingress
objects:
  - apiVersion: operator.openshift.io/v1
    kind: IngressController
    metadata: {name: default, namespace: openshift-ingress-operator}
    spec: {domain: apps.old.example}
invariants:
  - name: a generation is observed only once its children are written
    of: IngressController
    eachChange: >
      before.?status.observedGeneration.orValue(0) >= after.?status.observedGeneration.orValue(0)
        || Deployment['router-default'].spec.template.spec.containers[0].env[0].value == after.spec.domain
steps:
  - patch:
      kind: IngressController
      metadata: {name: default, namespace: openshift-ingress-operator}
      spec: {domain: apps.new.example}
  - expect:
      actions: [apply Deployment/router-default, patch status IngressController/default]
      noActions: [apply Service/router-default]
      reasons: ["spec changed (generation 2): spec.domain"]
  - patch:
      kind: IngressController
      metadata: {name: default, namespace: openshift-ingress-operator}
      status: {selector: router=default}
    waitForQuiet: true
  - expect: {noWrites: true}
  - delete: Service/router-default
  - expect:
      reasons: ["repair: Service router-default is missing"]
      objects:
        - {kind: Service, metadata: {name: router-default}}
        - kind: Deployment
          spec: {template: {spec: {containers: [{image: "registry.example/haproxy-router:4.18.0", env: [{value: apps.new.example}]}]}}}
        - kind: IngressController
          status:
            availableReplicas: 1
            conditions: [{type: Reconciled, status: "True"}, {type: Available, status: "True"}]
