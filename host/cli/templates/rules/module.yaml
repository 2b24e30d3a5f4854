# `trimtab schema module` prints a JSON Schema of this file, for your editor.
apiVersion: trimtab.dev/v1
kind: ReconcileModule
metadata:
  name: MODULE_NAME
  # Flux would take a template for a variable of its own.
  annotations: {kustomize.toolkit.fluxcd.io/substitute: disabled}
spec:
  source: builtin:rules
  config:
    match: {apiVersion: v1, kind: Namespace, selector: tier=tenant}
    rules:
      - name: quota
        generate:
          apiVersion: v1
          kind: ResourceQuota
          metadata: {name: defaults}
          spec: {hard: {pods: "20"}}
      - name: team
        require: has(object.metadata.labels.team)
        message: ${object.metadata.name} needs the label `team`
