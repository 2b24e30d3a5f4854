apiVersion: trimtab.dev/v1
kind: Scenario
name: Pods and Pod templates are held to the restricted level
modules: [restricted.yaml]
files: [state.yaml]
steps:
  - expect:
      violations:
        - {rule: host-namespaces, object: Pod/debug}
        - {rule: privileged, object: Pod/debug, message: shell}
        - {rule: host-path-volumes, object: Pod/debug, message: logs}
        - {rule: privilege-escalation, object: Pod/debug, message: shell}
        - {rule: privilege-escalation, object: CronJob/report, message: report}
        - {rule: run-as-non-root, object: CronJob/report}
        - {rule: seccomp-required, object: CronJob/report, message: report}
        - {rule: drop-capabilities, object: CronJob/report, message: report}
      noWrites: true
  # A new violation is refused, and so is a further offender.
  - patch: {kind: Deployment, metadata: {name: api}, spec: {template: {spec: {hostNetwork: true}}}}
  - patch: {kind: CronJob, metadata: {name: report}, spec: {jobTemplate: {spec: {template: {spec: {initContainers: [{name: more, image: more}]}}}}}}
  - expect:
      refused: ["hostNetwork must not be true", "the container more must drop ALL"]
  # An object that already breaks a rule can still be edited and deleted.
  - patch: {kind: Pod, metadata: {name: debug, labels: {seen: "true"}}}
  - delete: Pod/debug
  - patch:
      kind: CronJob
      metadata: {name: report}
      spec:
        jobTemplate:
          spec:
            template:
              spec:
                securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
                containers:
                  - name: report
                    image: registry.example/report:1
                    securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
  - expect:
      violations: []
