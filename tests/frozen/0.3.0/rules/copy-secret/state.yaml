apiVersion: v1
kind: Secret
metadata: {name: pull, namespace: vault}
type: Opaque
data: {token: Zmlyc3Q=}
---
apiVersion: v1
kind: Namespace
metadata: {name: shop, labels: {example.com/pull: "true"}}
---
apiVersion: v1
kind: Namespace
metadata: {name: tools}
