apiVersion: trimtab.dev/v1
kind: Scenario
name: a missing limit is reported until it is mended
modules: [module.yaml]
files: [state.yaml]
steps:
  - expect:
      violations: [{rule: memory-limit, object: Deployment/web, message: proxy}]
      noWrites: true
  - patch:
      kind: Deployment
      metadata: {name: web}
      spec:
        template:
          spec:
            containers: [{name: web, image: "registry.example/web:1", resources: {limits: {memory: 256Mi}}}]
  - expect:
      violations: []
