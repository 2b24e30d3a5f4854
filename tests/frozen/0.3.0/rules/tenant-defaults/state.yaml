# The namespace shop is a tenant's, and tools is not.
apiVersion: v1
kind: Namespace
metadata: {name: shop, labels: {tier: tenant}, annotations: {pods: "50"}}
---
apiVersion: v1
kind: Namespace
metadata: {name: tools}
