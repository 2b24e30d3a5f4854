{{- if .Values.crds }}
{{- $shared := .Files.Get "generated/shared.json" | fromJson }}
{{- include "trimtab.documents" $shared.objects }}
{{- end }}
