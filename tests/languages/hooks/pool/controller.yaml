apiVersion: metacontroller.k8s.io/v1alpha1
kind: CompositeController
metadata: {name: pools}
spec:
  generateSelector: true
  parentResource: {apiVersion: example.com/v1, resource: pools}
  childResources:
    - apiVersion: apps/v1
      resource: deployments
      updateStrategy:
        method: RollingInPlace
        statusChecks: {conditions: [{type: Progressing, status: "True", reason: NewReplicaSetAvailable}]}
    - {apiVersion: v1, resource: secrets, updateStrategy: {method: Recreate}}
    - {apiVersion: v1, resource: configmaps}
  hooks:
    sync: {webhook: {url: "http://pools.example/sync"}}
    finalize: {webhook: {url: "http://pools.example/sync"}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: pools.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Pool, plural: pools}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
---
apiVersion: example.com/v1
kind: Pool
metadata: {name: a}
spec: {size: 2, version: "1"}
