# Ten harmless refactorings, which change nothing that is written to a cluster, to measure `trimtab check`.
# Models wrote and labelled them. In each, `new` replaces `old`, which occurs once in `file`.
- file: examples/rules/disruption-budget/module.yaml
  change: 'the same bound, written inclusively'
  old: 'object.spec.replicas > 1'
  new: 'object.spec.replicas >= 2'
- file: examples/rules/tenant-defaults/module.yaml
  change: 'two independent rules change places'
  old: "      - name: quota\n        generate:\n          apiVersion: v1\n          kind: ResourceQuota\n          metadata: {name: defaults}\n          spec:\n            hard: {pods: \"${object.metadata.?annotations.pods.orValue('20')}\"}\n      - name: isolation\n        generate:\n          apiVersion: networking.k8s.io/v1\n          kind: NetworkPolicy\n          metadata: {name: same-namespace}\n          spec:\n            podSelector: {}\n            ingress: [{from: [{podSelector: {}}]}]\n"
  new: "      - name: isolation\n        generate:\n          apiVersion: networking.k8s.io/v1\n          kind: NetworkPolicy\n          metadata: {name: same-namespace}\n          spec:\n            podSelector: {}\n            ingress: [{from: [{podSelector: {}}]}]\n      - name: quota\n        generate:\n          apiVersion: v1\n          kind: ResourceQuota\n          metadata: {name: defaults}\n          spec:\n            hard: {pods: \"${object.metadata.?annotations.pods.orValue('20')}\"}\n"
- file: examples/rules/ttl/module.yaml
  change: 'a variable holds the time of creation'
  old: "    rules:\n      - name: expire\n        when: object.metadata.?annotations.ttl.hasValue()\n        deleteAt: timestamp(object.metadata.creationTimestamp) +"
  new: "    variables:\n      - {name: created, expression: timestamp(object.metadata.creationTimestamp)}\n    rules:\n      - name: expire\n        when: object.metadata.?annotations.ttl.hasValue()\n        deleteAt: variables.created +"
- file: examples/rules/pinned-images/module.yaml
  change: 'none has it, in place of all lack it'
  old: 'object.spec.containers.all(c, !c.image.endsWith('':latest''))'
  new: '"!object.spec.containers.exists(c, c.image.endsWith('':latest''))"'
- file: examples/rules/roll-on-config/module.yaml
  change: 'the init containers are searched first'
  old: 'variables.pod.containers + variables.pod.?initContainers.orValue([])'
  new: 'variables.pod.?initContainers.orValue([]) + variables.pod.containers'
- file: examples/rules/web-app/module.yaml
  change: 'a conditional is turned round'
  old: '${ready.database ? '''' : ''the database is starting''}'
  new: '${!ready.database ? ''the database is starting'' : ''''}'
- file: examples/website/main.go
  change: 'a variable holds the name'
  old: "\tmetadata := Map{\"name\": cx.Object.Name}\n\tlabels := Map{\"example.com/website\": cx.Object.Name}\n"
  new: "\tname := cx.Object.Name\n\tmetadata := Map{\"name\": name}\n\tlabels := Map{\"example.com/website\": name}\n"
- file: examples/secret-copier/main.go
  change: 'a reason is reworded'
  old: '"it belongs in %d other namespaces"'
  new: '"%d other namespaces get a copy"'
- file: guests/sdk/src/patterns/endpoint_health.rs
  change: 'a reason is reworded'
  old: 'Plan::new("it is Unmanaged")'
  new: 'Plan::new("its managementState is Unmanaged")'
- file: guests/sdk/src/patterns/generation_gate/mod.rs
  change: 'a condition is rewritten by De Morgan''s law'
  old: 'let has_work = spec.is_new || !work.repairs.is_empty();'
  new: "let is_settled = !spec.is_new && work.repairs.is_empty();\n    let has_work = !is_settled;"
