# `trimtab schema module` prints a JSON Schema of this file, for your editor.
apiVersion: trimtab.dev/v1
kind: ReconcileModule
metadata: {name: MODULE_NAME}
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
