# Deletes a ConfigMap once it is as old as its annotation `ttl` says. The host sleeps until then.
apiVersion: trimtab.dev/v1
kind: ReconcileModule
metadata: {name: ttl}
spec:
  source: builtin:rules
  deleteBudget: {count: 20, period: 1h}
  config:
    match: {apiVersion: v1, kind: ConfigMap}
    rules:
      - name: expire
        when: object.metadata.?annotations.ttl.hasValue()
        deleteAt: timestamp(object.metadata.creationTimestamp) + duration(object.metadata.annotations.ttl)
