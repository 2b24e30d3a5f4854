apiVersion: trimtab.dev/v1
kind: Scenario
name: Ready follows the rollout, and the Service follows the port
modules: [module.yaml]
files: [state.yaml]
invariants:
  # The fault outsideEdit may set the image to `edited` at the last moment.
  - name: Ready speaks only for an image that the Deployment has
    of: Website
    eachChange: >-
      by == '' || after.?status.observedGeneration.orValue(0) != after.metadata.generation
      || before.?status.observedGeneration.orValue(0) == after.metadata.generation
      || Deployment.shop.spec.template.spec.containers[0].image in [after.spec.image, 'edited']
steps:
  - expect:
      count: {Deployment/shop: 1, Service/shop: 1}
      objects: [{kind: Website, status: {available: 1, conditions: [{type: Ready, status: "True"}]}}]
  - patch: {kind: Website, metadata: {name: shop}, spec: {image: "registry.example/shop:2", port: null}}
  - expect:
      absent: [Service/shop]
      objects: [{kind: Website, status: {conditions: [{type: Ready, status: "True"}]}}]
      cel:
        - Deployment.shop.spec.template.spec.containers[0].image == 'registry.example/shop:2'
        - Website.shop.status.observedGeneration == Website.shop.metadata.generation
