# Reports each container that has no memory limit. It changes nothing.
apiVersion: trimtab.dev/v1
kind: ReconcileModule
metadata: {name: limits}
spec:
  source: builtin:rules
  config:
    match:
      - {apiVersion: apps/v1, kind: Deployment}
      - {apiVersion: apps/v1, kind: StatefulSet}
    rules:
      - name: memory-limit
        forEach: object.spec.template.spec.containers
        require: item.?resources.limits.memory.hasValue()
        message: the container ${item.name} has no memory limit
