apiVersion: v1
items:
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata:
    creationTimestamp: "2026-01-01T00:00:00Z"
    generation: 1
    name: authentications.operator.openshift.io
    resourceVersion: "1"
    uid: "7ae5bbcb-7705-4f32-8f1d-87c2a2a22c2e"
  spec:
    conversion:
      strategy: None
    group: operator.openshift.io
    names:
      kind: Authentication
      listKind: AuthenticationList
      plural: authentications
      singular: authentication
    scope: Cluster
    versions:
    - additionalPrinterColumns:
      - jsonPath: ".status.conditions[?(@.type==\"Available\")].status"
        name: Available
        type: string
      - jsonPath: ".status.conditions[?(@.type==\"Progressing\")].status"
        name: Progressing
        type: string
      name: v1
      schema:
        openAPIV3Schema:
          properties:
            spec:
              properties:
                logLevel:
                  default: Normal
                  enum:
                  - ""
                  - Normal
                  - Debug
                  - Trace
                  - TraceAll
                  type: string
                managementState:
                  pattern: "^(Force|Managed|Removed|Unmanaged)$"
                  type: string
              type: object
            status:
              properties:
                conditions:
                  items:
                    properties:
                      lastTransitionTime:
                        format: date-time
                        type: string
                      message:
                        type: string
                      reason:
                        type: string
                      status:
                        enum:
                        - "True"
                        - "False"
                        - Unknown
                        type: string
                      type:
                        maxLength: 316
                        type: string
                    required:
                    - type
                    - status
                    - lastTransitionTime
                    type: object
                  type: array
                  x-kubernetes-list-map-keys:
                  - type
                  x-kubernetes-list-type: map
                generations:
                  items:
                    properties:
                      group:
                        type: string
                      hash:
                        type: string
                      lastGeneration:
                        format: int64
                        type: integer
                      name:
                        type: string
                      namespace:
                        type: string
                      resource:
                        type: string
                    required:
                    - group
                    - resource
                    - namespace
                    - name
                    type: object
                  type: array
                  x-kubernetes-list-map-keys:
                  - group
                  - resource
                  - namespace
                  - name
                  x-kubernetes-list-type: map
                latestAvailableRevision:
                  format: int32
                  type: integer
                  x-kubernetes-validations:
                  - message: a revision cannot go back
                    rule: "oldSelf <= self"
                observedGeneration:
                  format: int64
                  type: integer
              type: object
          required:
          - spec
          type: object
      served: true
      storage: true
      subresources:
        status: {}
  status:
    acceptedNames:
      kind: Authentication
      listKind: AuthenticationList
      plural: authentications
      singular: authentication
    conditions:
    - lastTransitionTime: "2026-01-01T00:00:00Z"
      message: no conflicts found
      reason: NoConflicts
      status: "True"
      type: NamesAccepted
    - lastTransitionTime: "2026-01-01T00:00:00Z"
      message: the initial names have been accepted
      reason: InitialNamesAccepted
      status: "True"
      type: Established
    storedVersions:
    - v1
- apiVersion: operator.openshift.io/v1
  kind: Authentication
  metadata:
    creationTimestamp: "2026-01-01T00:00:00Z"
    generation: 1
    managedFields:
    - apiVersion: operator.openshift.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:status:
          f:conditions:
            "k:{\"type\":\"EndpointAvailable\"}":
              ".": {}
              f:lastTransitionTime: {}
              f:message: {}
              f:reason: {}
              f:status: {}
              f:type: {}
      manager: trimtab/oauth-health
      operation: Update
      subresource: status
    name: cluster
    resourceVersion: "2"
    uid: c0c0156a-9f2d-40a2-8dfd-5f7cae7a3df6
  spec:
    logLevel: Normal
    managementState: Managed
  status:
    conditions:
    - lastTransitionTime: "2025-06-01T12:00:00Z"
      reason: AsExpected
      status: "True"
      type: Available
    - lastTransitionTime: "2026-01-01T00:00:00Z"
      message: this host does not probe https://oauth-openshift.apps.example/healthz
      reason: NotProbed
      status: Unknown
      type: EndpointAvailable
    observedGeneration: 1
- apiVersion: v1
  count: 1
  firstTimestamp: "2026-01-01T00:00:00Z"
  involvedObject:
    apiVersion: operator.openshift.io/v1
    kind: Authentication
    name: cluster
    uid: c0c0156a-9f2d-40a2-8dfd-5f7cae7a3df6
  kind: Event
  lastTimestamp: "2026-01-01T00:00:00Z"
  message: this host does not probe https://oauth-openshift.apps.example/healthz
  metadata:
    creationTimestamp: "2026-01-01T00:00:00Z"
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:count: {}
        f:firstTimestamp: {}
        f:involvedObject: {}
        f:lastTimestamp: {}
        f:message: {}
        f:reason: {}
        f:source:
          ".": {}
          f:component: {}
        f:type: {}
      manager: trimtab/oauth-health
      operation: Update
    name: cluster.1e99bb7bf4243d89
    namespace: default
    resourceVersion: "3"
    uid: "34f0eeef-1b5f-4aab-87b3-cb870b415c98"
  reason: NotProbed
  source:
    component: trimtab/oauth-health
  type: Warning
kind: List
