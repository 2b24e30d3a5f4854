apiVersion: trimtab.dev/v1
kind: ReconcileModule
metadata:
  name: team-label
spec:
  source: ./module.wasm
  config:
    team: platform
