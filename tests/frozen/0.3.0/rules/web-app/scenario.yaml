apiVersion: trimtab.dev/v1
kind: Scenario
name: the servers wait for the database, and Ready for both
modules: [module.yaml]
files: [crd.yaml, state.yaml]
workloads: hold
steps:
  - expect:
      reasons: [servers (waits for database)]
      absent: [Deployment/shop]
      objects: [{kind: WebApp, status: {conditions: [{type: Ready, status: "False"}]}}]
      cel:
        - size(base64.decode(Secret['shop-db'].data.PASSWORD)) == 32
  - complete: Deployment/shop-db
    waitForQuiet: true
  - complete: Deployment/shop
    waitForQuiet: true
  - expect:
      objects: [{kind: WebApp, status: {availableReplicas: 2, conditions: [{type: Ready, status: "True"}]}}]
