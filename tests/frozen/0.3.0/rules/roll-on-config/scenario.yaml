apiVersion: trimtab.dev/v1
kind: Scenario
name: Pods roll for new data, and for nothing else
modules: [module.yaml]
files: [state.yaml]
namespace: shop
steps:
  - patch: {kind: ConfigMap, metadata: {name: settings, labels: {team: search}}}
  - expect: {noWrites: true}
  - patch: {kind: ConfigMap, metadata: {name: settings}, data: {COLOUR: blue}}
  - expect:
      actions: [apply Deployment/web]
      cel:
        - >-
          Deployment.web.spec.template.metadata.annotations['example.com/config'] ==
          sha256([[ConfigMap.settings.data]])
  - patch:
      kind: Deployment
      metadata: {name: web}
      spec:
        template:
          spec:
            volumes: [{name: all, projected: {sources: [{configMap: {name: files}}]}}]
            containers:
              - name: web
                image: registry.example/web:1
                env: [{name: COLOUR, valueFrom: {configMapKeyRef: {name: settings, key: COLOUR}}}]
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: files}, data: {a: b}}
  - expect:
      cel:
        - >-
          Deployment.web.spec.template.metadata.annotations['example.com/config'] ==
          sha256([[ConfigMap.files.data], [ConfigMap.settings.data]])
