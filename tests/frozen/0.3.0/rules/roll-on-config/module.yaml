# Rolls a Deployment's Pods when the data of a ConfigMap that they use changes.
apiVersion: trimtab.dev/v1
kind: ReconcileModule
metadata: {name: roll-on-config}
spec:
  source: builtin:rules
  config:
    match: {apiVersion: apps/v1, kind: Deployment, selector: example.com/roll=true}
    reads:
      maps: {apiVersion: v1, kind: ConfigMap, namespace: "${object.metadata.namespace}"}
    variables:
      - name: pod
        expression: object.spec.template.spec
      - name: volumes
        expression: variables.pod.?volumes.orValue([])
      - name: containers
        expression: variables.pod.containers + variables.pod.?initContainers.orValue([])
      - name: sources
        expression: >-
          variables.volumes.map(v, v.?configMap.name) +
          variables.volumes.map(v, v.?projected.sources.orValue([])).flatten().map(s, s.?configMap.name) +
          variables.containers.map(c, c.?envFrom.orValue([])).flatten().map(e, e.?configMapRef.name) +
          variables.containers.map(c, c.?env.orValue([])).flatten().map(e, e.?valueFrom.configMapKeyRef.name)
      - name: data
        expression: >-
          reads.maps
            .filter(m, m.metadata.name in variables.sources.unwrapOpt())
            .map(m, [m.?data, m.?binaryData])
    rules:
      - name: digest
        mutate:
          spec:
            template:
              metadata:
                annotations: {example.com/config: "${sha256(variables.data)}"}
