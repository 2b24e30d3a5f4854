# `trimtab check` makes up scenarios from these samples. Put your CRDs here too.
apiVersion: v1
kind: ConfigMap
metadata: {name: unowned}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: owned, labels: {team: payments}}
