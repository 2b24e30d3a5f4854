apiVersion: trimtab.dev/v1
kind: Scenario
name: a team's module serves its own namespace, and no other
modules: [module.yaml]
files: [state.yaml]
objects:
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: ledger, namespace: bank}
    spec:
      replicas: 2
      selector: {matchLabels: {app: ledger}}
      template:
        metadata: {labels: {app: ledger}}
        spec: {containers: [{name: ledger, image: "registry.example/ledger:1"}]}
steps:
  - expect:
      objects: [{kind: PodDisruptionBudget, metadata: {name: web, namespace: shop}}]
      absent: [PodDisruptionBudget/bank/ledger]
