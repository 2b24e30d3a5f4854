# An operator resource whose operand does not exist yet. Another controller has an entry in its status.
apiVersion: v1
kind: Namespace
metadata:
  name: openshift-authentication
---
apiVersion: operator.openshift.io/v1
kind: Authentication
metadata:
  name: cluster
spec:
  managementState: Managed
  logLevel: Normal
status:
  generations:
    - {group: apps, resource: deployments, namespace: openshift-oauth-apiserver, name: apiserver, lastGeneration: 4}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: oauth-config
  namespace: openshift-authentication
data:
  TOKEN_MAX_AGE: "86400"
---
apiVersion: v1
kind: Secret
metadata:
  name: oauth-session
  namespace: openshift-authentication
stringData:
  SESSION_KEY: not-a-real-key
