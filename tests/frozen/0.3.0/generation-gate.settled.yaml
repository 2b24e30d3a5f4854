apiVersion: v1
items:
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata:
    creationTimestamp: "2026-01-01T00:00:00Z"
    generation: 1
    name: ingresscontrollers.operator.openshift.io
    resourceVersion: "1"
    uid: "52c0cae3-1d3f-454b-881b-067461012832"
  spec:
    conversion:
      strategy: None
    group: operator.openshift.io
    names:
      kind: IngressController
      listKind: IngressControllerList
      plural: ingresscontrollers
      singular: ingresscontroller
    scope: Namespaced
    versions:
    - additionalPrinterColumns:
      - jsonPath: ".spec.domain"
        name: Domain
        type: string
      - jsonPath: ".status.conditions[?(@.type==\"Reconciled\")].status"
        name: Reconciled
        type: string
      - jsonPath: ".status.conditions[?(@.type==\"Available\")].status"
        name: Available
        type: string
      name: v1
      schema:
        openAPIV3Schema:
          properties:
            spec:
              properties:
                domain:
                  maxLength: 244
                  type: string
                  x-kubernetes-validations:
                  - message: it must be a lowercase DNS name
                    rule: "self.matches('^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$')"
                nodePlacement:
                  properties:
                    nodeSelector:
                      properties:
                        matchLabels:
                          additionalProperties:
                            type: string
                          type: object
                      type: object
                      x-kubernetes-map-type: atomic
                  type: object
                replicas:
                  format: int32
                  type: integer
              type: object
            status:
              properties:
                availableReplicas:
                  format: int32
                  type: integer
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
                observedGeneration:
                  format: int64
                  type: integer
                selector:
                  type: string
              type: object
          type: object
      served: true
      storage: true
      subresources:
        status: {}
  status:
    acceptedNames:
      kind: IngressController
      listKind: IngressControllerList
      plural: ingresscontrollers
      singular: ingresscontroller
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
    annotations:
      trimtab.dev/owner: IngressController.operator.openshift.io/openshift-ingress-operator/default
    creationTimestamp: "2026-01-01T00:00:00Z"
    generation: 2
    labels:
      trimtab.dev/child: "true"
      trimtab.dev/module: routers
      trimtab.dev/owner-uid: "5c1f0f0e-7a43-4d0b-9d55-0c6f6a1b2e01"
    managedFields:
    - apiVersion: apps/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:annotations:
            f:trimtab.dev/owner: {}
          f:labels:
            f:trimtab.dev/child: {}
            f:trimtab.dev/module: {}
            f:trimtab.dev/owner-uid: {}
        f:spec:
          f:replicas: {}
          f:selector: {}
          f:template:
            f:metadata:
              f:labels:
                f:router: {}
            f:spec:
              f:containers:
                "k:{\"name\":\"router\"}":
                  ".": {}
                  f:env:
                    "k:{\"name\":\"ROUTER_CANONICAL_HOSTNAME\"}":
                      ".": {}
                      f:name: {}
                      f:value: {}
                  f:image: {}
                  f:name: {}
                  f:ports:
                    "k:{\"containerPort\":80,\"protocol\":\"TCP\"}":
                      ".": {}
                      f:containerPort: {}
                      f:name: {}
      manager: trimtab/routers
      operation: Apply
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
    name: router-default
    namespace: openshift-ingress
    resourceVersion: "11"
    uid: f9fe7732-a47f-4098-8e45-1093673d55a5
  spec:
    progressDeadlineSeconds: 600
    replicas: 2
    revisionHistoryLimit: 10
    selector:
      matchLabels:
        router: default
    strategy:
      rollingUpdate:
        maxSurge: "25%"
        maxUnavailable: "25%"
      type: RollingUpdate
    template:
      metadata:
        labels:
          router: default
      spec:
        containers:
        - env:
          - name: ROUTER_CANONICAL_HOSTNAME
            value: apps.new.example
          image: registry.example/haproxy-router:4.18.0
          imagePullPolicy: IfNotPresent
          name: router
          ports:
          - containerPort: 80
            name: http
            protocol: TCP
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
    observedGeneration: 2
    readyReplicas: 2
    replicas: 2
    updatedReplicas: 2
- apiVersion: operator.openshift.io/v1
  kind: IngressController
  metadata:
    annotations:
      child-kinds.trimtab.dev/routers: "Deployment.apps,Service"
      children.trimtab.dev/routers: "{\"children\": [{\"kind\": \"Service\", \"name\": \"router-default\", \"namespace\": \"openshift-ingress\"}, {\"group\": \"apps\", \"kind\": \"Deployment\", \"name\": \"router-default\", \"namespace\": \"openshift-ingress\"}], \"version\": 1}"
      trimtab.dev/last-applied-spec: "{\"domain\":\"apps.new.example\",\"replicas\":2}"
    creationTimestamp: "2026-01-01T00:00:00Z"
    finalizers:
    - children.trimtab.dev/routers
    generation: 2
    managedFields:
    - apiVersion: operator.openshift.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:annotations:
            f:trimtab.dev/last-applied-spec: {}
      manager: trimtab/routers
      operation: Update
    - apiVersion: operator.openshift.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:status:
          f:availableReplicas: {}
          f:conditions:
            ".": {}
            "k:{\"type\":\"Available\"}":
              ".": {}
              f:lastTransitionTime: {}
              f:message: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            "k:{\"type\":\"Reconciled\"}":
              ".": {}
              f:lastTransitionTime: {}
              f:message: {}
              f:reason: {}
              f:status: {}
              f:type: {}
          f:observedGeneration: {}
      manager: trimtab/routers
      operation: Update
      subresource: status
    name: default
    namespace: openshift-ingress-operator
    resourceVersion: "12"
    uid: "5c1f0f0e-7a43-4d0b-9d55-0c6f6a1b2e01"
  spec:
    domain: apps.new.example
    replicas: 2
  status:
    availableReplicas: 2
    conditions:
    - lastTransitionTime: "2026-01-01T00:00:00Z"
      message: every child that it is about is ready
      reason: ChildReady
      status: "True"
      type: Available
    - lastTransitionTime: "2026-01-01T00:00:00Z"
      message: every child is applied
      reason: Applied
      status: "True"
      type: Reconciled
    observedGeneration: 2
- apiVersion: v1
  count: 1
  firstTimestamp: "2026-01-01T00:00:00Z"
  involvedObject:
    apiVersion: operator.openshift.io/v1
    kind: IngressController
    name: default
    namespace: openshift-ingress-operator
    uid: "5c1f0f0e-7a43-4d0b-9d55-0c6f6a1b2e01"
  kind: Event
  lastTimestamp: "2026-01-01T00:00:00Z"
  message: "spec changed (generation 2): spec.domain"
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
      manager: trimtab/routers
      operation: Update
    name: default.71d0137c2ceab3c6
    namespace: openshift-ingress-operator
    resourceVersion: "6"
    uid: ddf4e89c-c1db-4aa2-87e4-24444abe8d7c
  reason: SpecApplied
  source:
    component: trimtab/routers
  type: Normal
- apiVersion: v1
  kind: Namespace
  metadata:
    creationTimestamp: "2026-01-01T00:00:00Z"
    labels:
      kubernetes.io/metadata.name: openshift-ingress
    name: openshift-ingress
    resourceVersion: "1"
    uid: "22210e0f-fbbb-45f1-8915-5ed5a0404ed8"
- apiVersion: v1
  kind: Namespace
  metadata:
    creationTimestamp: "2026-01-01T00:00:00Z"
    labels:
      kubernetes.io/metadata.name: openshift-ingress-operator
    name: openshift-ingress-operator
    resourceVersion: "1"
    uid: c02ae549-c911-4e1e-8b93-4d22917db910
- apiVersion: v1
  kind: Service
  metadata:
    annotations:
      trimtab.dev/owner: IngressController.operator.openshift.io/openshift-ingress-operator/default
    creationTimestamp: "2026-01-01T00:00:00Z"
    labels:
      trimtab.dev/child: "true"
      trimtab.dev/module: routers
      trimtab.dev/owner-uid: "5c1f0f0e-7a43-4d0b-9d55-0c6f6a1b2e01"
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:annotations:
            f:trimtab.dev/owner: {}
          f:labels:
            f:trimtab.dev/child: {}
            f:trimtab.dev/module: {}
            f:trimtab.dev/owner-uid: {}
        f:spec:
          f:ports:
            "k:{\"port\":80,\"protocol\":\"TCP\"}":
              ".": {}
              f:name: {}
              f:port: {}
              f:targetPort: {}
          f:selector: {}
      manager: trimtab/routers
      operation: Apply
    name: router-default
    namespace: openshift-ingress
    resourceVersion: "3"
    uid: "95c7334c-04e2-4b87-8d1e-adffa8922776"
  spec:
    internalTrafficPolicy: Cluster
    ports:
    - name: http
      port: 80
      protocol: TCP
      targetPort: http
    selector:
      router: default
    sessionAffinity: None
    type: ClusterIP
kind: List
