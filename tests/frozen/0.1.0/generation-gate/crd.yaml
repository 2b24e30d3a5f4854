# Enough of a ClusterIngress for this example. Fields that are not declared are kept.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusteringresses.ingress.openshift.io
spec:
  group: ingress.openshift.io
  scope: Namespaced
  names: {kind: ClusterIngress, plural: clusteringresses, singular: clusteringress}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Domain, type: string, jsonPath: .spec.ingressDomain}
        - {name: Reconciled, type: string, jsonPath: '.status.conditions[?(@.type=="Reconciled")].status'}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                ingressDomain: {type: string}
                nodePlacement:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    nodeSelector:
                      type: object
                      properties:
                        matchLabels:
                          type: object
                          additionalProperties: {type: string}
            status:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                observedGeneration: {type: integer, format: int64}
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
