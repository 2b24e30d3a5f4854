# It meets both levels.
apiVersion: apps/v1
kind: Deployment
metadata: {name: api, namespace: shop}
spec:
  selector: {matchLabels: {app: api}}
  template:
    metadata: {labels: {app: api}}
    spec:
      securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: api
          image: registry.example/api:1
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
---
# It sets nothing, which is enough for the baseline alone.
apiVersion: batch/v1
kind: CronJob
metadata: {name: report, namespace: shop}
spec:
  schedule: "0 6 * * *"
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: Never
          containers: [{name: report, image: "registry.example/report:1"}]
---
# It meets neither level.
apiVersion: v1
kind: Pod
metadata: {name: debug, namespace: shop}
spec:
  hostPID: true
  securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
  containers:
    - name: shell
      image: registry.example/shell:1
      securityContext: {privileged: true, capabilities: {drop: [ALL]}}
  volumes: [{name: logs, hostPath: {path: /var/log}}]
