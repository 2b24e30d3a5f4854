apiVersion: trimtab.dev/v1
kind: Scenario
name: one condition follows the endpoint
modules: [module.yaml]
files: [crd.yaml, state.yaml]
observations:
  - {target: "https://oauth-openshift.apps.example/healthz", failed: connection refused}
steps:
  - expect:
      objects:
        - kind: Authentication
          status:
            conditions: [{type: Available, status: "True"}, {type: EndpointAvailable, reason: Unreachable}]
  - observe:
      - {target: "https://oauth-openshift.apps.example/healthz", status: 200}
  - expect:
      objects:
        - {kind: Authentication, status: {conditions: [{type: EndpointAvailable, status: "True"}]}}
