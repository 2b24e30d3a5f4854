{{- $host := include "trimtab.host" . | fromJson }}
{{- $workload := ternary $host.deployment $host.statefulSet (empty .Values.history.size) }}
{{- $template := $workload.spec.template }}
{{- $pod := $template.spec }}
{{- $container := first $pod.containers }}
{{- $_ := set $workload.spec "replicas" .Values.replicas }}

{{- with .Values.image }}
{{- $tag := printf ":%s" (default $.Chart.AppVersion .tag) }}
{{- $version := ternary $tag (printf "@%s" .digest) (empty .digest) }}
{{- $_ := set $container "image" (print .repository $version) }}
{{- with .pullPolicy }}
{{- $_ := set $container "imagePullPolicy" . }}
{{- end }}
{{- end }}

{{- if .Values.history.size }}
{{- $claim := (first $workload.spec.volumeClaimTemplates).spec }}
{{- $_ := set $claim.resources.requests "storage" .Values.history.size }}
{{- with .Values.history.storageClass }}
{{- $_ := set $claim "storageClassName" . }}
{{- end }}
{{- end }}

{{- if or .Values.openshift (.Capabilities.APIVersions.Has "security.openshift.io/v1") }}
{{- $_ := unset $pod.securityContext "fsGroup" }}
{{- end }}

{{- $additions := list }}
{{- if .Values.admission.enabled }}
{{- $additions = append $additions $host.additions.admission }}
{{- end }}
{{- range $name := list "cosignKey" "registryCA" }}
{{- with get $.Values $name }}
{{- $additions = append $additions (get $host.additions $name) }}
{{- $annotation := dict (printf "trimtab.dev/%s" (get $host.configMaps $name).metadata.name) (sha256sum .) }}
{{- $_ := merge $template.metadata (dict "annotations" $annotation) }}
{{- end }}
{{- end }}
{{- $additions = append $additions (dict "args" (include "trimtab.flags" .Values | fromJsonArray)) }}
{{- $extra := dict "args" .Values.extraArgs "env" .Values.env "volumes" .Values.extraVolumes "volumeMounts" .Values.extraVolumeMounts }}
{{- range append $additions $extra }}
{{- range $field, $items := . }}
{{- $holder := ternary $pod $container (eq $field "volumes") }}
{{- $_ := set $holder $field (concat (get $holder $field) (default list $items)) }}
{{- end }}
{{- end }}

{{- $_ := mergeOverwrite $container.resources (default dict .Values.resources) }}
{{- range $field := list "imagePullSecrets" "tolerations" "nodeSelector" "affinity" "priorityClassName" }}
{{- with get $.Values $field }}
{{- $_ := set $pod $field . }}
{{- end }}
{{- end }}
{{- with .Values.podAnnotations }}
{{- $_ := merge $template.metadata (dict "annotations" .) }}
{{- end }}
{{- $_ := merge $template.metadata.labels (default dict .Values.podLabels) }}

{{- include "trimtab.documents" (list $workload) }}
