apiVersion: trimtab.dev/v1
kind: Scenario
name: the Service follows the Deployment's port
modules: [module.yaml]
files: [state.yaml]
steps:
  - expect:
      actions: [apply Service/web]
  - delete: Service/web
  - expect:
      objects: [{kind: Service, metadata: {name: web}, spec: {ports: [{targetPort: 8080}]}}]
  - patch:
      kind: Deployment
      metadata: {name: web}
      spec: {template: {spec: {containers: [{name: web, image: "registry.example/web:2"}]}}}
  - expect:
      reasons: [it has no port]
      absent: [Service/web]
