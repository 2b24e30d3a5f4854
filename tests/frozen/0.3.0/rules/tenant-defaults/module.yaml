# Gives each tenant's namespace a quota and a network policy, which go when its label goes.
apiVersion: trimtab.dev/v1
kind: ReconcileModule
metadata: {name: tenant-defaults}
spec:
  source: builtin:rules
  deleteBudget: {count: 20, period: 1h}
  config:
    match: {apiVersion: v1, kind: Namespace}
    when: object.metadata.?labels.tier.orValue('') == 'tenant'
    rules:
      - name: quota
        generate:
          apiVersion: v1
          kind: ResourceQuota
          metadata: {name: defaults}
          spec:
            hard: {pods: "${object.metadata.?annotations.pods.orValue('20')}"}
      - name: isolation
        generate:
          apiVersion: networking.k8s.io/v1
          kind: NetworkPolicy
          metadata: {name: same-namespace}
          spec:
            podSelector: {}
            ingress: [{from: [{podSelector: {}}]}]
      - name: pod-security
        mutate:
          metadata: {labels: {pod-security.kubernetes.io/warn: baseline}}
