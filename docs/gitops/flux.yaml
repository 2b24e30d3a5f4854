apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: trimtab, namespace: flux-system}
spec:
  sourceRef: {kind: GitRepository, name: flux-system}
  path: ./deploy/host
  interval: 10m
  prune: true
  wait: true
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: trimtab-modules, namespace: flux-system}
spec:
  dependsOn: [{name: trimtab}]
  sourceRef: {kind: GitRepository, name: flux-system}
  path: ./deploy/modules
  interval: 10m
  prune: true
  wait: true
