apiVersion: v1
kind: ConfigMap
metadata: {name: preview, namespace: shop, annotations: {ttl: 1h}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings, namespace: shop}
