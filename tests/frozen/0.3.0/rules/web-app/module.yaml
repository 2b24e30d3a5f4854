# An operator for the kind WebApp. It starts a database with a generated password, and the servers once that is ready.
apiVersion: trimtab.dev/v1
kind: ReconcileModule
metadata: {name: web-app}
spec:
  source: builtin:rules
  config:
    match: {apiVersion: example.com/v1, kind: WebApp}
    variables:
      - {name: name, expression: object.metadata.name}
    rules:
      - name: password
        generate:
          apiVersion: v1
          kind: Secret
          metadata: {name: "${variables.name}-db"}
        passwords: [{key: PASSWORD}]

      - name: database
        after: [password]
        generate:
          apiVersion: apps/v1
          kind: Deployment
          metadata: {name: "${variables.name}-db"}
          spec:
            selector: {matchLabels: {database: "${variables.name}"}}
            template:
              metadata: {labels: {database: "${variables.name}"}}
              spec:
                containers:
                  - name: database
                    image: registry.example/database:1
                    envFrom: [{secretRef: {name: "${variables.name}-db"}}]

      - name: servers
        after: [database]
        generate:
          apiVersion: apps/v1
          kind: Deployment
          metadata: {name: "${variables.name}"}
          spec:
            replicas: ${object.spec.?replicas}
            selector: {matchLabels: {app: "${variables.name}"}}
            template:
              metadata: {labels: {app: "${variables.name}"}}
              spec:
                containers:
                  - name: server
                    image: ${object.spec.image}
                    envFrom: [{secretRef: {name: "${variables.name}-db"}}]

      - name: service
        generate:
          apiVersion: v1
          kind: Service
          metadata: {name: "${variables.name}"}
          spec:
            selector: {app: "${variables.name}"}
            ports: [{port: 80, targetPort: 8080}]

      - name: report
        status:
          observedGeneration: ${object.metadata.generation}
          availableReplicas: ${children.servers.?status.availableReplicas}
          conditions:
            - type: Ready
              status: ${ready.servers && ready.service}
              message: "${ready.database ? '' : 'the database is starting'}"
