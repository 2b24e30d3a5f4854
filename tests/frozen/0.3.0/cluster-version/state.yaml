# A cluster that has completed 4.17.0, and a client that has just asked for 4.18.0.
apiVersion: v1
kind: Namespace
metadata:
  name: openshift-cluster-version
---
apiVersion: config.openshift.io/v1
kind: ClusterVersion
metadata:
  name: version
  generation: 2
spec:
  clusterID: 7d3c1b0e-52a8-4c6e-9f41-0b8a6e2d5c17
  desiredUpdate: {version: 4.18.0}
status:
  observedGeneration: 1
  availableUpdates: null
  versionHash: ""
  desired: {version: 4.17.0, image: "registry.example/release:4.17.0"}
  history:
    - state: Completed
      version: 4.17.0
      image: registry.example/release:4.17.0
      startedTime: "2025-06-01T12:00:00Z"
      completionTime: "2025-06-01T12:40:00Z"
      verified: false
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: release-4.17.0
  namespace: openshift-cluster-version
  labels: {trimtab.dev/release: "true"}
data:
  version: 4.17.0
  image: registry.example/release:4.17.0
  10-api.yaml: |
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: api}
    spec:
      selector:
        matchLabels: {app: api}
      template:
        metadata:
          labels: {app: api}
        spec:
          containers:
            - {name: api, image: "registry.example/api:4.17.0"}
  20-console.yaml: |
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: console}
    spec:
      selector:
        matchLabels: {app: console}
      template:
        metadata:
          labels: {app: console}
        spec:
          containers:
            - {name: console, image: "registry.example/console:4.17.0"}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: release-4.18.0
  namespace: openshift-cluster-version
  labels: {trimtab.dev/release: "true"}
data:
  version: 4.18.0
  image: registry.example/release:4.18.0
  10-api.yaml: |
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: api}
    spec:
      selector:
        matchLabels: {app: api}
      template:
        metadata:
          labels: {app: api}
        spec:
          containers:
            - {name: api, image: "registry.example/api:4.18.0"}
  20-console.yaml: |
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: console}
    spec:
      selector:
        matchLabels: {app: console}
      template:
        metadata:
          labels: {app: console}
        spec:
          containers:
            - {name: console, image: "registry.example/console:4.18.0"}
