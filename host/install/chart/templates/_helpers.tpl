{{/* The host's objects as JSON, with this release's names in them. */}}
{{- define "trimtab.host" -}}
{{- $home := .Release.Namespace -}}
{{- $role := ternary "trimtab" (printf "trimtab-%s" $home) (eq $home "trimtab") -}}
{{- $text := .Files.Get "generated/host.json" -}}
{{- $text = replace "trimtab-{HOST_NAMESPACE}" $role $text -}}
{{- $text = replace "{HOST_NAMESPACE}" $home $text -}}
{{- replace "{NAMESPACE}" (default "" .Values.namespace) $text -}}
{{- end -}}

{{/* A list of objects, as YAML documents. */}}
{{- define "trimtab.documents" -}}
{{- range . }}
---
{{ toYaml . }}
{{- end }}
{{- end -}}

{{/* The flags of `trimtab run` that need no volume, as a list in JSON. */}}
{{- define "trimtab.flags" -}}
{{- $given := dict
  "shards" (list (int .shards))
  "namespace" (compact (list .namespace))
  "module-selector" (compact (list .moduleSelector))
  "allow-env" .allowEnv
  "allow-probe" .allowProbe
  "plain-http" .plainHttp
  "team-registry" .teams.registries -}}
{{- $flags := list -}}
{{- range $name, $values := $given -}}
{{- range $values -}}
{{- $flags = append $flags (printf "--%s=%v" $name .) -}}
{{- end -}}
{{- end -}}
{{- range $key, $value := .teams.limits -}}
{{- /* Helm reads a number as a float, and would print a large one with an exponent. */ -}}
{{- $amount := ternary $value (int64 $value) (kindIs "string" $value) -}}
{{- $flags = append $flags (printf "--team-limit=%s=%v" $key $amount) -}}
{{- end -}}
{{- /* Kubernetes would expand `$(NAME)` in an argument. */ -}}
{{- toJson (sortAlpha $flags) | replace "$(" "$$(" -}}
{{- end -}}
