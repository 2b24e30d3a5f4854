# One deployment that finished under an older runner image, and one that a user has just created.
apiVersion: v1
kind: Namespace
metadata:
  name: openstack
---
apiVersion: dataplane.openstack.org/v1beta1
kind: OpenStackDataPlaneNodeSet
metadata:
  name: compute
  namespace: openstack
spec:
  services: [bootstrap, nova]
  nodes:
    compute-0: {hostName: compute-0}
  nodeTemplate: {ansibleSSHPrivateKeySecret: ssh-key}
---
apiVersion: dataplane.openstack.org/v1beta1
kind: OpenStackDataPlaneService
metadata:
  name: bootstrap
  namespace: openstack
spec:
  playbook: bootstrap.yaml
---
apiVersion: dataplane.openstack.org/v1beta1
kind: OpenStackDataPlaneService
metadata:
  name: nova
  namespace: openstack
spec:
  playbook: nova.yaml
---
# Its Jobs were cleaned up long ago. The annotation keeps it finished even if its status is lost.
apiVersion: dataplane.openstack.org/v1beta1
kind: OpenStackDataPlaneDeployment
metadata:
  name: install
  namespace: openstack
  annotations:
    trimtab.dev/run: '{"name":"install","stage":"finished","version":1}'
spec:
  nodeSets: [compute]
status:
  deployed: true
  observedGeneration: 1
  conditions:
    - type: Ready
      status: "True"
      reason: Deployed
      message: the work is done
      lastTransitionTime: "2025-06-01T12:00:00Z"
---
apiVersion: dataplane.openstack.org/v1beta1
kind: OpenStackDataPlaneDeployment
metadata:
  name: update
  namespace: openstack
spec:
  nodeSets: [compute]
