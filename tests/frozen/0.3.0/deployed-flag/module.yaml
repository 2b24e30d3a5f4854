# Runs each data-plane deployment's Ansible services once: node sets in parallel, services in order.
apiVersion: trimtab.dev/v1
kind: ReconcileModule
metadata:
  name: dataplane
spec:
  source: builtin:deployed-flag
  config:
    owner: {apiVersion: dataplane.openstack.org/v1beta1, kind: OpenStackDataPlaneDeployment}
    lanes: spec.nodeSets
    steps: spec.servicesOverride
    laneResource:
      apiVersion: dataplane.openstack.org/v1beta1
      kind: OpenStackDataPlaneNodeSet
      steps: spec.services
    stepResource:
      apiVersion: dataplane.openstack.org/v1beta1
      kind: OpenStackDataPlaneService
      shared: spec.deployOnAllNodeSets
    stepConditions:
      type: Service${step}DeploymentReady
      field: nodeSetConditions
    image: registry.example/ansible-runner:2
    job:
      metadata:
        labels:
          openstackdataplanedeployment: ${metadata.name}
          openstackdataplanenodeset: ${lane}
          openstackdataplaneservice: ${step}
      spec:
        template:
          spec:
            containers:
              - name: ansible
                image: ${image}
                args: [ansible-runner, run, /runner, -p, "${step}.yaml", --limit, "${lanes}"]
  configFromEnv:
    image: RELATED_IMAGE_ANSIBLEEE_IMAGE_URL_DEFAULT
