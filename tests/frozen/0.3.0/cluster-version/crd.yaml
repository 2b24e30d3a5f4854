# The parts of a ClusterVersion and a ClusterOperator that this example uses, as strict as the real ones.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusterversions.config.openshift.io
spec:
  group: config.openshift.io
  scope: Cluster
  names:
    kind: ClusterVersion
    plural: clusterversions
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
          required: [spec]
          properties:
            spec:
              type: object
              required: [clusterID]
              properties:
                clusterID: {type: string}
                channel: {type: string}
                desiredUpdate:
                  type: object
                  properties:
                    version: {type: string}
                    image: {type: string}
                overrides:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [kind, group, namespace, name]
                  items:
                    type: object
                    required: [kind, group, namespace, name, unmanaged]
                    properties:
                      kind: {type: string}
                      group: {type: string}
                      namespace: {type: string}
                      name: {type: string}
                      unmanaged: {type: boolean}
            status:
              type: object
              required: [availableUpdates, desired, observedGeneration, versionHash]
              properties:
                observedGeneration: {type: integer, format: int64}
                versionHash: {type: string}
                desired: &release
                  type: object
                  required: [version, image]
                  properties:
                    version: {type: string}
                    image: {type: string}
                availableUpdates: {type: array, nullable: true, items: *release}
                history:
                  type: array
                  items:
                    type: object
                    required: [state, image, startedTime, completionTime, verified]
                    properties:
                      state: {type: string}
                      version: {type: string}
                      image: {type: string}
                      startedTime: {type: string, format: date-time}
                      completionTime: {type: string, format: date-time, nullable: true}
                      verified: {type: boolean}
                      acceptedRisks: {type: string}
                conditions:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status, lastTransitionTime]
                    properties:
                      type: {type: string}
                      status: {type: string}
                      reason: {type: string}
                      message: {type: string}
                      lastTransitionTime: {type: string, format: date-time}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusteroperators.config.openshift.io
spec:
  group: config.openshift.io
  scope: Cluster
  names:
    kind: ClusterOperator
    plural: clusteroperators
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec: {type: object}
            status:
              type: object
              properties:
                versions:
                  type: array
                  items:
                    type: object
                    required: [name, version]
                    properties:
                      name: {type: string}
                      version: {type: string}
                conditions:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status, lastTransitionTime]
                    properties:
                      type: {type: string}
                      status: {type: string}
                      reason: {type: string}
                      message: {type: string}
                      lastTransitionTime: {type: string, format: date-time}
