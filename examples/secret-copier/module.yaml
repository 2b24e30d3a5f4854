# `make examples` builds the component from module.rs.
apiVersion: trimtab.dev/v1
kind: ReconcileModule
metadata:
  name: copier
spec:
  source: ./secret-copier.wasm
  config: {from: vault, to: example.com/team}
