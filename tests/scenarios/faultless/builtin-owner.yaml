apiVersion: trimtab.dev/v1
kind: Scenario
name: the status of a Deployment or a Namespace is left to Kubernetes
modules:
  - apiVersion: trimtab.dev/v1
    kind: ReconcileModule
    metadata: {name: budgets}
    spec:
      source: builtin:generation-gate
      config:
        owner: {apiVersion: apps/v1, kind: Deployment}
        children:
          - template: {apiVersion: v1, kind: ConfigMap, metadata: {name: "${metadata.name}"}, data: {replicas: "n=${spec.replicas}"}}
  - apiVersion: trimtab.dev/v1
    kind: ReconcileModule
    metadata: {name: tenants}
    spec:
      source: builtin:generation-gate
      selector: tier=tenant
      config:
        owner: {apiVersion: v1, kind: Namespace}
        children:
          - template: {apiVersion: v1, kind: ConfigMap, metadata: {name: welcome, namespace: "${metadata.name}"}}
objects:
  - {apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {tier: tenant}}}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 1
      selector: {matchLabels: {app: web}}
      template:
        metadata: {labels: {app: web}}
        spec: {containers: [{name: web, image: "registry.example/web:1"}]}
steps:
  - expect:
      noActions: [patch status Deployment, patch status Namespace]
      objects:
        - {kind: ConfigMap, metadata: {name: welcome, namespace: shop}}
  - patch: {kind: Deployment, metadata: {name: web}, spec: {replicas: 2}}
  - expect:
      actions: [apply ConfigMap/web]
      noActions: [patch Deployment, patch status Deployment]
  - restart: true
  - expect: {noWrites: true}
