apiVersion: trimtab.dev/v1
kind: Scenario
name: each generation is recorded, and only the module's own fields are repaired
modules: [module.yaml]
files: [crd.yaml, state.yaml]
namespace: openshift-authentication
invariants:
  - name: a generation is recorded only once the Deployment has it
    of: Authentication
    eachChange: >
      after.?status.generations.orValue([]).all(entry, entry.name != 'oauth-openshift'
        || entry.lastGeneration <= Deployment['oauth-openshift'].metadata.generation)
steps:
  - expect:
      actions: [apply Deployment/oauth-openshift, patch status Authentication/cluster, event RolledOut]
  - patch: {kind: Deployment, metadata: {name: oauth-openshift}, spec: {replicas: 2}}
    waitForQuiet: true
  - expect:
      noActions: [apply Deployment]
      reasons: [record generation 2 of Deployment oauth-openshift]
  - patch: {kind: ConfigMap, metadata: {name: oauth-config}, data: {TOKEN_MAX_AGE: "3600"}}
  - expect:
      actions: [apply Deployment/oauth-openshift]
      objects:
        - kind: Deployment
          spec: {replicas: 2, template: {spec: {containers: [{image: "registry.example/oauth-server:4.18.0"}]}}}
        - kind: Authentication
          status:
            conditions: [{type: Available, status: "True"}, {type: Progressing, status: "False"}]
      cel:
        - >
          Authentication.cluster.status.generations.exists(entry, entry.name == 'oauth-openshift'
            && entry.lastGeneration == Deployment['oauth-openshift'].metadata.generation)
