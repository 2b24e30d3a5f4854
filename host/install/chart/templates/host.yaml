{{- $host := include "trimtab.host" . | fromJson }}
{{- $objects := list $host.serviceAccount }}

{{- if eq .Release.Namespace "explain" }}
{{- fail "a host in the namespace explain would take the ClusterRole trimtab-explain; choose another" }}
{{- end }}

{{- /* A selector matches a module with no label if it has only `!key`, `key!=value` and `key notin (…)`. */}}
{{- $negative := `\s*(![^,]+|[^,]+!=[^,]*|[^,]+\snotin\s*\([^)]*\))\s*` }}
{{- $rbac := $host.rbac.labelled }}
{{- if not .Values.moduleSelector }}
{{- $rbac = $host.rbac.noSelector }}
{{- else if regexMatch (printf "^%s(,%s)*$" $negative $negative) .Values.moduleSelector }}
{{- $rbac = $host.rbac.unlabelled }}
{{- end }}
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
{{- $budget := $host.disruptionBudget.spec }}
{{- $_ := unset $budget "maxUnavailable" }}
{{- $key := ternary "minAvailable" "maxUnavailable" (hasKey .Values.podDisruptionBudget "minAvailable") }}
{{- $_ := set $budget $key (get .Values.podDisruptionBudget $key) }}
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
