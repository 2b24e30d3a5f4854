apiVersion: v1
items:
- apiVersion: apps/v1
  kind: DaemonSet
  metadata:
    annotations:
      release.openshift.io/desired-version: "4.18.0"
      release.openshift.io/version: "4.18.0"
    creationTimestamp: "2026-01-01T00:00:00Z"
    generation: 2
    managedFields:
    - apiVersion: apps/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:annotations:
            f:release.openshift.io/version: {}
      manager: trimtab/version-annotation
      operation: Update
    name: node
    namespace: csi
    resourceVersion: "2"
    uid: "9e1e84ee-f8a3-413c-8ae8-0787c78948f4"
  spec:
    revisionHistoryLimit: 10
    selector:
      matchLabels:
        app: node
    template:
      metadata:
        labels:
          app: node
      spec:
        containers:
        - image: registry.example/csi-driver:4.18.0
          imagePullPolicy: IfNotPresent
          name: driver
          resources: {}
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: File
        dnsPolicy: ClusterFirst
        restartPolicy: Always
        schedulerName: default-scheduler
        securityContext: {}
        terminationGracePeriodSeconds: 30
    updateStrategy:
      rollingUpdate:
        maxSurge: 0
        maxUnavailable: 1
      type: RollingUpdate
  status:
    currentNumberScheduled: 3
    desiredNumberScheduled: 3
    numberAvailable: 3
    numberMisscheduled: 0
    numberReady: 3
    observedGeneration: 2
    updatedNumberScheduled: 3
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    annotations:
      release.openshift.io/desired-version: "4.18.0"
      release.openshift.io/version: "4.18.0"
    creationTimestamp: "2026-01-01T00:00:00Z"
    generation: 3
    managedFields:
    - apiVersion: apps/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:status:
          f:availableReplicas: {}
          f:conditions:
            "k:{\"type\":\"Available\"}":
              ".": {}
              f:lastTransitionTime: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            "k:{\"type\":\"Progressing\"}":
              f:lastTransitionTime: {}
              f:reason: {}
          f:observedGeneration: {}
          f:readyReplicas: {}
          f:replicas: {}
          f:updatedReplicas: {}
      manager: kube-controller-manager
      operation: Update
      subresource: status
    - apiVersion: apps/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:annotations:
            f:release.openshift.io/version: {}
      manager: trimtab/version-annotation
      operation: Update
    name: controller
    namespace: csi
    resourceVersion: "8"
    uid: "03e49225-aa5c-4426-89af-4841fd85571a"
  spec:
    progressDeadlineSeconds: 600
    replicas: 2
    revisionHistoryLimit: 10
    selector:
      matchLabels:
        app: controller
    strategy:
      rollingUpdate:
        maxSurge: "25%"
        maxUnavailable: "25%"
      type: RollingUpdate
    template:
      metadata:
        labels:
          app: controller
      spec:
        containers:
        - image: registry.example/csi-driver:4.18.0
          imagePullPolicy: IfNotPresent
          name: driver
          resources: {}
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: File
        dnsPolicy: ClusterFirst
        restartPolicy: Always
        schedulerName: default-scheduler
        securityContext: {}
        terminationGracePeriodSeconds: 30
  status:
    availableReplicas: 2
    conditions:
    - lastTransitionTime: "2026-01-01T00:00:00Z"
      reason: NewReplicaSetAvailable
      status: "True"
      type: Progressing
    - lastTransitionTime: "2026-01-01T00:00:00Z"
      reason: MinimumReplicasAvailable
      status: "True"
      type: Available
    observedGeneration: 3
    readyReplicas: 2
    replicas: 2
    updatedReplicas: 2
- apiVersion: v1
  count: 1
  firstTimestamp: "2026-01-01T00:00:00Z"
  involvedObject:
    apiVersion: apps/v1
    kind: Deployment
    name: controller
    namespace: csi
    uid: "03e49225-aa5c-4426-89af-4841fd85571a"
  kind: Event
  lastTimestamp: "2026-01-01T00:00:00Z"
  message: version 4.18.0 is rolled out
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
      manager: trimtab/version-annotation
      operation: Update
    name: controller.6aaf7eeb6ced31f5
    namespace: csi
    resourceVersion: "7"
    uid: "6a648bbf-20ff-4607-8e84-386b850d5a20"
  reason: VersionRolledOut
  source:
    component: trimtab/version-annotation
  type: Normal
- apiVersion: v1
  count: 1
  firstTimestamp: "2026-01-01T00:00:00Z"
  involvedObject:
    apiVersion: apps/v1
    kind: DaemonSet
    name: node
    namespace: csi
    uid: "9e1e84ee-f8a3-413c-8ae8-0787c78948f4"
  kind: Event
  lastTimestamp: "2026-01-01T00:00:00Z"
  message: version 4.18.0 is rolled out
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
      manager: trimtab/version-annotation
      operation: Update
    name: node.140d59b822ebfe82
    namespace: csi
    resourceVersion: "3"
    uid: c146c6cf-5385-4e07-80a7-a851824273e4
  reason: VersionRolledOut
  source:
    component: trimtab/version-annotation
  type: Normal
- apiVersion: v1
  kind: Namespace
  metadata:
    creationTimestamp: "2026-01-01T00:00:00Z"
    labels:
      kubernetes.io/metadata.name: csi
    name: csi
    resourceVersion: "1"
    uid: "20e3f83c-aeea-4283-8afc-0fafaad4bb24"
kind: List
