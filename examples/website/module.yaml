# `make examples` builds the component from module.rs.
apiVersion: trimtab.dev/v1
kind: ReconcileModule
metadata:
  name: website
spec:
  source: ./website.wasm
