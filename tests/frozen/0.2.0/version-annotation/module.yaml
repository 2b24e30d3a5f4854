# Tells a fleet manager which version each operand runs, as OpenShift's CSI operators do.
apiVersion: trimtab.dev/v1
kind: ReconcileModule
metadata:
  name: version-annotation
spec:
  source: ../version-annotation.journal/modules/sha256-01f2a2c8e9a2ee58f7e3a736e2d4b1c70bec44bda6ed46e021788cb90ede9aa9.wasm
  config: {}
  # To rest unless an operator resource is Managed:
  # config:
  #   operator: {apiVersion: operator.openshift.io/v1, kind: ClusterCSIDriver, name: ebs.csi.aws.com}
  configFromEnv:
    version: OPERATOR_IMAGE_VERSION
