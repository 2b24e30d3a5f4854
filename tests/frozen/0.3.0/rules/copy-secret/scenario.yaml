apiVersion: trimtab.dev/v1
kind: Scenario
name: a copy follows its original, and outlasts its absence
modules: [module.yaml]
files: [state.yaml]
steps:
  - expect:
      objects: [{kind: Secret, metadata: {name: pull, namespace: shop}, data: {token: Zmlyc3Q=}}]
      absent: [Secret/tools/pull]
  - delete: Secret/vault/pull
  - expect:
      errors: [Secret pull does not exist]
      count: {Secret/shop/pull: 1}
  - apply: {apiVersion: v1, kind: Secret, metadata: {name: pull, namespace: vault}, data: {token: c2Vjb25k}}
  - expect:
      objects: [{kind: Secret, metadata: {name: pull, namespace: shop}, data: {token: c2Vjb25k}}]
invariants:
  - name: the module deletes no copy
    of: Secret
    eachChange: by == '' || has(after.metadata)
