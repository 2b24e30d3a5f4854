# A custom kind with a scalar, a map, a keyed list and an atomic list.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: shops.harm.example.com
spec:
  group: harm.example.com
  scope: Namespaced
  names: {kind: Shop, plural: shops}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                size: {type: integer}
                settings: {type: object, additionalProperties: {type: string}}
                backup:
                  type: object
                  properties:
                    bucket: {type: string}
                hosts: {type: array, items: {type: string}}
                routes:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [path]
                  items:
                    type: object
                    required: [path]
                    properties:
                      path: {type: string}
                      weight: {type: integer}
