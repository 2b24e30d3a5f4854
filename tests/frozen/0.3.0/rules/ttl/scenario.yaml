apiVersion: trimtab.dev/v1
kind: Scenario
name: an object goes when its time has come, and not before
modules: [module.yaml]
files: [state.yaml]
steps:
  - advance: 59m
  - expect: {noWrites: true}
  - patch: {kind: ConfigMap, metadata: {name: preview, annotations: {ttl: 2h}}}
  - advance: 59m
  - expect: {noWrites: true}
  - advance: 3h
  - expect:
      absent: [ConfigMap/preview]
      count: {ConfigMap/settings: 1}
