apiVersion: v1
kind: Pod
metadata: {name: old-billing, namespace: legacy}
spec:
  containers: [{name: billing, image: "registry.example/billing:latest"}]
