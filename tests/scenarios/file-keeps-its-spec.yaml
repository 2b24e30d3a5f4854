apiVersion: trimtab.dev/v1
kind: Scenario
name: an object from a file keeps its spec when a module gives up its one field there
modules: [../../examples/rules/roll-on-config/module.yaml]
files: [../../examples/rules/roll-on-config/state.yaml]
steps:
  - patch: {kind: Deployment, metadata: {name: web, namespace: shop, labels: null}}
  - expect:
      objects:
        - kind: Deployment
          metadata: {name: web, namespace: shop}
          spec: {template: {metadata: {annotations: null}, spec: {containers: [{name: web}]}}}
