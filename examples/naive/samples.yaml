# What `trimtab check -m MODULE -f crd.yaml -f samples.yaml` starts from.
apiVersion: naive.example.com/v1
kind: App
metadata: {name: web}
spec: {image: "web:1", port: 8080}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent, annotations: {desired: "1"}}
spec:
  selector: {matchLabels: {app: agent}}
  template:
    metadata: {labels: {app: agent}}
    spec: {containers: [{name: agent, image: "agent:1"}]}
