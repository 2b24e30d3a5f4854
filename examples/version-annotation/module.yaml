# Tells a fleet manager which version each operand runs, as OpenShift's CSI operators do.
apiVersion: trimtab.dev/v1
kind: ReconcileModule
metadata:
  name: version-annotation
spec:
  source: builtin:version-annotation
  config: {}
  # To rest unless an operator resource is Managed:
  # config:
  #   operator: {apiVersion: operator.openshift.io/v1, kind: ClusterCSIDriver, name: ebs.csi.aws.com}
  configFromEnv:
    version: OPERATOR_IMAGE_VERSION
