apiVersion: trimtab.dev/v1
kind: Observations
observations:
  - target: https://oauth-openshift.apps.example/healthz
    status: 503
