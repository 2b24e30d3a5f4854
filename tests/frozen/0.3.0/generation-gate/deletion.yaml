apiVersion: trimtab.dev/v1
kind: Scenario
name: the routers go with their owner, although they are in another namespace
modules: [module.yaml]
files: [crd.yaml]
namespace: openshift-ingress
objects:
  - apiVersion: operator.openshift.io/v1
    kind: IngressController
    metadata: {name: default, namespace: openshift-ingress-operator}
    spec: {domain: apps.old.example}
steps:
  - expect:
      actions: [patch IngressController/default, apply Deployment/router-default]
  - delete: IngressController/openshift-ingress-operator/default
  - expect:
      absent: [IngressController, Deployment, Service]
