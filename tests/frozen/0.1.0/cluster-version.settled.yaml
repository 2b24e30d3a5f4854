apiVersion: v1
items:
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata:
    generation: 1
    name: clusterversions.config.openshift.io
    resourceVersion: "1"
    uid: a204cd50-83f4-42b2-84b1-8c77e0b66382
  spec:
    group: config.openshift.io
    names:
      kind: ClusterVersion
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
                desiredUpdate:
                  properties:
                    image:
                      type: string
                    version:
                      type: string
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
              type: object
              x-kubernetes-preserve-unknown-fields: true
            status:
              properties:
                history:
                  items:
                    properties:
                      completionTime:
                        nullable: true
                        type: string
                      startedTime:
                        type: string
                      state:
                        type: string
                    required:
                    - state
                    - startedTime
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  type: array
                observedGeneration:
                  format: int64
                  type: integer
              type: object
              x-kubernetes-preserve-unknown-fields: true
          type: object
      served: true
      storage: true
      subresources:
        status: {}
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
    replicas: 1
    selector:
      matchLabels:
        app: api
    template:
      metadata:
        labels:
          app: api
      spec:
        containers:
        - image: registry.example/api:4.18.0
          name: api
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
    replicas: 1
    selector:
      matchLabels:
        app: console
    template:
      metadata:
        labels:
          app: console
      spec:
        containers:
        - image: registry.example/console:4.18.0
          name: console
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
          f:conditions: {}
          f:desired:
            f:image: {}
            f:version: {}
          f:history: {}
          f:observedGeneration: {}
      manager: trimtab/cluster-version
      operation: Update
      subresource: status
    name: version
    resourceVersion: "17"
    uid: "53a904f3-3513-42c6-8cd6-c8991ebd2462"
  spec:
    desiredUpdate:
      version: "4.18.0"
  status:
    conditions:
    - lastTransitionTime: "2026-01-01T00:00:00Z"
      message: the target is release 4.18.0
      observedGeneration: 2
      reason: Accepted
      status: "True"
      type: ReleaseAccepted
    - lastTransitionTime: "2026-01-01T00:00:00Z"
      message: release 4.18.0 is applied
      observedGeneration: 2
      reason: Completed
      status: "False"
      type: Progressing
    - lastTransitionTime: "2026-01-01T00:00:00Z"
      message: nothing is wrong
      observedGeneration: 2
      reason: AsExpected
      status: "False"
      type: Failing
    - lastTransitionTime: "2026-01-01T00:00:00Z"
      message: a release has been applied
      observedGeneration: 2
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
      version: "4.17.0"
    observedGeneration: 2
- apiVersion: v1
  data:
    "10-api.yaml": "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: api}\nspec:\n  selector:\n    matchLabels: {app: api}\n  template:\n    metadata:\n      labels: {app: api}\n    spec:\n      containers:\n        - {name: api, image: \"registry.example/api:4.17.0\"}\n"
    "20-console.yaml": "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: console}\nspec:\n  selector:\n    matchLabels: {app: console}\n  template:\n    metadata:\n      labels: {app: console}\n    spec:\n      containers:\n        - {name: console, image: \"registry.example/console:4.17.0\"}\n"
    image: registry.example/release:4.17.0
    version: "4.17.0"
  kind: ConfigMap
  metadata:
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
    name: version.59f61f403bc6b154
    namespace: default
    resourceVersion: "7"
    uid: "4f174b32-6e60-49c1-8ae6-f17ccac598f1"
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
    name: version.6216cc1c11d36cb2
    namespace: default
    resourceVersion: "4"
    uid: a22ad9c6-1105-4fbd-8c28-2b19d9761622
  reason: UpdateStarted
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
    name: version.6c60d0d208515a73
    namespace: default
    resourceVersion: "18"
    uid: "6bd312e1-e3a3-4193-816e-9de600de01c1"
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
    name: version.92342452708a483b
    namespace: default
    resourceVersion: "13"
    uid: "4a79e47a-4c6e-4404-801d-cd7e82799d04"
  reason: StageApplied
  source:
    component: trimtab/cluster-version
  type: Normal
- apiVersion: v1
  kind: Namespace
  metadata:
    name: openshift-cluster-version
    resourceVersion: "1"
    uid: "2f039a63-3f76-4baf-81c0-6d7ee1008b5a"
kind: List
