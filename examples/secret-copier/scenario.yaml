apiVersion: trimtab.dev/v1
kind: Scenario
name: copies follow the original, and go with it
modules: [module.yaml]
files: [state.yaml]
steps:
  - expect:
      actions: [patch Secret/vault/registry, apply Secret/shop/registry]
  - patch: {kind: Secret, metadata: {name: registry, namespace: vault}, data: {token: bmV3}}
  - expect:
      cel: ["Secret['shop/registry'].data.token == 'bmV3'"]
  - patch: {kind: Secret, metadata: {name: registry, namespace: vault, labels: {example.com/copy: null}}}
  - expect:
      absent: [Secret/shop/registry]
      objects:
        - {kind: Secret, metadata: {name: registry, namespace: vault, finalizers: null}}
