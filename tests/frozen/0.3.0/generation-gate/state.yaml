# An IngressController whose domain was just edited, and its routers from before the edit.
# Someone has deleted their Service.
apiVersion: v1
kind: Namespace
metadata:
  name: openshift-ingress-operator
---
apiVersion: v1
kind: Namespace
metadata:
  name: openshift-ingress
---
apiVersion: operator.openshift.io/v1
kind: IngressController
metadata:
  name: default
  namespace: openshift-ingress-operator
  uid: 5c1f0f0e-7a43-4d0b-9d55-0c6f6a1b2e01
  generation: 2
  finalizers: [children.trimtab.dev/routers]
  annotations:
    children.trimtab.dev/routers: >-
      {"children": [{"kind": "Service", "name": "router-default", "namespace": "openshift-ingress"},
      {"group": "apps", "kind": "Deployment", "name": "router-default", "namespace": "openshift-ingress"}],
      "version": 1}
    child-kinds.trimtab.dev/routers: Deployment.apps,Service
    trimtab.dev/last-applied-spec: '{"domain":"apps.old.example","replicas":2}'
spec:
  domain: apps.new.example
  replicas: 2
status:
  observedGeneration: 1
  availableReplicas: 2
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: router-default
  namespace: openshift-ingress
  labels:
    trimtab.dev/child: "true"
    trimtab.dev/module: routers
    trimtab.dev/owner-uid: 5c1f0f0e-7a43-4d0b-9d55-0c6f6a1b2e01
  annotations:
    trimtab.dev/owner: IngressController.operator.openshift.io/openshift-ingress-operator/default
spec:
  replicas: 2
  selector:
    matchLabels: {router: default}
  template:
    metadata:
      labels: {router: default}
    spec:
      containers:
        - name: router
          image: registry.example/haproxy-router:4.18.0
          env:
            - {name: ROUTER_CANONICAL_HOSTNAME, value: apps.old.example}
          ports:
            - {name: http, containerPort: 80, protocol: TCP}
status:
  observedGeneration: 1
  replicas: 2
  updatedReplicas: 2
  readyReplicas: 2
  availableReplicas: 2
  conditions:
    - {type: Progressing, status: "True", reason: NewReplicaSetAvailable}
