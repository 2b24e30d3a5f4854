apiVersion: trimtab.dev/v1
kind: Scenario
name: a Service that is another's is reported, and left alone
modules: [module.yaml]
files: [state.yaml]
objects:
  - apiVersion: v1
    kind: Service
    metadata:
      name: shop
      annotations: {trimtab.dev/owner: Store.example.com/other/shop}
    spec: {ports: [{port: 1}]}
steps:
  - expect:
      errors: [belongs to Store.example.com/other/shop]
      objects:
        - {kind: Service, spec: {ports: [{port: 1}]}}
        - {kind: Website, status: {conditions: [{type: Ready, status: "False", reason: WriteRefused}]}}
  - delete: Service/shop
  - expect:
      objects:
        - {kind: Service, spec: {ports: [{port: 8080}]}}
        - {kind: Website, status: {conditions: [{type: Ready, status: "True"}]}}
