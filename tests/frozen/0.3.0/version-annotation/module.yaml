# Tells a fleet manager which version each operand runs, as OpenShift's CSI operators do.
apiVersion: trimtab.dev/v1
kind: ReconcileModule
metadata:
  name: version-annotation
spec:
  source: ../version-annotation.journal/modules/sha256-64b8e9ad5bc28639c38cb48224dcdc920cead37afdaf42a6aee5c97f8a9b707f.wasm
  config: {}
  # To rest unless an operator resource is Managed:
  # config:
  #   operator: {apiVersion: operator.openshift.io/v1, kind: ClusterCSIDriver, name: ebs.csi.aws.com}
  configFromEnv:
    version: OPERATOR_IMAGE_VERSION
