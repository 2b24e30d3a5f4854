# Copies the Secret vault/pull into each namespace that asks for it.
#
# While the original is missing, the rule fails, and so the copies stay. To have them go with it, add
# `when: reads.original != null` to the rule.
apiVersion: trimtab.dev/v1
kind: ReconcileModule
metadata: {name: copy-secret}
spec:
  source: builtin:rules
  deleteBudget: {count: 20, period: 1h}
  config:
    match: {apiVersion: v1, kind: Namespace, selector: example.com/pull=true}
    reads:
      original: {apiVersion: v1, kind: Secret, namespace: vault, name: pull}
    rules:
      - name: copy
        generate:
          apiVersion: v1
          kind: Secret
          metadata: {name: pull}
          type: ${reads.original.type}
          data: ${reads.original.data}
