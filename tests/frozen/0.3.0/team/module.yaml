# A team's own policy. It gives each Deployment with several replicas a PodDisruptionBudget.
apiVersion: trimtab.dev/v1
kind: NamespacedReconcileModule
metadata: {name: budgets, namespace: shop}
spec:
  serviceAccountName: budgets
  source: builtin:rules
  config:
    match: {apiVersion: apps/v1, kind: Deployment}
    rules:
      - name: budget
        when: object.spec.replicas > 1
        generate:
          apiVersion: policy/v1
          kind: PodDisruptionBudget
          metadata: {name: "${object.metadata.name}"}
          spec:
            maxUnavailable: 1
            selector: ${object.spec.selector}
