{{- $host := include "trimtab.host" . | fromJson }}
{{- $objects := list $host.serviceAccount }}

{{- $rbac := ternary $host.rbac.alone $host.rbac.sharing (empty .Values.moduleSelector) }}
{{- if not .Values.namespace }}
{{- $objects = concat $objects $rbac.everywhere }}
{{- else if eq .Values.namespace .Release.Namespace }}
{{- $objects = concat $objects $rbac.atHome }}
{{- else }}
{{- $objects = concat $objects $rbac.elsewhere }}
{{- end }}

{{- if .Values.admission.enabled }}
{{- $objects = append $objects $host.service }}
{{- end }}

{{- if .Values.podDisruptionBudget.enabled }}
{{- $_ := set $host.disruptionBudget.spec "maxUnavailable" .Values.podDisruptionBudget.maxUnavailable }}
{{- $objects = append $objects $host.disruptionBudget }}
{{- end }}

{{- range $name, $configMap := $host.configMaps }}
{{- with get $.Values $name }}
{{- $_ := set $configMap.data (first (keys $configMap.data)) . }}
{{- $objects = append $objects $configMap }}
{{- end }}
{{- end }}

{{- if .Values.alerts.enabled }}
{{- range $host.alerts }}
{{- $_ := merge .metadata.labels (default dict $.Values.alerts.labels) }}
{{- $objects = append $objects . }}
{{- end }}
{{- end }}

{{- include "trimtab.documents" $objects }}
