apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: reconcilemodules.trimtab.dev
spec:
  group: trimtab.dev
  scope: Cluster
  names: {kind: ReconcileModule, plural: reconcilemodules, singular: reconcilemodule, shortNames: [rmod]}
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
        - {name: Objects, type: integer, jsonPath: .status.objects}
        - {name: Failing, type: integer, jsonPath: .status.failing}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Would change, type: integer, jsonPath: .status.wouldChange, priority: 1}
        - {name: Source, type: string, jsonPath: .spec.source, priority: 1}
        - {name: Digest, type: string, jsonPath: .status.digest, priority: 1}
      schema:
        openAPIV3Schema:
          description: A WebAssembly module that Trimtab's host runs, and its settings.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [source]
              properties:
                source:
                  description: builtin:NAME, oci://HOST/NAME:TAG, oci://HOST/NAME@DIGEST or configmap://NAME/KEY.
                  type: string
                config:
                  description: The module's own settings.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                configFromEnv:
                  description: Config keys to take from the variables that the host's --allow-env names.
                  type: object
                  additionalProperties: {type: string}
                mode:
                  description: A shadow decides and reports, and writes nothing.
                  type: string
                  enum: [enforce, shadow]
                replaces:
                  description: In shadow mode, the module whose place it would take.
                  type: string
                suspend:
                  description: Stops it, and keeps its resource.
                  type: boolean
                onRemoval:
                  description: What its deletion does to the objects that carry its finalizer.
                  type: string
                  enum: [hold, cleanUp, release]
                namespaces:
                  description: The only namespaces that it may read and write.
                  type: array
                  items: {type: string}
                selector:
                  description: Reconcile only objects with these labels, as text or as matchLabels and matchExpressions.
                  x-kubernetes-preserve-unknown-fields: true
                limits:
                  description: What one decision may use, by fuel, memory, reads, actions, planSize and logSize.
                  type: object
                  additionalProperties: {x-kubernetes-int-or-string: true}
                grants:
                  description: All that it may read and write. A module that is not bundled runs only with this.
                  type: array
                  items:
                    type: object
                    required: [apiVersion, kind]
                    properties:
                      apiVersion: {type: string}
                      kind: {type: string}
                      verbs: {type: array, items: {type: string, enum: [read, create, apply, patch, delete, status]}}
                      namespaces: {type: array, items: {type: string}}
                      names: {type: array, items: {type: string}}
                      cluster: {type: string}
                pullSecret:
                  description: A Secret in the host's namespace with the registry's credentials.
                  type: string
                probeTargets:
                  description: What it may probe, within what the host's --allow-probe names.
                  type: array
                  items: {type: string}
                clusters:
                  description: Clusters that the host's --allow-cluster names, each with the namespace to keep to.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                mom:
                  description: Settings for multi-operator-manager's protocol. The host in a cluster ignores them.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
            status:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                observedGeneration: {type: integer, format: int64}
                digest: {type: string, description: The component that runs.}
                objects: {type: integer, description: The objects that it reconciles.}
                failing: {type: integer, description: Those whose last decision or plan failed.}
                wouldChange: {type: integer, description: "In shadow mode, those for which it would write."}
                lastError: {type: string}
                conditions:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status]
                    x-kubernetes-preserve-unknown-fields: true
                    properties:
                      type: {type: string}
                      status: {type: string}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: explanations.trimtab.dev
spec:
  group: trimtab.dev
  scope: Cluster
  names: {kind: Explanation, plural: explanations, singular: explanation}
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      schema:
        openAPIV3Schema:
          description: A question from `trimtab explain --live`, and the host's answer. It lives for a few seconds.
          type: object
          properties:
            spec: {type: object, x-kubernetes-preserve-unknown-fields: true}
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
