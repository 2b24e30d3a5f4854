# An operator resource whose operand is rolled out. Offline nothing is probed: add
# --observations examples/endpoint-health/observations.yaml to see a result.
apiVersion: operator.openshift.io/v1
kind: Authentication
metadata:
  name: cluster
spec:
  managementState: Managed
status:
  observedGeneration: 1
  conditions:
    - {type: Available, status: "True", reason: AsExpected, lastTransitionTime: "2025-06-01T12:00:00Z"}
