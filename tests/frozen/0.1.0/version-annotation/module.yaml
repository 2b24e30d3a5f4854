# Tells a fleet manager which version each operand runs, as OpenShift's CSI operators do.
apiVersion: trimtab.dev/v1
kind: ReconcileModule
metadata:
  name: version-annotation
spec:
  source: ../version-annotation.journal/modules/sha256-4823ed416ba5686e3ac190262300558bb3d245c6e9d38adfff8edc4d469764dd.wasm
  config: {}
  # To rest unless an operator resource is Managed:
  # config:
  #   operator: {apiVersion: operator.openshift.io/v1, kind: ClusterCSIDriver, name: ebs.csi.aws.com}
  configFromEnv:
    version: OPERATOR_IMAGE_VERSION
