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
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    creationTimestamp: "2026-01-01T00:00:00Z"
    generation: 1
    managedFields:
    - apiVersion: apps/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          f:selector: {}
          f:template:
            f:metadata:
              f:annotations:
                f:trimtab.dev/inputs: {}
              f:labels:
                f:app: {}
            f:spec:
              f:containers:
                "k:{\"name\":\"oauth-openshift\"}":
                  ".": {}
                  f:env:
                    "k:{\"name\":\"LOG_LEVEL\"}":
                      ".": {}
                      f:name: {}
                      f:value: {}
                  f:envFrom: {}
                  f:image: {}
                  f:name: {}
      manager: trimtab/oauth-server
      operation: Apply
    - apiVersion: apps/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:status:
          f:availableReplicas: {}
          f:conditions:
            ".": {}
            "k:{\"type\":\"Available\"}":
              ".": {}
              f:lastTransitionTime: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            "k:{\"type\":\"Progressing\"}":
              ".": {}
              f:lastTransitionTime: {}
              f:reason: {}
              f:status: {}
              f:type: {}
          f:observedGeneration: {}
          f:readyReplicas: {}
          f:replicas: {}
          f:updatedReplicas: {}
      manager: kube-controller-manager
      operation: Update
      subresource: status
    name: oauth-openshift
    namespace: openshift-authentication
    resourceVersion: "7"
    uid: "4d54f57c-7309-49f6-8150-95fd53307cbc"
  spec:
    progressDeadlineSeconds: 600
    replicas: 1
    revisionHistoryLimit: 10
    selector:
      matchLabels:
        app: oauth-openshift
    strategy:
      rollingUpdate:
        maxSurge: "25%"
        maxUnavailable: "25%"
      type: RollingUpdate
    template:
      metadata:
        annotations:
          trimtab.dev/inputs: "01a63fd3cace7ffefdb7a73b246a8388"
        labels:
          app: oauth-openshift
      spec:
        containers:
        - env:
          - name: LOG_LEVEL
            value: Normal
          envFrom:
          - configMapRef:
              name: oauth-config
          - secretRef:
              name: oauth-session
          - secretRef:
              name: oauth-login-page
              optional: true
          image: registry.example/oauth-server:4.18.0
          imagePullPolicy: IfNotPresent
          name: oauth-openshift
          resources: {}
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: File
        dnsPolicy: ClusterFirst
        restartPolicy: Always
        schedulerName: default-scheduler
        securityContext: {}
        terminationGracePeriodSeconds: 30
  status:
    availableReplicas: 1
    conditions:
    - lastTransitionTime: "2026-01-01T00:00:00Z"
      reason: NewReplicaSetAvailable
      status: "True"
      type: Progressing
    - lastTransitionTime: "2026-01-01T00:00:00Z"
      reason: MinimumReplicasAvailable
      status: "True"
      type: Available
    observedGeneration: 1
    readyReplicas: 1
    replicas: 1
    updatedReplicas: 1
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
            ".": {}
            "k:{\"type\":\"Available\"}":
              ".": {}
              f:lastTransitionTime: {}
              f:message: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            "k:{\"type\":\"Degraded\"}":
              ".": {}
              f:lastTransitionTime: {}
              f:message: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            "k:{\"type\":\"Progressing\"}":
              ".": {}
              f:lastTransitionTime: {}
              f:message: {}
              f:reason: {}
              f:status: {}
              f:type: {}
          f:generations:
            "k:{\"group\":\"apps\",\"name\":\"oauth-openshift\",\"namespace\":\"openshift-authentication\",\"resource\":\"deployments\"}":
              ".": {}
              f:group: {}
              f:lastGeneration: {}
              f:name: {}
              f:namespace: {}
              f:resource: {}
          f:observedGeneration: {}
      manager: trimtab/oauth-server
      operation: Update
      subresource: status
    name: cluster
    resourceVersion: "8"
    uid: c0c0156a-9f2d-40a2-8dfd-5f7cae7a3df6
  spec:
    logLevel: Normal
    managementState: Managed
  status:
    conditions:
    - lastTransitionTime: "2026-01-01T00:00:00Z"
      message: Deployment oauth-openshift is rolled out
      reason: RolledOut
      status: "False"
      type: Progressing
    - lastTransitionTime: "2026-01-01T00:00:00Z"
      message: a Pod is available
      reason: AsExpected
      status: "True"
      type: Available
    - lastTransitionTime: "2026-01-01T00:00:00Z"
      message: nothing is wrong
      reason: AsExpected
      status: "False"
      type: Degraded
    generations:
    - group: apps
      lastGeneration: 4
      name: apiserver
      namespace: openshift-oauth-apiserver
      resource: deployments
    - group: apps
      lastGeneration: 1
      name: oauth-openshift
      namespace: openshift-authentication
      resource: deployments
    observedGeneration: 1
- apiVersion: v1
  data:
    TOKEN_MAX_AGE: "86400"
  kind: ConfigMap
  metadata:
    creationTimestamp: "2026-01-01T00:00:00Z"
    name: oauth-config
    namespace: openshift-authentication
    resourceVersion: "1"
    uid: "62bd4c80-ea5d-45dd-8c1e-db6677918e51"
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
  message: create Deployment oauth-openshift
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
      manager: trimtab/oauth-server
      operation: Update
    name: cluster.260f8e9c5bbb0610
    namespace: default
    resourceVersion: "3"
    uid: "7a3bee42-8fbc-42a2-8f83-0e99e848d6d9"
  reason: DeploymentCreated
  source:
    component: trimtab/oauth-server
  type: Normal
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
  message: Deployment oauth-openshift is rolled out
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
      manager: trimtab/oauth-server
      operation: Update
    name: cluster.dcce1b35642e13a8
    namespace: default
    resourceVersion: "9"
    uid: "07488adb-89ec-4ec8-8446-982d0892ddf8"
  reason: RolledOut
  source:
    component: trimtab/oauth-server
  type: Normal
- apiVersion: v1
  kind: Namespace
  metadata:
    creationTimestamp: "2026-01-01T00:00:00Z"
    labels:
      kubernetes.io/metadata.name: openshift-authentication
    name: openshift-authentication
    resourceVersion: "1"
    uid: "14ef2872-c465-40b4-86fb-91d99a28af5c"
- apiVersion: v1
  data:
    SESSION_KEY: bm90LWEtcmVhbC1rZXk=
  kind: Secret
  metadata:
    creationTimestamp: "2026-01-01T00:00:00Z"
    name: oauth-session
    namespace: openshift-authentication
    resourceVersion: "1"
    uid: "26053987-12d0-4f19-831c-462eb8a1d39c"
  type: Opaque
kind: List
