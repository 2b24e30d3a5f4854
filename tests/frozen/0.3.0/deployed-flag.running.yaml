apiVersion: v1
items:
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata:
    creationTimestamp: "2026-01-01T00:00:00Z"
    generation: 1
    name: openstackdataplanedeployments.dataplane.openstack.org
    resourceVersion: "1"
    uid: cbb6d68a-c37d-43ba-8141-d85c758e4e60
  spec:
    conversion:
      strategy: None
    group: dataplane.openstack.org
    names:
      kind: OpenStackDataPlaneDeployment
      listKind: OpenStackDataPlaneDeploymentList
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
                deploymentRequeueTime:
                  default: 15
                  minimum: 1
                  type: integer
                nodeSets:
                  items:
                    type: string
                  minItems: 1
                  type: array
                servicesOverride:
                  items:
                    type: string
                  type: array
              required:
              - nodeSets
              - deploymentRequeueTime
              type: object
              x-kubernetes-validations:
              - message: create a new deployment to change what it does
                rule: self == oldSelf
            status:
              properties:
                conditions:
                  items:
                    properties:
                      lastTransitionTime:
                        format: date-time
                        type: string
                      message:
                        type: string
                      reason:
                        type: string
                      severity:
                        type: string
                      status:
                        type: string
                      type:
                        type: string
                    required:
                    - type
                    - status
                    - lastTransitionTime
                    type: object
                  type: array
                deployed:
                  type: boolean
                nodeSetConditions:
                  additionalProperties:
                    items:
                      properties:
                        lastTransitionTime:
                          format: date-time
                          type: string
                        message:
                          type: string
                        reason:
                          type: string
                        severity:
                          type: string
                        status:
                          type: string
                        type:
                          type: string
                      required:
                      - type
                      - status
                      - lastTransitionTime
                      type: object
                    type: array
                  type: object
                observedGeneration:
                  format: int64
                  type: integer
              type: object
          type: object
      served: true
      storage: true
      subresources:
        status: {}
  status:
    acceptedNames:
      kind: OpenStackDataPlaneDeployment
      listKind: OpenStackDataPlaneDeploymentList
      plural: openstackdataplanedeployments
      singular: openstackdataplanedeployment
    conditions:
    - lastTransitionTime: "2026-01-01T00:00:00Z"
      message: no conflicts found
      reason: NoConflicts
      status: "True"
      type: NamesAccepted
    - lastTransitionTime: "2026-01-01T00:00:00Z"
      message: the initial names have been accepted
      reason: InitialNamesAccepted
      status: "True"
      type: Established
    storedVersions:
    - v1beta1
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata:
    creationTimestamp: "2026-01-01T00:00:00Z"
    generation: 1
    name: openstackdataplanenodesets.dataplane.openstack.org
    resourceVersion: "1"
    uid: e712f99b-8d13-43ff-8988-d3a019ccfa5a
  spec:
    conversion:
      strategy: None
    group: dataplane.openstack.org
    names:
      kind: OpenStackDataPlaneNodeSet
      listKind: OpenStackDataPlaneNodeSetList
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
                nodeTemplate:
                  properties:
                    ansibleSSHPrivateKeySecret:
                      maxLength: 253
                      type: string
                  required:
                  - ansibleSSHPrivateKeySecret
                  type: object
                nodes:
                  additionalProperties:
                    properties:
                      hostName:
                        type: string
                    type: object
                  type: object
                services:
                  items:
                    type: string
                  type: array
              required:
              - nodes
              - nodeTemplate
              type: object
          type: object
      served: true
      storage: true
      subresources:
        status: {}
  status:
    acceptedNames:
      kind: OpenStackDataPlaneNodeSet
      listKind: OpenStackDataPlaneNodeSetList
      plural: openstackdataplanenodesets
      singular: openstackdataplanenodeset
    conditions:
    - lastTransitionTime: "2026-01-01T00:00:00Z"
      message: no conflicts found
      reason: NoConflicts
      status: "True"
      type: NamesAccepted
    - lastTransitionTime: "2026-01-01T00:00:00Z"
      message: the initial names have been accepted
      reason: InitialNamesAccepted
      status: "True"
      type: Established
    storedVersions:
    - v1beta1
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata:
    creationTimestamp: "2026-01-01T00:00:00Z"
    generation: 1
    name: openstackdataplaneservices.dataplane.openstack.org
    resourceVersion: "1"
    uid: "5c0d2fcd-1d37-44d4-8e8c-1cc540ccdf88"
  spec:
    conversion:
      strategy: None
    group: dataplane.openstack.org
    names:
      kind: OpenStackDataPlaneService
      listKind: OpenStackDataPlaneServiceList
      plural: openstackdataplaneservices
      singular: openstackdataplaneservice
    scope: Namespaced
    versions:
    - name: v1beta1
      schema:
        openAPIV3Schema:
          properties:
            spec:
              properties:
                deployOnAllNodeSets:
                  type: boolean
                playbook:
                  type: string
              type: object
          type: object
      served: true
      storage: true
      subresources:
        status: {}
  status:
    acceptedNames:
      kind: OpenStackDataPlaneService
      listKind: OpenStackDataPlaneServiceList
      plural: openstackdataplaneservices
      singular: openstackdataplaneservice
    conditions:
    - lastTransitionTime: "2026-01-01T00:00:00Z"
      message: no conflicts found
      reason: NoConflicts
      status: "True"
      type: NamesAccepted
    - lastTransitionTime: "2026-01-01T00:00:00Z"
      message: the initial names have been accepted
      reason: InitialNamesAccepted
      status: "True"
      type: Established
    storedVersions:
    - v1beta1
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
          f:completionMode: {}
          f:completions: {}
          f:manualSelector: {}
          f:parallelism: {}
          f:podReplacementPolicy: {}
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
                  f:imagePullPolicy: {}
                  f:name: {}
                  f:resources: {}
                  f:terminationMessagePath: {}
                  f:terminationMessagePolicy: {}
              f:dnsPolicy: {}
              f:restartPolicy: {}
              f:schedulerName: {}
              f:securityContext: {}
              f:terminationGracePeriodSeconds: {}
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
    resourceVersion: "12"
    uid: b888cb02-1469-4adc-83d7-883816d05e58
  spec:
    backoffLimit: 0
    completionMode: NonIndexed
    completions: 1
    manualSelector: false
    parallelism: 1
    podReplacementPolicy: TerminatingOrFailed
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
          imagePullPolicy: IfNotPresent
          name: ansible
          resources: {}
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: File
        dnsPolicy: ClusterFirst
        restartPolicy: Never
        schedulerName: default-scheduler
        securityContext: {}
        terminationGracePeriodSeconds: 30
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
    creationTimestamp: "2026-01-01T00:00:00Z"
    generation: 1
    name: install
    namespace: openstack
    resourceVersion: "1"
    uid: "787a9996-330c-4352-8bfa-b57e5e2da9fd"
  spec:
    deploymentRequeueTime: 15
    nodeSets:
    - compute
  status:
    conditions:
    - lastTransitionTime: "2025-06-01T12:00:00Z"
      message: the work is done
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
      trimtab.dev/run-record: "{\"image\":\"registry.example/ansible-runner:2\",\"inputs\":{\"metadata.name\":\"update\"},\"job\":{\"metadata\":{\"labels\":{\"openstackdataplanedeployment\":\"${metadata.name}\",\"openstackdataplanenodeset\":\"${lane}\",\"openstackdataplaneservice\":\"${step}\"}},\"spec\":{\"template\":{\"spec\":{\"containers\":[{\"args\":[\"ansible-runner\",\"run\",\"/runner\",\"-p\",\"${step}.yaml\",\"--limit\",\"${lanes}\"],\"image\":\"${image}\",\"name\":\"ansible\"}]}}}},\"lanes\":[{\"done\":0,\"jobUid\":\"b888cb02-1469-4adc-83d7-883816d05e58\",\"name\":\"compute\",\"steps\":[\"bootstrap\",\"nova\"]}],\"name\":\"update\",\"reached\":{\"bootstrap\":null},\"revision\":2,\"sharing\":{\"field\":\"spec.deployOnAllNodeSets\",\"steps\":[]},\"uid\":\"9cd6f772-d560-4649-8619-009791e53c34\",\"version\":1}"
    creationTimestamp: "2026-01-01T00:00:00Z"
    generation: 1
    managedFields:
    - apiVersion: dataplane.openstack.org/v1beta1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:annotations:
            ".": {}
            f:trimtab.dev/run: {}
            f:trimtab.dev/run-record: {}
      manager: trimtab/dataplane
      operation: Update
    - apiVersion: dataplane.openstack.org/v1beta1
      fieldsType: FieldsV1
      fieldsV1:
        f:status:
          ".": {}
          f:conditions: {}
          f:nodeSetConditions:
            ".": {}
            f:compute: {}
          f:observedGeneration: {}
      manager: trimtab/dataplane
      operation: Update
      subresource: status
    name: update
    namespace: openstack
    resourceVersion: "9"
    uid: "9cd6f772-d560-4649-8619-009791e53c34"
  spec:
    deploymentRequeueTime: 15
    nodeSets:
    - compute
  status:
    conditions:
    - lastTransitionTime: "2026-01-01T00:00:00Z"
      message: "0 of 2 steps have succeeded"
      reason: Running
      status: "False"
      type: Ready
    - lastTransitionTime: "2026-01-01T00:00:00Z"
      message: "revision 2: the record is in the annotation trimtab.dev/run-record"
      reason: InAnnotation
      status: "True"
      type: RunRecorded
    nodeSetConditions:
      compute:
      - lastTransitionTime: "2026-01-01T00:00:00Z"
        message: it is running
        reason: Running
        status: "False"
        type: ServiceBootstrapDeploymentReady
      - lastTransitionTime: "2026-01-01T00:00:00Z"
        message: it has not started
        reason: Pending
        status: Unknown
        type: ServiceNovaDeploymentReady
    observedGeneration: 1
- apiVersion: dataplane.openstack.org/v1beta1
  kind: OpenStackDataPlaneNodeSet
  metadata:
    creationTimestamp: "2026-01-01T00:00:00Z"
    generation: 1
    name: compute
    namespace: openstack
    resourceVersion: "1"
    uid: d1532f7b-546e-4dea-871c-959330908db3
  spec:
    nodeTemplate:
      ansibleSSHPrivateKeySecret: ssh-key
    nodes:
      compute-0:
        hostName: compute-0
    services:
    - bootstrap
    - nova
- apiVersion: dataplane.openstack.org/v1beta1
  kind: OpenStackDataPlaneService
  metadata:
    creationTimestamp: "2026-01-01T00:00:00Z"
    generation: 1
    name: bootstrap
    namespace: openstack
    resourceVersion: "1"
    uid: a3def275-5f32-4f3e-8d79-292c07d15a32
  spec:
    playbook: bootstrap.yaml
- apiVersion: dataplane.openstack.org/v1beta1
  kind: OpenStackDataPlaneService
  metadata:
    creationTimestamp: "2026-01-01T00:00:00Z"
    generation: 1
    name: nova
    namespace: openstack
    resourceVersion: "1"
    uid: "62f24e55-b6ba-4d58-8ee7-5216f22292ff"
  spec:
    playbook: nova.yaml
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
    name: update.1bf399fe274cba3d
    namespace: openstack
    resourceVersion: "11"
    uid: "6b20b499-df89-4893-88ac-04c9bc0b057b"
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
    name: update.6f334b0b71e9c55c
    namespace: openstack
    resourceVersion: "5"
    uid: acf31018-ceb6-41c7-85dc-2fb69c08eecc
  reason: RunStarted
  source:
    component: trimtab/dataplane
  type: Normal
- apiVersion: v1
  kind: Namespace
  metadata:
    creationTimestamp: "2026-01-01T00:00:00Z"
    labels:
      kubernetes.io/metadata.name: openstack
    name: openstack
    resourceVersion: "1"
    uid: cead3fd6-e7d0-4fd2-87c5-035eaf44af81
kind: List
