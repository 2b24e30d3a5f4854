apiVersion: v1
items:
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata:
    generation: 1
    name: openstackdataplanedeployments.dataplane.openstack.org
    resourceVersion: "1"
    uid: cbb6d68a-c37d-43ba-8141-d85c758e4e60
  spec:
    group: dataplane.openstack.org
    names:
      kind: OpenStackDataPlaneDeployment
      plural: openstackdataplanedeployments
      singular: openstackdataplanedeployment
    scope: Namespaced
    versions:
    - additionalPrinterColumns:
      - jsonPath: ".status.deployed"
        name: Deployed
        type: boolean
      - jsonPath: ".status.conditions[?(@.type==\"Ready\")].message"
        name: Message
        type: string
      name: v1beta1
      schema:
        openAPIV3Schema:
          properties:
            spec:
              properties:
                nodeSets:
                  items:
                    type: string
                  type: array
                servicesOverride:
                  items:
                    type: string
                  type: array
              type: object
              x-kubernetes-preserve-unknown-fields: true
            status:
              properties:
                conditions:
                  items:
                    properties:
                      status:
                        type: string
                      type:
                        type: string
                    required:
                    - type
                    - status
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  type: array
                  x-kubernetes-list-map-keys:
                  - type
                  x-kubernetes-list-type: map
                deployed:
                  type: boolean
                observedGeneration:
                  format: int64
                  type: integer
                run:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
              type: object
              x-kubernetes-preserve-unknown-fields: true
          type: object
      served: true
      storage: true
      subresources:
        status: {}
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata:
    generation: 1
    name: openstackdataplanenodesets.dataplane.openstack.org
    resourceVersion: "1"
    uid: e712f99b-8d13-43ff-8988-d3a019ccfa5a
  spec:
    group: dataplane.openstack.org
    names:
      kind: OpenStackDataPlaneNodeSet
      plural: openstackdataplanenodesets
      singular: openstackdataplanenodeset
    scope: Namespaced
    versions:
    - name: v1beta1
      schema:
        openAPIV3Schema:
          properties:
            spec:
              properties:
                services:
                  items:
                    type: string
                  type: array
              type: object
              x-kubernetes-preserve-unknown-fields: true
          type: object
      served: true
      storage: true
- apiVersion: batch/v1
  kind: Job
  metadata:
    annotations:
      trimtab.dev/released: "true"
    creationTimestamp: "2026-01-01T00:00:00Z"
    generation: 2
    labels:
      openstackdataplanedeployment: update
      openstackdataplanenodeset: compute
      openstackdataplaneservice: bootstrap
      trimtab.dev/run: "9cd6f772-d560-4649-8619-009791e53c34"
    managedFields:
    - apiVersion: batch/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:annotations:
            ".": {}
            f:trimtab.dev/released: {}
          f:labels:
            ".": {}
            f:openstackdataplanedeployment: {}
            f:openstackdataplanenodeset: {}
            f:openstackdataplaneservice: {}
            f:trimtab.dev/run: {}
          f:ownerReferences:
            ".": {}
            "k:{\"uid\":\"9cd6f772-d560-4649-8619-009791e53c34\"}": {}
        f:spec:
          ".": {}
          f:backoffLimit: {}
          f:suspend: {}
          f:template:
            ".": {}
            f:spec:
              ".": {}
              f:containers:
                ".": {}
                "k:{\"name\":\"ansible\"}":
                  ".": {}
                  f:args: {}
                  f:image: {}
                  f:name: {}
              f:restartPolicy: {}
      manager: trimtab/dataplane
      operation: Update
    - apiVersion: batch/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:status:
          f:active: {}
          f:conditions: {}
          f:startTime: {}
      manager: kube-controller-manager
      operation: Update
      subresource: status
    name: bootstrap-update-compute-366bc51e66
    namespace: openstack
    ownerReferences:
    - apiVersion: dataplane.openstack.org/v1beta1
      controller: true
      kind: OpenStackDataPlaneDeployment
      name: update
      uid: "9cd6f772-d560-4649-8619-009791e53c34"
    resourceVersion: "10"
    uid: b888cb02-1469-4adc-83d7-883816d05e58
  spec:
    backoffLimit: 0
    suspend: false
    template:
      spec:
        containers:
        - args:
          - ansible-runner
          - run
          - /runner
          - "-p"
          - bootstrap.yaml
          - "--limit"
          - compute
          image: registry.example/ansible-runner:2
          name: ansible
        restartPolicy: Never
  status:
    active: 1
    conditions:
    - lastTransitionTime: "2026-01-01T00:00:00Z"
      reason: JobResumed
      status: "False"
      type: Suspended
    startTime: "2026-01-01T00:00:00Z"
- apiVersion: dataplane.openstack.org/v1beta1
  kind: OpenStackDataPlaneDeployment
  metadata:
    annotations:
      trimtab.dev/run: "{\"name\":\"install\",\"stage\":\"finished\",\"version\":1}"
    generation: 1
    name: install
    namespace: openstack
    resourceVersion: "1"
    uid: "787a9996-330c-4352-8bfa-b57e5e2da9fd"
  spec:
    nodeSets:
    - compute
  status:
    conditions:
    - lastTransitionTime: "2025-06-01T12:00:00Z"
      message: the work is done
      observedGeneration: 1
      reason: Deployed
      status: "True"
      type: Ready
    deployed: true
    observedGeneration: 1
- apiVersion: dataplane.openstack.org/v1beta1
  kind: OpenStackDataPlaneDeployment
  metadata:
    annotations:
      trimtab.dev/run: "{\"name\":\"update\",\"stage\":\"started\",\"version\":1}"
    generation: 1
    managedFields:
    - apiVersion: dataplane.openstack.org/v1beta1
      fieldsType: FieldsV1
      fieldsV1:
        f:status:
          ".": {}
          f:conditions:
            ".": {}
            "k:{\"type\":\"Ready\"}":
              ".": {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
          f:observedGeneration: {}
          f:run:
            ".": {}
            f:image: {}
            f:inputs:
              ".": {}
              f:metadata.name: {}
            f:job:
              ".": {}
              f:metadata:
                ".": {}
                f:labels:
                  ".": {}
                  f:openstackdataplanedeployment: {}
                  f:openstackdataplanenodeset: {}
                  f:openstackdataplaneservice: {}
              f:spec:
                ".": {}
                f:template:
                  ".": {}
                  f:spec:
                    ".": {}
                    f:containers: {}
            f:lanes: {}
            f:name: {}
            f:uid: {}
            f:version: {}
      manager: trimtab/dataplane
      operation: Update
      subresource: status
    - apiVersion: dataplane.openstack.org/v1beta1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:annotations:
            ".": {}
            f:trimtab.dev/run: {}
      manager: trimtab/dataplane
      operation: Update
    name: update
    namespace: openstack
    resourceVersion: "7"
    uid: "9cd6f772-d560-4649-8619-009791e53c34"
  spec:
    nodeSets:
    - compute
  status:
    conditions:
    - lastTransitionTime: "2026-01-01T00:00:00Z"
      message: "0 of 2 steps have succeeded"
      observedGeneration: 1
      reason: Running
      status: "False"
      type: Ready
    observedGeneration: 1
    run:
      image: registry.example/ansible-runner:2
      inputs:
        metadata.name: update
      job:
        metadata:
          labels:
            openstackdataplanedeployment: "${metadata.name}"
            openstackdataplanenodeset: "${lane}"
            openstackdataplaneservice: "${step}"
        spec:
          template:
            spec:
              containers:
              - args:
                - ansible-runner
                - run
                - /runner
                - "-p"
                - "${step}.yaml"
                - "--limit"
                - "${lane}"
                image: "${image}"
                name: ansible
      lanes:
      - done: 0
        jobUid: b888cb02-1469-4adc-83d7-883816d05e58
        name: compute
        steps:
        - bootstrap
        - nova
      name: update
      uid: "9cd6f772-d560-4649-8619-009791e53c34"
      version: 1
- apiVersion: dataplane.openstack.org/v1beta1
  kind: OpenStackDataPlaneNodeSet
  metadata:
    generation: 1
    name: compute
    namespace: openstack
    resourceVersion: "1"
    uid: d1532f7b-546e-4dea-871c-959330908db3
  spec:
    services:
    - bootstrap
    - nova
- apiVersion: v1
  count: 1
  firstTimestamp: "2026-01-01T00:00:00Z"
  involvedObject:
    apiVersion: dataplane.openstack.org/v1beta1
    kind: OpenStackDataPlaneDeployment
    name: update
    namespace: openstack
    uid: "9cd6f772-d560-4649-8619-009791e53c34"
  kind: Event
  lastTimestamp: "2026-01-01T00:00:00Z"
  message: started bootstrap on compute as Job bootstrap-update-compute-366bc51e66
  metadata:
    creationTimestamp: "2026-01-01T00:00:00Z"
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:count: {}
        f:firstTimestamp: {}
        f:involvedObject: {}
        f:lastTimestamp: {}
        f:message: {}
        f:reason: {}
        f:source:
          ".": {}
          f:component: {}
        f:type: {}
      manager: trimtab/dataplane
      operation: Update
    name: update.05c34f1336c40ebd
    namespace: openstack
    resourceVersion: "9"
    uid: "90baa71d-dfe3-4e87-83ec-5e9d1cd6d179"
  reason: StepStarted
  source:
    component: trimtab/dataplane
  type: Normal
- apiVersion: v1
  count: 1
  firstTimestamp: "2026-01-01T00:00:00Z"
  involvedObject:
    apiVersion: dataplane.openstack.org/v1beta1
    kind: OpenStackDataPlaneDeployment
    name: update
    namespace: openstack
    uid: "9cd6f772-d560-4649-8619-009791e53c34"
  kind: Event
  lastTimestamp: "2026-01-01T00:00:00Z"
  message: started with image registry.example/ansible-runner:2
  metadata:
    creationTimestamp: "2026-01-01T00:00:00Z"
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:count: {}
        f:firstTimestamp: {}
        f:involvedObject: {}
        f:lastTimestamp: {}
        f:message: {}
        f:reason: {}
        f:source:
          ".": {}
          f:component: {}
        f:type: {}
      manager: trimtab/dataplane
      operation: Update
    name: update.5278c56efe3dbef1
    namespace: openstack
    resourceVersion: "4"
    uid: ef60769d-39f6-4f82-8dc2-e935dcd60e8d
  reason: RunStarted
  source:
    component: trimtab/dataplane
  type: Normal
- apiVersion: v1
  kind: Namespace
  metadata:
    name: openstack
    resourceVersion: "1"
    uid: cead3fd6-e7d0-4fd2-87c5-035eaf44af81
kind: List
