apiVersion: trimtab.dev/v1
kind: Scenario
name: the tag latest is refused, and reported once its exception has ended
modules: [module.yaml]
files: [state.yaml]
now: "2027-05-31T00:00:00Z"
steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: new-billing, namespace: legacy}
      spec:
        containers: [{name: billing, image: "registry.example/billing:latest"}]
  - expect:
      refused: ["no-latest: it uses the tag latest"]
      violations: [{rule: probes, object: Pod/old-billing}]
  - advance: 25h
  - expect:
      violations: [{rule: probes}, {rule: no-latest, object: Pod/old-billing}]
