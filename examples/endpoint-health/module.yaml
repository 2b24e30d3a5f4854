# Says on the authentication operator's resource whether the OAuth server answers.
apiVersion: trimtab.dev/v1
kind: ReconcileModule
metadata:
  name: oauth-health
spec:
  source: builtin:endpoint-health
  config:
    operator: {apiVersion: operator.openshift.io/v1, kind: Authentication, name: cluster}
    url: https://oauth-openshift.apps.example/healthz
  probeTargets:
    - https://oauth-openshift.apps.example/healthz
