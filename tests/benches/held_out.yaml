# Forty faults in the examples, held out to measure `trimtab check`. Do not read them while you work on it.
# Models wrote and labelled them. In each, `new` replaces `old`, which occurs once in `file`.
- file: examples/rules/copy-secret/module.yaml
  fault: 'copies to a namespace whose label says false'
  old: 'selector: example.com/pull=true}'
  new: 'selector: example.com/pull}'
- file: examples/rules/copy-secret/module.yaml
  fault: 'a rotated original never reaches the copies'
  old: "      - name: copy\n"
  new: "      - name: copy\n        createOnly: true\n"
- file: examples/rules/copy-secret/module.yaml
  fault: 'a missing original empties the copies'
  old: "type: ${reads.original.type}\n          data: ${reads.original.data}"
  new: "type: ${reads.original.?type}\n          data: ${reads.original.?data}"
- file: examples/rules/disruption-budget/module.yaml
  fault: 'two replicas get no budget'
  old: 'object.spec.replicas > 1'
  new: 'object.spec.replicas > 2'
- file: examples/rules/disruption-budget/module.yaml
  fault: 'the selector loses its matchExpressions'
  old: 'selector: ${object.spec.selector}'
  new: 'selector: {matchLabels: "${object.spec.selector.matchLabels}"}'
- file: examples/rules/disruption-budget/module.yaml
  fault: 'the Deployments of a namespace share one name for their budgets'
  old: '{name: "${object.metadata.name}"}'
  new: '{name: "${object.metadata.namespace}"}'
- file: examples/rules/limits/module.yaml
  fault: 'looks at the request, not the limit'
  old: 'resources.limits.memory'
  new: 'resources.requests.memory'
- file: examples/rules/limits/module.yaml
  fault: 'fails on a container without limits'
  old: 'item.?resources.limits.memory.hasValue()'
  new: 'has(item.resources.limits.memory)'
- file: examples/rules/pinned-images/module.yaml
  fault: 'one pinned container lets the others pass'
  old: 'containers.all(c, !c.image'
  new: 'containers.exists(c, !c.image'
- file: examples/rules/pinned-images/module.yaml
  fault: 'a missing probe refuses, where it should warn'
  old: "        message: it has no readiness probe\n        warn: true\n"
  new: "        message: it has no readiness probe\n"
- file: examples/rules/pinned-images/module.yaml
  fault: 'the exception covers every namespace'
  old: 'namespace: legacy, name:'
  new: 'name:'
- file: examples/rules/roll-on-config/module.yaml
  fault: 'reads the ConfigMaps of every namespace'
  old: 'kind: ConfigMap, namespace: "${object.metadata.namespace}"}'
  new: 'kind: ConfigMap}'
- file: examples/rules/roll-on-config/module.yaml
  fault: 'fails on a Pod without volumes'
  old: 'variables.pod.?volumes.orValue([])'
  new: 'variables.pod.volumes'
- file: examples/rules/roll-on-config/module.yaml
  fault: 'rolls when only the metadata of a ConfigMap changes'
  old: '[m.?data, m.?binaryData]'
  new: 'm.metadata.resourceVersion'
- file: examples/rules/roll-on-config/module.yaml
  fault: 'annotates the Deployment, so no Pod rolls'
  old: "          spec:\n            template:\n              metadata:\n                annotations:"
  new: "          metadata:\n            annotations:"
- file: examples/rules/tenant-defaults/module.yaml
  fault: 'a namespace with no tier counts as a tenant'
  old: 'tier.orValue('''')'
  new: 'tier.orValue(''tenant'')'
- file: examples/rules/tenant-defaults/module.yaml
  fault: 'the network policy admits every namespace'
  old: 'from: [{podSelector: {}}]'
  new: 'from: [{namespaceSelector: {}}]'
- file: examples/rules/tenant-defaults/module.yaml
  fault: 'the label stays after the tenant has left'
  old: "      - name: pod-security\n"
  new: "      - name: pod-security\n        keep: true\n"
- file: examples/rules/tenant-defaults/module.yaml
  fault: 'reads the quota from a label, not the annotation'
  old: '?annotations.pods'
  new: '?labels.pods'
- file: examples/rules/ttl/module.yaml
  fault: 'counts from now, so nothing expires'
  old: 'timestamp(object.metadata.creationTimestamp) +'
  new: 'now +'
- file: examples/rules/ttl/module.yaml
  fault: 'fails on a ConfigMap that has only other annotations'
  old: 'object.metadata.?annotations.ttl.hasValue()'
  new: 'has(object.metadata.annotations)'
- file: examples/rules/web-app/module.yaml
  fault: 'the servers do not wait for the database'
  old: 'after: [database]'
  new: 'after: [password]'
- file: examples/rules/web-app/module.yaml
  fault: 'Ready while the servers are not'
  old: '${ready.servers && ready.service}'
  new: '${ready.database && ready.service}'
- file: examples/rules/web-app/module.yaml
  fault: 'the servers name a Secret that does not exist'
  old: "image: ${object.spec.image}\n                    envFrom: [{secretRef: {name: \"${variables.name}-db\"}}]"
  new: "image: ${object.spec.image}\n                    envFrom: [{secretRef: {name: \"${variables.name}\"}}]"
- file: examples/rules/web-app/module.yaml
  fault: 'the Service selects the database'
  old: 'selector: {app: "${variables.name}"}'
  new: 'selector: {database: "${variables.name}"}'
- file: examples/rules/web-app/module.yaml
  fault: 'a change of replicas is ignored'
  old: "      - name: servers\n"
  new: "      - name: servers\n        leaveAlone: [spec.replicas]\n"
- file: examples/website/main.go
  fault: 'all Websites of a namespace share one selector'
  old: 'Map{"example.com/website": cx.Object.Name}'
  new: 'Map{"example.com/website": cx.Object.Namespace}'
- file: examples/website/main.go
  fault: 'a Website with no port gets a Service'
  old: 'website.Spec.Port != 0'
  new: 'website.Spec.Port >= 0'
- file: examples/website/main.go
  fault: 'the last child overwrites the count'
  old: 'available += workload'
  new: 'available = workload'
- file: examples/secret-copier/main.go
  fault: 'copies lose the type of the original'
  old: '`json:"type,omitempty"`'
  new: '`json:"-"`'
- file: examples/secret-copier/main.go
  fault: 'writes a copy over the original'
  old: '!namespace.IsDeleting && namespace.Name != config.From'
  new: '!namespace.IsDeleting'
- file: examples/secret-copier/main.go
  fault: 'acts on a stale original'
  old: "\tplan.Add(trimtab.Assert(original).IfUnchanged(original))\n"
  new: ''
- file: examples/secret-copier/main.go
  fault: 'one refused copy blocks the others'
  old: '.Force().Independent()'
  new: '.Force()'
- file: examples/secret-copier/main.go
  fault: 'a namespace that leaves the selector keeps its copy'
  old: 'existing.Name == original.Name && !wanted[existing.Namespace]'
  new: 'existing.Name == original.Name && cx.Standing != trimtab.Active'
- file: examples/website/module.ts
  fault: 'counts Pods that are not available'
  old: 'child.status?.availableReplicas ?? 0'
  new: '(child.status as { replicas?: number })?.replicas ?? 0'
- file: examples/website/module.ts
  fault: 'the Service selects a label that no Pod has'
  old: 'spec: { selector: labels, ports'
  new: 'spec: { selector: { app: metadata.name }, ports'
- file: examples/secret-copier/module.ts
  fault: 'removes the finalizer before the copies'
  old: '[confirm, ...unseen, ...deletes, Action.removeFinalizer()]'
  new: '[confirm, ...unseen, Action.removeFinalizer(), ...deletes]'
- file: examples/secret-copier/module.ts
  fault: 'a long name gives an invalid label'
  old: 'name.slice(0, 63)'
  new: 'name.slice(0, 64)'
- file: examples/website/app.py
  fault: 'fails on a Website with no port'
  old: 'if "port" in spec:'
  new: 'if spec["port"]:'
- file: examples/secret-copier/app.py
  fault: 'never adds the finalizer, so copies outlive the original'
  old: '[Action.add_finalizer(), confirm]'
  new: '[confirm]'
