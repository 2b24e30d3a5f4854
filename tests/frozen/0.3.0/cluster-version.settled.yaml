apiVersion: v1
items:
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata:
    creationTimestamp: "2026-01-01T00:00:00Z"
    generation: 1
    name: clusteroperators.config.openshift.io
    resourceVersion: "1"
    uid: bd220055-16d8-4a87-8857-c4d62b694ebc
  spec:
    conversion:
      strategy: None
    group: config.openshift.io
    names:
      kind: ClusterOperator
      listKind: ClusterOperatorList
      plural: clusteroperators
      singular: clusteroperator
    scope: Cluster
    versions:
    - name: v1
      schema:
        openAPIV3Schema:
          properties:
            spec:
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
                        type: string
                      type:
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
                versions:
                  items:
                    properties:
                      name:
                        type: string
                      version:
                        type: string
                    required:
                    - name
                    - version
                    type: object
                  type: array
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
      kind: ClusterOperator
      listKind: ClusterOperatorList
      plural: clusteroperators
      singular: clusteroperator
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
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata:
    creationTimestamp: "2026-01-01T00:00:00Z"
    generation: 1
    name: clusterversions.config.openshift.io
    resourceVersion: "1"
    uid: a204cd50-83f4-42b2-84b1-8c77e0b66382
  spec:
    conversion:
      strategy: None
    group: config.openshift.io
    names:
      kind: ClusterVersion
      listKind: ClusterVersionList
      plural: clusterversions
      singular: clusterversion
    scope: Cluster
    versions:
    - additionalPrinterColumns:
      - jsonPath: ".status.history[0].version"
        name: Version
        type: string
      - jsonPath: ".status.history[0].state"
        name: State
        type: string
      - jsonPath: ".status.conditions[?(@.type==\"Progressing\")].message"
        name: Status
        type: string
      name: v1
      schema:
        openAPIV3Schema:
          properties:
            spec:
              properties:
                channel:
                  type: string
                clusterID:
                  type: string
                desiredUpdate:
                  properties:
                    image:
                      type: string
                    version:
                      type: string
                  type: object
                overrides:
                  items:
                    properties:
                      group:
                        type: string
                      kind:
                        type: string
                      name:
                        type: string
                      namespace:
                        type: string
                      unmanaged:
                        type: boolean
                    required:
                    - kind
                    - group
                    - namespace
                    - name
                    - unmanaged
                    type: object
                  type: array
                  x-kubernetes-list-map-keys:
                  - kind
                  - group
                  - namespace
                  - name
                  x-kubernetes-list-type: map
              required:
              - clusterID
              type: object
            status:
              properties:
                availableUpdates:
                  items:
                    properties:
                      image:
                        type: string
                      version:
                        type: string
                    required:
                    - version
                    - image
                    type: object
                  nullable: true
                  type: array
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
                        type: string
                      type:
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
                desired:
                  properties:
                    image:
                      type: string
                    version:
                      type: string
                  required:
                  - version
                  - image
                  type: object
                history:
                  items:
                    properties:
                      acceptedRisks:
                        type: string
                      completionTime:
                        format: date-time
                        nullable: true
                        type: string
                      image:
                        type: string
                      startedTime:
                        format: date-time
                        type: string
                      state:
                        type: string
                      verified:
                        type: boolean
                      version:
                        type: string
                    required:
                    - state
                    - image
                    - startedTime
                    - completionTime
                    - verified
                    type: object
                  type: array
                observedGeneration:
                  format: int64
                  type: integer
                versionHash:
                  type: string
              required:
              - availableUpdates
              - desired
              - observedGeneration
              - versionHash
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
      kind: ClusterVersion
      listKind: ClusterVersionList
      plural: clusterversions
      singular: clusterversion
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
              f:labels:
                f:app: {}
            f:spec:
              f:containers:
                "k:{\"name\":\"api\"}":
                  ".": {}
                  f:image: {}
                  f:name: {}
      manager: trimtab/cluster-version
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
    name: api
    namespace: openshift-cluster-version
    resourceVersion: "10"
    uid: "1a4af341-7343-42de-8de4-0c3041e83ea4"
  spec:
    progressDeadlineSeconds: 600
    replicas: 1
    revisionHistoryLimit: 10
    selector:
      matchLabels:
        app: api
    strategy:
      rollingUpdate:
        maxSurge: "25%"
        maxUnavailable: "25%"
      type: RollingUpdate
    template:
      metadata:
        labels:
          app: api
      spec:
        containers:
        - image: registry.example/api:4.18.0
          imagePullPolicy: IfNotPresent
          name: api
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
              f:labels:
                f:app: {}
            f:spec:
              f:containers:
                "k:{\"name\":\"console\"}":
                  ".": {}
                  f:image: {}
                  f:name: {}
      manager: trimtab/cluster-version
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
    name: console
    namespace: openshift-cluster-version
    resourceVersion: "16"
    uid: "5aa4b94e-89f9-4e2d-814f-592b40dc3613"
  spec:
    progressDeadlineSeconds: 600
    replicas: 1
    revisionHistoryLimit: 10
    selector:
      matchLabels:
        app: console
    strategy:
      rollingUpdate:
        maxSurge: "25%"
        maxUnavailable: "25%"
      type: RollingUpdate
    template:
      metadata:
        labels:
          app: console
      spec:
        containers:
        - image: registry.example/console:4.18.0
          imagePullPolicy: IfNotPresent
          name: console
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
- apiVersion: config.openshift.io/v1
  kind: ClusterVersion
  metadata:
    annotations:
      trimtab.dev/history: "{\"entries\":[[\"2026-01-01T00:00:00Z\",\"4.18.0\"]],\"version\":1}"
    creationTimestamp: "2026-01-01T00:00:00Z"
    generation: 2
    managedFields:
    - apiVersion: config.openshift.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:annotations:
            ".": {}
            f:trimtab.dev/history: {}
      manager: trimtab/cluster-version
      operation: Update
    - apiVersion: config.openshift.io/v1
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
            "k:{\"type\":\"Failing\"}":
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
            "k:{\"type\":\"ReleaseAccepted\"}":
              ".": {}
              f:lastTransitionTime: {}
              f:message: {}
              f:reason: {}
              f:status: {}
              f:type: {}
          f:desired:
            f:image: {}
            f:version: {}
          f:history: {}
          f:observedGeneration: {}
          f:versionHash: {}
      manager: trimtab/cluster-version
      operation: Update
      subresource: status
    name: version
    resourceVersion: "17"
    uid: "53a904f3-3513-42c6-8cd6-c8991ebd2462"
  spec:
    clusterID: "7d3c1b0e-52a8-4c6e-9f41-0b8a6e2d5c17"
    desiredUpdate:
      version: "4.18.0"
  status:
    availableUpdates: null
    conditions:
    - lastTransitionTime: "2026-01-01T00:00:00Z"
      message: the target is release 4.18.0
      reason: Accepted
      status: "True"
      type: ReleaseAccepted
    - lastTransitionTime: "2026-01-01T00:00:00Z"
      message: release 4.18.0 is applied
      reason: Completed
      status: "False"
      type: Progressing
    - lastTransitionTime: "2026-01-01T00:00:00Z"
      message: nothing is wrong
      reason: AsExpected
      status: "False"
      type: Failing
    - lastTransitionTime: "2026-01-01T00:00:00Z"
      message: a release has been applied
      reason: Installed
      status: "True"
      type: Available
    desired:
      image: registry.example/release:4.18.0
      version: "4.18.0"
    history:
    - completionTime: "2026-01-01T00:00:00Z"
      image: registry.example/release:4.18.0
      startedTime: "2026-01-01T00:00:00Z"
      state: Completed
      verified: false
      version: "4.18.0"
    - completionTime: "2025-06-01T12:40:00Z"
      image: registry.example/release:4.17.0
      startedTime: "2025-06-01T12:00:00Z"
      state: Completed
      verified: false
      version: "4.17.0"
    observedGeneration: 2
    versionHash: trimtab:563cbae98fc3549c
- apiVersion: v1
  data:
    "10-api.yaml": "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: api}\nspec:\n  selector:\n    matchLabels: {app: api}\n  template:\n    metadata:\n      labels: {app: api}\n    spec:\n      containers:\n        - {name: api, image: \"registry.example/api:4.17.0\"}\n"
    "20-console.yaml": "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: console}\nspec:\n  selector:\n    matchLabels: {app: console}\n  template:\n    metadata:\n      labels: {app: console}\n    spec:\n      containers:\n        - {name: console, image: \"registry.example/console:4.17.0\"}\n"
    image: registry.example/release:4.17.0
    version: "4.17.0"
  kind: ConfigMap
  metadata:
    creationTimestamp: "2026-01-01T00:00:00Z"
    labels:
      trimtab.dev/release: "true"
    name: release-4.17.0
    namespace: openshift-cluster-version
    resourceVersion: "1"
    uid: "9a197572-df9f-4f32-8af4-bb05cc3d0ba8"
- apiVersion: v1
  data:
    "10-api.yaml": "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: api}\nspec:\n  selector:\n    matchLabels: {app: api}\n  template:\n    metadata:\n      labels: {app: api}\n    spec:\n      containers:\n        - {name: api, image: \"registry.example/api:4.18.0\"}\n"
    "20-console.yaml": "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: console}\nspec:\n  selector:\n    matchLabels: {app: console}\n  template:\n    metadata:\n      labels: {app: console}\n    spec:\n      containers:\n        - {name: console, image: \"registry.example/console:4.18.0\"}\n"
    image: registry.example/release:4.18.0
    version: "4.18.0"
  kind: ConfigMap
  metadata:
    creationTimestamp: "2026-01-01T00:00:00Z"
    labels:
      trimtab.dev/release: "true"
    name: release-4.18.0
    namespace: openshift-cluster-version
    resourceVersion: "1"
    uid: db39a014-a01d-4321-8158-87d34ff3e1a5
- apiVersion: v1
  count: 1
  firstTimestamp: "2026-01-01T00:00:00Z"
  involvedObject:
    apiVersion: config.openshift.io/v1
    kind: ClusterVersion
    name: version
    uid: "53a904f3-3513-42c6-8cd6-c8991ebd2462"
  kind: Event
  lastTimestamp: "2026-01-01T00:00:00Z"
  message: release 4.18.0 is applied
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
      manager: trimtab/cluster-version
      operation: Update
    name: version.095228c30c643a9b
    namespace: default
    resourceVersion: "18"
    uid: df4924c7-5abb-4469-8634-d8b1d34c659a
  reason: UpdateCompleted
  source:
    component: trimtab/cluster-version
  type: Normal
- apiVersion: v1
  count: 1
  firstTimestamp: "2026-01-01T00:00:00Z"
  involvedObject:
    apiVersion: config.openshift.io/v1
    kind: ClusterVersion
    name: version
    uid: "53a904f3-3513-42c6-8cd6-c8991ebd2462"
  kind: Event
  lastTimestamp: "2026-01-01T00:00:00Z"
  message: "updating to release 4.18.0: applying stage 10-api.yaml"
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
      manager: trimtab/cluster-version
      operation: Update
    name: version.6ca6931ffa1f8c2d
    namespace: default
    resourceVersion: "7"
    uid: "74013c94-59f9-4b3e-83a5-7ef65ee8b5e1"
  reason: StageApplied
  source:
    component: trimtab/cluster-version
  type: Normal
- apiVersion: v1
  count: 1
  firstTimestamp: "2026-01-01T00:00:00Z"
  involvedObject:
    apiVersion: config.openshift.io/v1
    kind: ClusterVersion
    name: version
    uid: "53a904f3-3513-42c6-8cd6-c8991ebd2462"
  kind: Event
  lastTimestamp: "2026-01-01T00:00:00Z"
  message: "updating to release 4.18.0: applying stage 20-console.yaml"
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
      manager: trimtab/cluster-version
      operation: Update
    name: version.95cb82897c623539
    namespace: default
    resourceVersion: "13"
    uid: "44a826a5-d0b2-4e14-8910-c08f37016a7b"
  reason: StageApplied
  source:
    component: trimtab/cluster-version
  type: Normal
- apiVersion: v1
  count: 1
  firstTimestamp: "2026-01-01T00:00:00Z"
  involvedObject:
    apiVersion: config.openshift.io/v1
    kind: ClusterVersion
    name: version
    uid: "53a904f3-3513-42c6-8cd6-c8991ebd2462"
  kind: Event
  lastTimestamp: "2026-01-01T00:00:00Z"
  message: update to release 4.18.0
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
      manager: trimtab/cluster-version
      operation: Update
    name: version.c0c0504ed251180c
    namespace: default
    resourceVersion: "4"
    uid: e7830397-3f45-4aea-8db5-39b84d2607fc
  reason: UpdateStarted
  source:
    component: trimtab/cluster-version
  type: Normal
- apiVersion: v1
  kind: Namespace
  metadata:
    creationTimestamp: "2026-01-01T00:00:00Z"
    labels:
      kubernetes.io/metadata.name: openshift-cluster-version
    name: openshift-cluster-version
    resourceVersion: "1"
    uid: "2f039a63-3f76-4baf-81c0-6d7ee1008b5a"
kind: List
