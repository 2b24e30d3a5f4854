# Says on the authentication operator's resource whether the OAuth server answers.
apiVersion: trimtab.dev/v1
kind: ReconcileModule
metadata:
  name: oauth-health
spec:
  source: ../endpoint-health.journal/modules/sha256-9ffd3d5a13c562849f54f6a6cfccb632ce6a563265f632fa42456445bcb11c5c.wasm
  config:
    operator: {apiVersion: operator.openshift.io/v1, kind: Authentication, name: cluster}
    url: https://oauth-openshift.apps.example/healthz
  probeTargets:
    - https://oauth-openshift.apps.example/healthz
