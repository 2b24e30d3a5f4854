apiVersion: trimtab.dev/v1
kind: Scenario
name: a canary takes an object and hands it back, and nothing is cleaned up
modules: [module.yaml]
files: [state.yaml]
invariants:
  - name: a copy goes only with its original
    of: Secret/shop/*
    eachChange: >-
      has(after.metadata) || !('vault/registry' in Secret) || has(Secret['vault/registry'].metadata.deletionTimestamp)
steps:
  - add:
      apiVersion: trimtab.dev/v1
      kind: ReconcileModule
      metadata: {name: copier-next}
      spec:
        source: ./secret-copier.wasm
        config: {from: vault, to: example.com/team}
        replaces: copier
        canary: {percent: 100}
  - patch: {kind: Secret, metadata: {name: registry, namespace: vault}, data: {token: bmV3}}
  - remove: copier-next
  - expect:
      cel: ["Secret['shop/registry'].data.token == 'bmV3'"]
