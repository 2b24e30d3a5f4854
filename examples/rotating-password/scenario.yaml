apiVersion: trimtab.dev/v1
kind: Scenario
name: a password is made once, and again after a month
modules: [module.yaml]
files: [state.yaml]
invariants:
  - name: each Secret gets at most one password a month
    of: Secret
    count: by != '' && before.?data.password != after.?data.password
    per: object.metadata.uid + object.metadata.annotations['example.com/made-at']
steps:
  - expect:
      actions: [apply Secret/reports-password]
      cel: ["size(Secret['reports-password'].data.password) == 44"]
  - restart: true
  - advance: 30d
  - expect: {noWrites: true}
  - advance: 2d
  - expect:
      reasons: [its password is a month old]
      cel: ["Secret['reports-password'].metadata.annotations['example.com/made-at'] >= '2026-01-31'"]
