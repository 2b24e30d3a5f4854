image:
  # Where you have pushed the image that `make image` builds, with no tag.
  repository: trimtab
  # The default is the chart's version.
  tag: ""
  # With a digest such as sha256:…, the tag is not used.
  digest: ""
  pullPolicy: ""
# For the host's image, such as [{name: registry}]. A module names its own pull secret.
imagePullSecrets: []

replicas: 2
# How many shards the replicas share. With one, a replica leads and the others stand by.
shards: 1

# They are merged over the default requests. Add to the memory for each compiled module and each team.
resources: {}
tolerations: []
nodeSelector: {}
affinity: {}
priorityClassName: ""
podAnnotations: {}
podLabels: {}

podDisruptionBudget:
  enabled: true
  # A minAvailable takes its place.
  maxUnavailable: 1

admission:
  # The webhook and its Service. Without them, only the rules that the API server can evaluate hold at admission.
  enabled: true

alerts:
  # A PodMonitor and a PrometheusRule. They need the CRDs of the Prometheus operator.
  enabled: false
  # Labels by which your Prometheus selects them.
  labels: {}

history:
  # With a size such as 1Gi, each replica keeps its history on a volume, and the host is a StatefulSet.
  size: ""
  storageClass: ""

# Leaves the Pod's fsGroup to OpenShift. Helm finds that out by itself, but `helm template` does not.
openshift: false

# The CRDs and the ClusterRoles for people, which an uninstall keeps. Set it to false for a second host.
crds: true
# Run only the modules with these labels. Each of several hosts needs one.
moduleSelector: ""
# Keep all modules to this namespace.
namespace: ""

teams:
  # The registries that NamespacedReconcileModules may pull from: HOST, or HOST/PATH.
  registries: []
  # Caps for each team, such as {modules: 20, memory: 256Mi}. With modules: 0, no team's module runs.
  limits: {}

# The variables that configFromEnv may name. Give them their values in `env`.
allowEnv: []
# The targets that probeTargets may list.
allowProbe: []
# Registries to speak plain HTTP to.
plainHttp: []
# In PEM, the certificate authorities to trust for registries, beside the public ones.
registryCA: ""
# In PEM, a public key. The host then loads only bundled modules, and those that it has signed.
cosignKey: ""

env: []
extraArgs: []
extraVolumes: []
extraVolumeMounts: []
