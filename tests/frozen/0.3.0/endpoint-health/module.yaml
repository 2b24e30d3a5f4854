# Says on the authentication operator's resource whether the OAuth server answers.
apiVersion: trimtab.dev/v1
kind: ReconcileModule
metadata:
  name: oauth-health
spec:
  source: ../endpoint-health.journal/modules/sha256-260d289c76e968651c7d1c3b36ad5dbeab8dd4e357ba4978bd3085b1f00fdcab.wasm
  config:
    operator: {apiVersion: operator.openshift.io/v1, kind: Authentication, name: cluster}
    url: https://oauth-openshift.apps.example/healthz
  probeTargets:
    - https://oauth-openshift.apps.example/healthz
