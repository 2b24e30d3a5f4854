# A ClusterIngress whose domain was just edited, and its router from before the edit.
# Someone has deleted its Service.
apiVersion: v1
kind: Namespace
metadata:
  name: ingress
---
apiVersion: ingress.openshift.io/v1alpha1
kind: ClusterIngress
metadata:
  name: default
  namespace: ingress
  uid: 5c1f0f0e-7a43-4d0b-9d55-0c6f6a1b2e01
  generation: 2
  annotations:
    trimtab.dev/child-kinds: DaemonSet.apps,Service
    trimtab.dev/last-applied-spec: '{"ingressDomain":"apps.old.example"}'
spec:
  ingressDomain: apps.new.example
status:
  observedGeneration: 1
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: router-default
  namespace: ingress
  labels:
    trimtab.dev/child: "true"
  ownerReferences:
    - apiVersion: ingress.openshift.io/v1alpha1
      kind: ClusterIngress
      name: default
      uid: 5c1f0f0e-7a43-4d0b-9d55-0c6f6a1b2e01
      controller: true
spec:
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
  desiredNumberScheduled: 2
  currentNumberScheduled: 2
  updatedNumberScheduled: 2
  numberReady: 2
  numberAvailable: 2
  numberMisscheduled: 0
