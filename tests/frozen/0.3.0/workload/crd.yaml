# The part of the authentication operator's resource that the examples use, as strict as the real one.
# A condition has no observedGeneration.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: authentications.operator.openshift.io
spec:
  group: operator.openshift.io
  scope: Cluster
  names:
    kind: Authentication
    plural: authentications
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Available, type: string, jsonPath: '.status.conditions[?(@.type=="Available")].status'}
        - {name: Progressing, type: string, jsonPath: '.status.conditions[?(@.type=="Progressing")].status'}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              properties:
                managementState: {type: string, pattern: '^(Force|Managed|Removed|Unmanaged)$'}
                logLevel: {type: string, default: Normal, enum: ["", Normal, Debug, Trace, TraceAll]}
            status:
              type: object
              properties:
                observedGeneration: {type: integer, format: int64}
                latestAvailableRevision:
                  type: integer
                  format: int32
                  x-kubernetes-validations:
                    - {rule: oldSelf <= self, message: a revision cannot go back}
                conditions:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status, lastTransitionTime]
                    properties:
                      type: {type: string, maxLength: 316}
                      status: {type: string, enum: ["True", "False", Unknown]}
                      reason: {type: string}
                      message: {type: string}
                      lastTransitionTime: {type: string, format: date-time}
                generations:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [group, resource, namespace, name]
                  items:
                    type: object
                    required: [group, resource, namespace, name]
                    properties:
                      group: {type: string}
                      resource: {type: string}
                      namespace: {type: string}
                      name: {type: string}
                      lastGeneration: {type: integer, format: int64}
                      hash: {type: string}
