# A registry credential that each team needs.
apiVersion: v1
kind: Namespace
metadata:
  name: vault
---
apiVersion: v1
kind: Namespace
metadata:
  name: shop
  labels: {example.com/team: shop}
---
apiVersion: v1
kind: Secret
metadata:
  name: registry
  namespace: vault
  labels: {example.com/copy: ""}
stringData:
  token: not-a-real-token
