apiVersion: trimtab.dev/v1
kind: Scenario
name: an attachment follows a related object, goes with the annotation, and leaves a user's namesake
modules: [module.yaml]
set: {related: [{apiVersion: v1, resource: configmaps}]}
objects:
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: team}, data: {team: shop}}
  - {apiVersion: v1, kind: Service, metadata: {name: web, annotations: {account: robot}}, spec: {ports: [{port: 80}]}}
  - {apiVersion: v1, kind: Service, metadata: {name: plain}, spec: {ports: [{port: 80}]}}
steps:
  - expect:
      noActions: [patch Service/plain]
      objects:
        - {kind: ServiceAccount, metadata: {name: robot, labels: {team: shop}}}
        - {kind: Service, metadata: {name: web, labels: {account: robot}}}
  - patch: {kind: ConfigMap, metadata: {name: team}, data: {team: search}}
  - expect:
      objects: [{kind: ServiceAccount, metadata: {name: robot, labels: {team: search}}}]
  - patch: {kind: Service, metadata: {name: web, annotations: {account: ""}}}
  - expect:
      errors: ["at hook.py:12: a module has no secure random source"]
  - patch: {kind: Service, metadata: {name: web, annotations: {account: null}}}
  - expect:
      absent: [ServiceAccount/robot]
      objects: [{kind: Service, metadata: {name: web, labels: null, finalizers: null}}]
  - apply: {apiVersion: v1, kind: ServiceAccount, metadata: {name: mine, labels: {team: own}}}
  - patch: {kind: Service, metadata: {name: web, annotations: {account: mine}}}
  - expect:
      errors: [set spec.adopt]
  - patch: {kind: Service, metadata: {name: web, annotations: {account: null}}}
  - expect:
      objects: [{kind: ServiceAccount, metadata: {name: mine, labels: {team: own}, ownerReferences: null}}]
