# Says on the authentication operator's resource whether the OAuth server answers.
apiVersion: trimtab.dev/v1
kind: ReconcileModule
metadata:
  name: oauth-health
spec:
  source: ../endpoint-health.journal/modules/sha256-cc910ab89598130669505109f1305f06f4486ecb3104a787da1a19e17ea3b677.wasm
  config:
    operator: {apiVersion: operator.openshift.io/v1, kind: Authentication, name: cluster}
    url: https://oauth-openshift.apps.example/healthz
  probeTargets:
    - https://oauth-openshift.apps.example/healthz
