apiVersion: v1
items:
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    annotations:
      mutations.trimtab.dev/roll-on-config: "{\"fields\":[{\"path\":[\"f:spec\",\"f:template\",\"f:metadata\",\"f:annotations\"]},{\"path\":[\"f:spec\",\"f:template\",\"f:metadata\",\"f:annotations\",\"f:example.com/config\"],\"set\":\"622367a7\"}],\"uid\":\"dd0556ee-4989-49d1-8c2e-0a8882538952\",\"version\":1}"
    creationTimestamp: "2026-01-01T00:00:00Z"
    generation: 2
    labels:
      example.com/roll: "true"
    managedFields:
    - apiVersion: apps/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:annotations:
            ".": {}
            f:mutations.trimtab.dev/roll-on-config: {}
        f:spec:
          f:template:
            f:metadata:
              f:annotations:
                ".": {}
                f:example.com/config: {}
      manager: trimtab/roll-on-config
      operation: Update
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
    name: web
    namespace: shop
    resourceVersion: "4"
    uid: dd0556ee-4989-49d1-8c2e-0a8882538952
  spec:
    progressDeadlineSeconds: 600
    replicas: 1
    revisionHistoryLimit: 10
    selector:
      matchLabels:
        app: web
    strategy:
      rollingUpdate:
        maxSurge: "25%"
        maxUnavailable: "25%"
      type: RollingUpdate
    template:
      metadata:
        annotations:
          example.com/config: f6703d7d4d3ef5a65f789a9a8be0b101f0a0f1af6c3cf3fed766660aa2a2950d
        labels:
          app: web
      spec:
        containers:
        - envFrom:
          - configMapRef:
              name: settings
          image: registry.example/web:1
          imagePullPolicy: IfNotPresent
          name: web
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
    observedGeneration: 2
    readyReplicas: 1
    replicas: 1
    updatedReplicas: 1
- apiVersion: v1
  data:
    COLOUR: red
  kind: ConfigMap
  metadata:
    creationTimestamp: "2026-01-01T00:00:00Z"
    name: settings
    namespace: shop
    resourceVersion: "1"
    uid: a373bb6b-fcb5-41fa-8864-893af7f969b8
kind: List
