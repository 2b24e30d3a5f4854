# Runs the OAuth server for the authentication operator's resource.
apiVersion: trimtab.dev/v1
kind: ReconcileModule
metadata:
  name: oauth-server
spec:
  source: builtin:workload
  config:
    operator: {apiVersion: operator.openshift.io/v1, kind: Authentication, name: cluster}
    configMaps: [oauth-config]
    secrets: [oauth-session]
    optionalSecrets: [oauth-login-page]
    values:
      IMAGE: registry.example/oauth-server:4.18.0
    deployment:
      metadata:
        name: oauth-openshift
        namespace: openshift-authentication
      # No replicas: that field is left to an autoscaler.
      spec:
        selector:
          matchLabels: {app: oauth-openshift}
        template:
          metadata:
            labels: {app: oauth-openshift}
          spec:
            containers:
              - name: oauth-openshift
                image: ${IMAGE}
                env:
                  - name: LOG_LEVEL
                    value: ${spec.logLevel}
                envFrom:
                  - configMapRef: {name: oauth-config}
                  - secretRef: {name: oauth-session}
                  - secretRef: {name: oauth-login-page, optional: true}
  configFromEnv:
    version: OPERATOR_IMAGE_VERSION
