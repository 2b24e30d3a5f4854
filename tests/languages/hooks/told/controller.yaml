apiVersion: metacontroller.k8s.io/v1alpha1
kind: CompositeController
metadata: {name: orders}
spec:
  generateSelector: true
  parentResource: {apiVersion: example.com/v1, resource: orders, ignoreStatusChanges: true}
  childResources:
    - {apiVersion: v1, resource: configmaps, updateStrategy: {method: InPlace}}
    - {apiVersion: v1, resource: pods, updateStrategy: {method: Recreate}}
    - {apiVersion: batch/v1, resource: jobs, updateStrategy: {method: RollingRecreate}}
  hooks:
    sync: {version: v2, webhook: {url: "http://orders.example/sync"}}
    finalize: {version: v2, webhook: {url: "http://orders.example/finalize"}}
    customize: {version: v2, webhook: {url: "http://orders.example/customize"}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: orders.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Order, plural: orders}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
