apiVersion: trimtab.dev/v1
kind: Scenario
name: a shared step runs once for all lanes, and one whose object is missing waits for it
modules: [../../../examples/deployed-flag/module.yaml]
files: [../../../examples/deployed-flag/crd.yaml]
objects:
  - apiVersion: dataplane.openstack.org/v1beta1
    kind: OpenStackDataPlaneNodeSet
    metadata: {name: a}
    spec: {services: [known-hosts], nodes: {}, nodeTemplate: {ansibleSSHPrivateKeySecret: key}}
  - apiVersion: dataplane.openstack.org/v1beta1
    kind: OpenStackDataPlaneNodeSet
    metadata: {name: b}
    spec: {services: [known-hosts, nova], nodes: {}, nodeTemplate: {ansibleSSHPrivateKeySecret: key}}
  - {apiVersion: dataplane.openstack.org/v1beta1, kind: OpenStackDataPlaneService, metadata: {name: known-hosts}, spec: {deployOnAllNodeSets: true}}
  - {apiVersion: dataplane.openstack.org/v1beta1, kind: OpenStackDataPlaneDeployment, metadata: {name: d}, spec: {nodeSets: [a, b]}}
steps:
  - expect:
      count: {Job: 1}
      cel:
        - Job.all(name, 'a,b' in Job[name].spec.template.spec.containers[0].args)
      objects:
        - kind: OpenStackDataPlaneDeployment
          status:
            conditions:
              - {type: Ready, reason: StepMissing, message: "nova on b: OpenStackDataPlaneService nova does not exist"}
            nodeSetConditions:
              b:
                - {type: ServiceKnownHostsDeploymentReady, status: "True"}
                - {type: ServiceNovaDeploymentReady, reason: StepMissing}
  - apply: {apiVersion: dataplane.openstack.org/v1beta1, kind: OpenStackDataPlaneService, metadata: {name: nova}}
  - expect:
      count: {Job: 2}
      objects:
        - {kind: OpenStackDataPlaneDeployment, status: {deployed: true}}
