apiVersion: trimtab.dev/v1
kind: Scenario
name: a failed Job ends its lane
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
workloads: fail
steps:
  - expect:
      actions: [event JobFailed]
      absent: [Job/nova-*]
      objects:
        - {kind: OpenStackDataPlaneDeployment, status: {deployed: null, conditions: [{type: Ready, status: "False"}]}}
        - kind: OpenStackDataPlaneDeployment
          status:
            nodeSetConditions:
              compute:
                - {type: ServiceBootstrapDeploymentReady, status: "False"}
                - {type: ServiceNovaDeploymentReady, reason: Pending}
