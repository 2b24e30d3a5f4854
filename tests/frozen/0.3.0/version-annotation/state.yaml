# A storage driver in the middle of an upgrade from 4.17.0 to 4.18.0.
apiVersion: v1
kind: Namespace
metadata:
  name: csi
---
# Still rolling out. Its Progressing condition is left over from the rollout before.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: controller
  namespace: csi
  generation: 2
  annotations:
    release.openshift.io/desired-version: 4.18.0
    release.openshift.io/version: 4.17.0
spec:
  replicas: 2
  selector:
    matchLabels: {app: controller}
  template:
    metadata:
      labels: {app: controller}
    spec:
      containers:
        - {name: driver, image: registry.example/csi-driver:4.18.0}
status:
  observedGeneration: 2
  replicas: 3
  updatedReplicas: 1
  readyReplicas: 2
  availableReplicas: 2
  conditions:
    - {type: Progressing, status: "True", reason: NewReplicaSetAvailable}
---
# Rolled out on all three nodes.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: node
  namespace: csi
  generation: 2
  annotations:
    release.openshift.io/desired-version: 4.18.0
    release.openshift.io/version: 4.17.0
spec:
  selector:
    matchLabels: {app: node}
  template:
    metadata:
      labels: {app: node}
    spec:
      containers:
        - {name: driver, image: registry.example/csi-driver:4.18.0}
status:
  observedGeneration: 2
  desiredNumberScheduled: 3
  currentNumberScheduled: 3
  updatedNumberScheduled: 3
  numberReady: 3
  numberAvailable: 3
  numberMisscheduled: 0
