# Moves the cluster to the release that the ClusterVersion asks for.
apiVersion: trimtab.dev/v1
kind: ReconcileModule
metadata:
  name: cluster-version
spec:
  source: builtin:cluster-version
  config:
    owner: {apiVersion: config.openshift.io/v1, kind: ClusterVersion, name: version}
    namespace: openshift-cluster-version
    kinds:
      - {apiVersion: v1, kind: ConfigMap}
      - {apiVersion: apps/v1, kind: Deployment}
      - {apiVersion: apps/v1, kind: DaemonSet}
      - {apiVersion: batch/v1, kind: Job}
    # A release's ClusterOperator is written by its own operator. The stage waits for it.
    awaited:
      - {apiVersion: config.openshift.io/v1, kind: ClusterOperator}
