apiVersion: v1
items:
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata:
    creationTimestamp: "2026-01-01T00:00:00Z"
    generation: 1
    name: webapps.example.com
    resourceVersion: "1"
    uid: "66b5e041-4ce2-4f28-8989-26086d8d0f73"
  spec:
    conversion:
      strategy: None
    group: example.com
    names:
      kind: WebApp
      listKind: WebAppList
      plural: webapps
      singular: webapp
    scope: Namespaced
    versions:
    - name: v1
      schema:
        openAPIV3Schema:
          properties:
            spec:
              properties:
                image:
                  minLength: 1
                  type: string
                replicas:
                  minimum: 0
                  type: integer
              required:
              - image
              type: object
            status:
              properties:
                availableReplicas:
                  type: integer
                conditions:
                  items:
                    properties:
                      lastTransitionTime:
                        format: date-time
                        type: string
                      message:
                        type: string
                      observedGeneration:
                        type: integer
                      reason:
                        minLength: 1
                        type: string
                      status:
                        enum:
                        - "True"
                        - "False"
                        - Unknown
                        type: string
                      type:
                        type: string
                    required:
                    - type
                    - status
                    - reason
                    - message
                    - lastTransitionTime
                    type: object
                  type: array
                  x-kubernetes-list-map-keys:
                  - type
                  x-kubernetes-list-type: map
                observedGeneration:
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
      kind: WebApp
      listKind: WebAppList
      plural: webapps
      singular: webapp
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
    labels:
      trimtab.dev/child: "true"
      trimtab.dev/module: web-app
    managedFields:
    - apiVersion: apps/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:labels:
            f:trimtab.dev/child: {}
            f:trimtab.dev/module: {}
          f:ownerReferences:
            "k:{\"uid\":\"38551583-e588-4f2a-8663-3d64e8048c0c\"}": {}
        f:spec:
          f:replicas: {}
          f:selector: {}
          f:template:
            f:metadata:
              f:labels:
                f:app: {}
            f:spec:
              f:containers:
                "k:{\"name\":\"server\"}":
                  ".": {}
                  f:envFrom: {}
                  f:image: {}
                  f:name: {}
      manager: trimtab/web-app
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
    name: shop
    namespace: default
    ownerReferences:
    - apiVersion: example.com/v1
      blockOwnerDeletion: true
      controller: true
      kind: WebApp
      name: shop
      uid: "38551583-e588-4f2a-8663-3d64e8048c0c"
    resourceVersion: "13"
    uid: "0d90cae7-ffc9-4f0b-887c-ab11e571a8f2"
  spec:
    progressDeadlineSeconds: 600
    replicas: 2
    revisionHistoryLimit: 10
    selector:
      matchLabels:
        app: shop
    strategy:
      rollingUpdate:
        maxSurge: "25%"
        maxUnavailable: "25%"
      type: RollingUpdate
    template:
      metadata:
        labels:
          app: shop
      spec:
        containers:
        - envFrom:
          - secretRef:
              name: shop-db
          image: registry.example/shop:1
          imagePullPolicy: IfNotPresent
          name: server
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
    observedGeneration: 1
    readyReplicas: 2
    replicas: 2
    updatedReplicas: 2
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    creationTimestamp: "2026-01-01T00:00:00Z"
    generation: 1
    labels:
      trimtab.dev/child: "true"
      trimtab.dev/module: web-app
    managedFields:
    - apiVersion: apps/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:labels:
            f:trimtab.dev/child: {}
            f:trimtab.dev/module: {}
          f:ownerReferences:
            "k:{\"uid\":\"38551583-e588-4f2a-8663-3d64e8048c0c\"}": {}
        f:spec:
          f:selector: {}
          f:template:
            f:metadata:
              f:labels:
                f:database: {}
            f:spec:
              f:containers:
                "k:{\"name\":\"database\"}":
                  ".": {}
                  f:envFrom: {}
                  f:image: {}
                  f:name: {}
      manager: trimtab/web-app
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
    name: shop-db
    namespace: default
    ownerReferences:
    - apiVersion: example.com/v1
      blockOwnerDeletion: true
      controller: true
      kind: WebApp
      name: shop
      uid: "38551583-e588-4f2a-8663-3d64e8048c0c"
    resourceVersion: "7"
    uid: "3eb6cccb-5345-4c1e-8ded-4069c5ffed8d"
  spec:
    progressDeadlineSeconds: 600
    replicas: 1
    revisionHistoryLimit: 10
    selector:
      matchLabels:
        database: shop
    strategy:
      rollingUpdate:
        maxSurge: "25%"
        maxUnavailable: "25%"
      type: RollingUpdate
    template:
      metadata:
        labels:
          database: shop
      spec:
        containers:
        - envFrom:
          - secretRef:
              name: shop-db
          image: registry.example/database:1
          imagePullPolicy: IfNotPresent
          name: database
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
- apiVersion: example.com/v1
  kind: WebApp
  metadata:
    creationTimestamp: "2026-01-01T00:00:00Z"
    generation: 1
    managedFields:
    - apiVersion: example.com/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:status:
          ".": {}
          f:availableReplicas: {}
          f:conditions:
            ".": {}
            "k:{\"type\":\"Ready\"}":
              ".": {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
          f:observedGeneration: {}
      manager: trimtab/web-app
      operation: Update
      subresource: status
    name: shop
    namespace: default
    resourceVersion: "14"
    uid: "38551583-e588-4f2a-8663-3d64e8048c0c"
  spec:
    image: registry.example/shop:1
    replicas: 2
  status:
    availableReplicas: 2
    conditions:
    - lastTransitionTime: "2026-01-01T00:00:00Z"
      message: ""
      observedGeneration: 1
      reason: Ready
      status: "True"
      type: Ready
    observedGeneration: 1
- apiVersion: v1
  data:
    PASSWORD: VktqcUJwNXZmSFVwTlkxbEt4SlEzbTloWU1pbFVuYnE=
  kind: Secret
  metadata:
    annotations:
      trimtab.dev/generated: "true"
    creationTimestamp: "2026-01-01T00:00:00Z"
    labels:
      trimtab.dev/child: "true"
      trimtab.dev/module: web-app
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:data:
          f:PASSWORD: {}
        f:metadata:
          f:annotations:
            f:trimtab.dev/generated: {}
          f:labels:
            f:trimtab.dev/child: {}
            f:trimtab.dev/module: {}
          f:ownerReferences:
            "k:{\"uid\":\"38551583-e588-4f2a-8663-3d64e8048c0c\"}": {}
      manager: trimtab/web-app
      operation: Apply
    name: shop-db
    namespace: default
    ownerReferences:
    - apiVersion: example.com/v1
      blockOwnerDeletion: true
      controller: true
      kind: WebApp
      name: shop
      uid: "38551583-e588-4f2a-8663-3d64e8048c0c"
    resourceVersion: "2"
    uid: a78148e2-cd56-4539-8585-8df58ae630fe
  type: Opaque
- apiVersion: v1
  kind: Service
  metadata:
    creationTimestamp: "2026-01-01T00:00:00Z"
    labels:
      trimtab.dev/child: "true"
      trimtab.dev/module: web-app
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:labels:
            f:trimtab.dev/child: {}
            f:trimtab.dev/module: {}
          f:ownerReferences:
            "k:{\"uid\":\"38551583-e588-4f2a-8663-3d64e8048c0c\"}": {}
        f:spec:
          f:ports:
            "k:{\"port\":80,\"protocol\":\"TCP\"}":
              ".": {}
              f:port: {}
              f:targetPort: {}
          f:selector: {}
      manager: trimtab/web-app
      operation: Apply
    name: shop
    namespace: default
    ownerReferences:
    - apiVersion: example.com/v1
      blockOwnerDeletion: true
      controller: true
      kind: WebApp
      name: shop
      uid: "38551583-e588-4f2a-8663-3d64e8048c0c"
    resourceVersion: "3"
    uid: fc47ca35-d96f-4391-8dc0-a0be7b10ff62
  spec:
    internalTrafficPolicy: Cluster
    ports:
    - port: 80
      protocol: TCP
      targetPort: 8080
    selector:
      app: shop
    sessionAffinity: None
    type: ClusterIP
kind: List
