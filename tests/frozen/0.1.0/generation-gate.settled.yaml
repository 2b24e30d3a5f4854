apiVersion: v1
items:
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata:
    generation: 1
    name: clusteringresses.ingress.openshift.io
    resourceVersion: "1"
    uid: ce414f70-bdba-42dd-8421-c4803a321a77
  spec:
    group: ingress.openshift.io
    names:
      kind: ClusterIngress
      plural: clusteringresses
      singular: clusteringress
    scope: Namespaced
    versions:
    - additionalPrinterColumns:
      - jsonPath: ".spec.ingressDomain"
        name: Domain
        type: string
      - jsonPath: ".status.conditions[?(@.type==\"Reconciled\")].status"
        name: Reconciled
        type: string
      name: v1alpha1
      schema:
        openAPIV3Schema:
          properties:
            spec:
              properties:
                ingressDomain:
                  type: string
                nodePlacement:
                  properties:
                    nodeSelector:
                      properties:
                        matchLabels:
                          additionalProperties:
                            type: string
                          type: object
                      type: object
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
              type: object
              x-kubernetes-preserve-unknown-fields: true
            status:
              properties:
                conditions:
                  items:
                    properties:
                      status:
                        type: string
                      type:
                        type: string
                    required:
                    - type
                    - status
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  type: array
                  x-kubernetes-list-map-keys:
                  - type
                  x-kubernetes-list-type: map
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
  kind: DaemonSet
  metadata:
    generation: 2
    labels:
      trimtab.dev/child: "true"
    managedFields:
    - apiVersion: apps/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:labels:
            f:trimtab.dev/child: {}
          f:ownerReferences:
            "k:{\"uid\":\"5c1f0f0e-7a43-4d0b-9d55-0c6f6a1b2e01\"}": {}
        f:spec:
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
          f:numberAvailable: {}
          f:numberReady: {}
          f:observedGeneration: {}
          f:updatedNumberScheduled: {}
      manager: kube-controller-manager
      operation: Update
      subresource: status
    name: router-default
    namespace: ingress
    ownerReferences:
    - apiVersion: ingress.openshift.io/v1alpha1
      controller: true
      kind: ClusterIngress
      name: default
      uid: "5c1f0f0e-7a43-4d0b-9d55-0c6f6a1b2e01"
    resourceVersion: "9"
    uid: "93892baf-2c4a-4e7e-84e8-5340f9a898b7"
  spec:
    selector:
      matchLabels:
        router: default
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
          name: router
          ports:
          - containerPort: 80
            name: http
            protocol: TCP
  status:
    currentNumberScheduled: 2
    desiredNumberScheduled: 2
    numberAvailable: 2
    numberMisscheduled: 0
    numberReady: 2
    observedGeneration: 2
    updatedNumberScheduled: 2
- apiVersion: ingress.openshift.io/v1alpha1
  kind: ClusterIngress
  metadata:
    annotations:
      trimtab.dev/child-kinds: "DaemonSet.apps,Service"
      trimtab.dev/last-applied-spec: "{\"ingressDomain\":\"apps.new.example\"}"
    generation: 2
    managedFields:
    - apiVersion: ingress.openshift.io/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:annotations:
            f:trimtab.dev/last-applied-spec: {}
      manager: trimtab/routers
      operation: Update
    - apiVersion: ingress.openshift.io/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:status:
          f:conditions:
            ".": {}
            "k:{\"type\":\"Reconciled\"}":
              ".": {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
          f:observedGeneration: {}
      manager: trimtab/routers
      operation: Update
      subresource: status
    name: default
    namespace: ingress
    resourceVersion: "5"
    uid: "5c1f0f0e-7a43-4d0b-9d55-0c6f6a1b2e01"
  spec:
    ingressDomain: apps.new.example
  status:
    conditions:
    - lastTransitionTime: "2026-01-01T00:00:00Z"
      message: every child is applied
      observedGeneration: 2
      reason: Applied
      status: "True"
      type: Reconciled
    observedGeneration: 2
- apiVersion: v1
  count: 1
  firstTimestamp: "2026-01-01T00:00:00Z"
  involvedObject:
    apiVersion: ingress.openshift.io/v1alpha1
    kind: ClusterIngress
    name: default
    namespace: ingress
    uid: "5c1f0f0e-7a43-4d0b-9d55-0c6f6a1b2e01"
  kind: Event
  lastTimestamp: "2026-01-01T00:00:00Z"
  message: "spec changed (generation 2): spec.ingressDomain"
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
    name: default.9abd992b4bbf25d4
    namespace: ingress
    resourceVersion: "6"
    uid: "54120b5f-96ea-4765-8668-41711ea9c9af"
  reason: SpecApplied
  source:
    component: trimtab/routers
  type: Normal
- apiVersion: v1
  kind: Namespace
  metadata:
    name: ingress
    resourceVersion: "1"
    uid: "2c725405-acb8-423a-8119-7ed8fce78ec9"
- apiVersion: v1
  kind: Service
  metadata:
    creationTimestamp: "2026-01-01T00:00:00Z"
    labels:
      trimtab.dev/child: "true"
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:labels:
            f:trimtab.dev/child: {}
          f:ownerReferences:
            "k:{\"uid\":\"5c1f0f0e-7a43-4d0b-9d55-0c6f6a1b2e01\"}": {}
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
    namespace: ingress
    ownerReferences:
    - apiVersion: ingress.openshift.io/v1alpha1
      controller: true
      kind: ClusterIngress
      name: default
      uid: "5c1f0f0e-7a43-4d0b-9d55-0c6f6a1b2e01"
    resourceVersion: "3"
    uid: "124b4904-03fd-493b-811f-3d7b9fe34816"
  spec:
    ports:
    - name: http
      port: 80
      protocol: TCP
      targetPort: http
    selector:
      router: default
kind: List
