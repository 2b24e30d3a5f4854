# Enough of a ClusterVersion for this example. Its history is not a keyed list.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusterversions.config.openshift.io
spec:
  group: config.openshift.io
  scope: Cluster
  names: {kind: ClusterVersion, plural: clusterversions, singular: clusterversion}
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Version, type: string, jsonPath: '.status.history[0].version'}
        - {name: State, type: string, jsonPath: '.status.history[0].state'}
        - {name: Status, type: string, jsonPath: '.status.conditions[?(@.type=="Progressing")].message'}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                desiredUpdate:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    version: {type: string}
                    image: {type: string}
            status:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                observedGeneration: {type: integer, format: int64}
                history:
                  type: array
                  items:
                    type: object
                    required: [state, startedTime]
                    x-kubernetes-preserve-unknown-fields: true
                    properties:
                      state: {type: string}
                      startedTime: {type: string}
                      completionTime: {type: string, nullable: true}
