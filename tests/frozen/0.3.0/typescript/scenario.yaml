apiVersion: trimtab.dev/v1
kind: Scenario
name: a ConfigMap without a team gets one
modules: [module.yaml]
files: [state.yaml]
steps:
  - expect:
      actions: [patch ConfigMap/unowned]
      noActions: [patch ConfigMap/owned]
  - patch: {kind: ConfigMap, metadata: {name: unowned, labels: {team: search}}}
  - expect:
      noWrites: true
      objects:
        - {kind: ConfigMap, metadata: {name: unowned, labels: {team: search}}}
        - {kind: ConfigMap, metadata: {name: owned, labels: {team: payments}}}
