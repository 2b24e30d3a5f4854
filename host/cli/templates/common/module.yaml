apiVersion: trimtab.dev/v1
kind: ReconcileModule
metadata:
  name: MODULE_NAME
spec:
  source: ./module.wasm
  config:
    team: platform
