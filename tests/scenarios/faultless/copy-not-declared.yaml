apiVersion: trimtab.dev/v1
kind: Scenario
name: a copy that the CRD would drop is reported
modules:
  - apiVersion: trimtab.dev/v1
    kind: ReconcileModule
    metadata: {name: copies}
    spec:
      source: builtin:generation-gate
      config:
        owner: {apiVersion: test.example/v1, kind: App}
        children:
          - status: {address.host: data.host}
            template: {apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {host: example.com}}
files: [crd.yaml]
objects:
  - {apiVersion: test.example/v1, kind: App, metadata: {name: a}, spec: {}}
steps:
  - expect:
      objects:
        - {kind: App, status: {conditions: [{reason: StatusNotStored, message: the CRD does not declare status.address.host}]}}
