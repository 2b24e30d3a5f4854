apiVersion: trimtab.dev/v1
kind: Scenario
name: an owner with no status subresource gets its status in an annotation
modules:
  - apiVersion: trimtab.dev/v1
    kind: ReconcileModule
    metadata: {name: notes}
    spec:
      source: builtin:generation-gate
      config:
        owner: {apiVersion: test.example/v1, kind: Note}
        children:
          - status: {copy: data.text}
            template: {apiVersion: v1, kind: ConfigMap, metadata: {name: note}, data: {text: "${spec.text}"}}
files: [crd.yaml]
objects:
  - {apiVersion: test.example/v1, kind: Note, metadata: {name: a}, spec: {text: old}}
steps:
  - patch: {kind: Note, metadata: {name: a}, spec: {text: new}}
  - expect:
      reasons: ["spec changed (generation 2): spec.text"]
      objects:
        - {kind: Note, metadata: {generation: 2}, status: null}
      cel:
        - Note.a.metadata.annotations['status.trimtab.dev/notes'].contains('"copy":"new","observedGeneration":2')
  - restart: true
  - expect: {noWrites: true}
