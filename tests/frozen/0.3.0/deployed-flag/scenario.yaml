apiVersion: trimtab.dev/v1
kind: Scenario
name: each step runs once, whatever then happens to the image, the Jobs and the host
modules: [module.yaml]
files: [crd.yaml]
objects:
  - apiVersion: dataplane.openstack.org/v1beta1
    kind: OpenStackDataPlaneNodeSet
    metadata: {name: compute}
    spec:
      services: [bootstrap, nova]
      nodes: {}
      nodeTemplate: {ansibleSSHPrivateKeySecret: ssh-key}
  - apiVersion: dataplane.openstack.org/v1beta1
    kind: OpenStackDataPlaneService
    metadata: {name: bootstrap}
    spec: {}
  - apiVersion: dataplane.openstack.org/v1beta1
    kind: OpenStackDataPlaneService
    metadata: {name: nova}
    spec: {}
  - apiVersion: dataplane.openstack.org/v1beta1
    kind: OpenStackDataPlaneDeployment
    metadata: {name: install}
    spec: {nodeSets: [compute]}
invariants:
  - name: each step of a deployment starts at most once
    of: Job
    count: before.?spec.suspend.orValue(true) && !after.?spec.suspend.orValue(true)
    per: object.metadata.ownerReferences[0].uid + object.metadata.labels.openstackdataplaneservice
steps:
  - expect:
      actions: [patch Job/bootstrap-*, patch Job/nova-*, event Deployed]
  - set: {image: "registry.example/ansible-runner:3"}
  - delete: Job
    waitForQuiet: true
  - restart: true
  - expect:
      noWrites: true
      # A Job that is cleaned up before its result is seen ends the run, for it must not start again.
      cel:
        - OpenStackDataPlaneDeployment.install.status.conditions[0].reason in ['Deployed', 'JobVanished']
