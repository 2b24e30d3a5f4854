# Refuses Pods and workloads whose images have the tag latest.
apiVersion: trimtab.dev/v1
kind: ReconcileModule
metadata: {name: images}
spec:
  source: builtin:rules
  admission: {violations: deny}
  exceptions:
    - {rules: [no-latest], namespace: legacy, name: "old-*", until: "2027-06-01T00:00:00Z", reason: being replaced}
  config:
    match: {apiVersion: v1, kind: Pod, templates: true}
    rules:
      - name: no-latest
        require: object.spec.containers.all(c, !c.image.endsWith(':latest'))
        message: it uses the tag latest
        severity: high
      - name: probes
        require: object.spec.containers.all(c, has(c.readinessProbe))
        message: it has no readiness probe
        warn: true
