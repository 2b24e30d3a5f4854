# The parts of the data-plane kinds that this example uses, as strict as the real ones.
# A deployment's status has no room for the record of a run.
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
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Deployed, type: boolean, jsonPath: '.status.deployed'}
        - {name: Message, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].message'}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              required: [nodeSets, deploymentRequeueTime]
              # The real operator's webhook says this.
              x-kubernetes-validations:
                - {rule: self == oldSelf, message: create a new deployment to change what it does}
              properties:
                nodeSets: {type: array, minItems: 1, items: {type: string}}
                servicesOverride: {type: array, items: {type: string}}
                deploymentRequeueTime: {type: integer, minimum: 1, default: 15}
            status:
              type: object
              properties:
                deployed: {type: boolean}
                observedGeneration: {type: integer, format: int64}
                conditions: &conditions
                  type: array
                  items:
                    type: object
                    required: [type, status, lastTransitionTime]
                    properties:
                      type: {type: string}
                      status: {type: string}
                      reason: {type: string}
                      message: {type: string}
                      lastTransitionTime: {type: string, format: date-time}
                      severity: {type: string}
                nodeSetConditions: {type: object, additionalProperties: *conditions}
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
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources:
        status: {}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              required: [nodes, nodeTemplate]
              properties:
                services: {type: array, items: {type: string}}
                nodes:
                  type: object
                  additionalProperties:
                    type: object
                    properties:
                      hostName: {type: string}
                nodeTemplate:
                  type: object
                  required: [ansibleSSHPrivateKeySecret]
                  properties:
                    ansibleSSHPrivateKeySecret: {type: string, maxLength: 253}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: openstackdataplaneservices.dataplane.openstack.org
spec:
  group: dataplane.openstack.org
  scope: Namespaced
  names:
    kind: OpenStackDataPlaneService
    plural: openstackdataplaneservices
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources:
        status: {}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                playbook: {type: string}
                deployOnAllNodeSets: {type: boolean}
