apiVersion: trimtab.dev/v1
kind: Scenario
name: a Deployment has a budget while it has several replicas
modules: [module.yaml]
files: [state.yaml]
steps:
  - expect:
      objects: [{kind: PodDisruptionBudget, metadata: {name: web}, spec: {selector: {matchLabels: {app: web}}}}]
  - patch: {kind: Deployment, metadata: {name: web}, spec: {replicas: 1}}
  - expect:
      absent: [PodDisruptionBudget]
