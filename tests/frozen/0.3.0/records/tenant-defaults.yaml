apiVersion: v1
items:
- apiVersion: networking.k8s.io/v1
  kind: NetworkPolicy
  metadata:
    creationTimestamp: "2026-01-01T00:00:00Z"
    generation: 1
    labels:
      trimtab.dev/child: "true"
      trimtab.dev/module: tenant-defaults
    managedFields:
    - apiVersion: networking.k8s.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:labels:
            f:trimtab.dev/child: {}
            f:trimtab.dev/module: {}
          f:ownerReferences:
            "k:{\"uid\":\"13927dbd-3539-4885-83a7-543f5c08d989\"}": {}
        f:spec:
          f:ingress: {}
          f:podSelector: {}
      manager: trimtab/tenant-defaults
      operation: Apply
    name: same-namespace
    namespace: shop
    ownerReferences:
    - apiVersion: v1
      blockOwnerDeletion: true
      controller: true
      kind: Namespace
      name: shop
      uid: "13927dbd-3539-4885-83a7-543f5c08d989"
    resourceVersion: "3"
    uid: "542e795f-be87-41ad-8148-4eab6b30f292"
  spec:
    ingress:
    - from:
      - podSelector: {}
    podSelector: {}
    policyTypes:
    - Ingress
- apiVersion: v1
  kind: Namespace
  metadata:
    annotations:
      mutations.trimtab.dev/tenant-defaults: "{\"fields\":[{\"path\":[\"f:metadata\",\"f:labels\",\"f:pod-security.kubernetes.io/warn\"],\"set\":\"df191278\"}],\"uid\":\"13927dbd-3539-4885-83a7-543f5c08d989\",\"version\":1}"
      pods: "50"
    creationTimestamp: "2026-01-01T00:00:00Z"
    labels:
      kubernetes.io/metadata.name: shop
      pod-security.kubernetes.io/warn: baseline
      tier: tenant
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:annotations:
            f:mutations.trimtab.dev/tenant-defaults: {}
          f:labels:
            f:pod-security.kubernetes.io/warn: {}
      manager: trimtab/tenant-defaults
      operation: Update
    name: shop
    resourceVersion: "4"
    uid: "13927dbd-3539-4885-83a7-543f5c08d989"
- apiVersion: v1
  kind: Namespace
  metadata:
    creationTimestamp: "2026-01-01T00:00:00Z"
    labels:
      kubernetes.io/metadata.name: tools
    name: tools
    resourceVersion: "1"
    uid: "4fec9e9a-9c34-49df-836a-4bb32e88568a"
- apiVersion: v1
  kind: ResourceQuota
  metadata:
    creationTimestamp: "2026-01-01T00:00:00Z"
    labels:
      trimtab.dev/child: "true"
      trimtab.dev/module: tenant-defaults
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:labels:
            f:trimtab.dev/child: {}
            f:trimtab.dev/module: {}
          f:ownerReferences:
            "k:{\"uid\":\"13927dbd-3539-4885-83a7-543f5c08d989\"}": {}
        f:spec:
          f:hard:
            f:pods: {}
      manager: trimtab/tenant-defaults
      operation: Apply
    name: defaults
    namespace: shop
    ownerReferences:
    - apiVersion: v1
      blockOwnerDeletion: true
      controller: true
      kind: Namespace
      name: shop
      uid: "13927dbd-3539-4885-83a7-543f5c08d989"
    resourceVersion: "2"
    uid: "6d5c598e-53e5-4409-8d0c-708047f172cc"
  spec:
    hard:
      pods: "50"
kind: List
