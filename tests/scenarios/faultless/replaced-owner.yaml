apiVersion: trimtab.dev/v1
kind: Scenario
name: a finished Job does not run again when its owner is replaced
modules:
  - apiVersion: trimtab.dev/v1
    kind: ReconcileModule
    metadata: {name: migrate}
    spec:
      source: builtin:generation-gate
      config:
        owner: {apiVersion: test.example/v1, kind: App}
        children:
          - template:
              apiVersion: batch/v1
              kind: Job
              metadata: {name: migrate}
              spec: {template: {spec: {restartPolicy: Never, containers: [{name: c, image: "migrate:1"}]}}}
files: [crd.yaml]
objects:
  - {apiVersion: test.example/v1, kind: App, metadata: {name: a}, spec: {}}
steps:
  - expect:
      objects: [{kind: Job, status: {succeeded: 1}}]
  - delete: Job/migrate
  - patch: {kind: App, metadata: {name: a, annotations: {jobs.trimtab.dev/migrate: null}}}
  - expect:
      absent: [Job]
  - patch: {kind: App, metadata: {name: a, annotations: {jobs.trimtab.dev/migrate: '{"version":1,"jobs":[]}'}}}
  - expect:
      actions: [apply Job/migrate]
  - delete: App
  - expect:
      absent: [App, Job]
