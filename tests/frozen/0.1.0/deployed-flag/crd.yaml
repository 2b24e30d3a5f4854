# Enough of the two data-plane kinds for this example. Fields that are not declared are kept.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: openstackdataplanedeployments.dataplane.openstack.org
spec:
  group: dataplane.openstack.org
  scope: Namespaced
  names:
    kind: OpenStackDataPlaneDeployment
    plural: openstackdataplanedeployments
    singular: openstackdataplanedeployment
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Deployed, type: boolean, jsonPath: .status.deployed}
        - {name: Message, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].message'}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                nodeSets: {type: array, items: {type: string}}
                servicesOverride: {type: array, items: {type: string}}
            status:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                deployed: {type: boolean}
                observedGeneration: {type: integer, format: int64}
                run: {type: object, x-kubernetes-preserve-unknown-fields: true}
                conditions:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status]
                    x-kubernetes-preserve-unknown-fields: true
                    properties:
                      type: {type: string}
                      status: {type: string}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: openstackdataplanenodesets.dataplane.openstack.org
spec:
  group: dataplane.openstack.org
  scope: Namespaced
  names:
    kind: OpenStackDataPlaneNodeSet
    plural: openstackdataplanenodesets
    singular: openstackdataplanenodeset
  versions:
    - name: v1beta1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                services: {type: array, items: {type: string}}
