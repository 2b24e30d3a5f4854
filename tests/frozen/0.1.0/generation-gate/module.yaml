# Gives each ClusterIngress a router DaemonSet, and a Service that is made once and then left alone.
apiVersion: trimtab.dev/v1
kind: ReconcileModule
metadata:
  name: routers
spec:
  source: builtin:generation-gate
  config:
    owner: {apiVersion: ingress.openshift.io/v1alpha1, kind: ClusterIngress}
    # Named here too, so that dropping either template below deletes its objects.
    pruneKinds:
      - {apiVersion: apps/v1, kind: DaemonSet}
      - {apiVersion: v1, kind: Service}
    children:
      - template:
          apiVersion: apps/v1
          kind: DaemonSet
          metadata:
            name: router-${metadata.name}
          spec:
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
                        value: ${spec.ingressDomain}
                    ports:
                      - {name: http, containerPort: 80}
      - createOnly: true
        template:
          apiVersion: v1
          kind: Service
          metadata:
            name: router-${metadata.name}
          spec:
            selector:
              router: ${metadata.name}
            ports:
              - {name: http, port: 80, targetPort: http}
