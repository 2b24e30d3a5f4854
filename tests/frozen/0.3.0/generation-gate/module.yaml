# Gives each IngressController its routers in the namespace openshift-ingress, and a Service there that is
# made once and then left alone.
apiVersion: trimtab.dev/v1
kind: ReconcileModule
metadata:
  name: routers
spec:
  source: builtin:generation-gate
  config:
    owner: {apiVersion: operator.openshift.io/v1, kind: IngressController}
    # Named here too, so that dropping either template below deletes its objects.
    pruneKinds:
      - {apiVersion: apps/v1, kind: Deployment}
      - {apiVersion: v1, kind: Service}
    children:
      - readyCondition: Available
        status:
          availableReplicas: status.availableReplicas
        template:
          apiVersion: apps/v1
          kind: Deployment
          metadata:
            name: router-${metadata.name}
            namespace: openshift-ingress
          spec:
            replicas: ${spec.replicas}
            selector:
              matchLabels:
                router: ${metadata.name}
            template:
              metadata:
                labels:
                  router: ${metadata.name}
              spec:
                nodeSelector: ${spec.nodePlacement.nodeSelector.matchLabels}
                containers:
                  - name: router
                    image: registry.example/haproxy-router:4.18.0
                    env:
                      - name: ROUTER_CANONICAL_HOSTNAME
                        value: ${spec.domain}
                    ports:
                      - {name: http, containerPort: 80}
      - createOnly: true
        template:
          apiVersion: v1
          kind: Service
          metadata:
            name: router-${metadata.name}
            namespace: openshift-ingress
          spec:
            selector:
              router: ${metadata.name}
            ports:
              - {name: http, port: 80, targetPort: http}
