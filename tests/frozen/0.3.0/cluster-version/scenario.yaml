apiVersion: trimtab.dev/v1
kind: Scenario
name: a client can wait for its own update
modules: [module.yaml]
files: [crd.yaml, state.yaml]
namespace: openshift-cluster-version
invariants:
  - name: a status that has observed the generation is about its target
    always: >
      ClusterVersion.all(name, ClusterVersion[name].?status.observedGeneration.orValue(0) < ClusterVersion[name].metadata.generation
        || ClusterVersion[name].status.history[0].version == ClusterVersion[name].spec.desiredUpdate.version)
  - name: an update is Completed only when its last stage has been applied
    of: ClusterVersion
    eachChange: >
      by == '' || after.?status.history[0].state.orValue('') != 'Completed' || before.status.history[0].state == 'Completed'
        || Deployment.console.spec.template.spec.containers[0].image in ['edited', 'registry.example/console:' + after.status.history[0].version]
steps:
  - expect:
      actions: [event UpdateStarted, apply Deployment/api, apply Deployment/console, event UpdateCompleted]
  - patch: {kind: ClusterVersion, metadata: {name: version}, spec: {desiredUpdate: {version: 4.17.0}}}
  - expect:
      cel:
        - ClusterVersion.version.status.history[0].state == 'Completed'
        - Deployment.all(name, Deployment[name].spec.template.spec.containers[0].image.endsWith('4.17.0'))
