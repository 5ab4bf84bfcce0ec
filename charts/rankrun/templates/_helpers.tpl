{{/* The name of every object in the release's namespace. */}}
{{- define "rankrun.name" -}}
{{- $name := contains "rankrun" .Release.Name | ternary .Release.Name (print .Release.Name "-rankrun") -}}
{{- $name | trunc 53 | trimSuffix "-" -}}
{{- end }}

{{- define "rankrun.selector" -}}
app.kubernetes.io/name: rankrun
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "rankrun.labels" -}}
{{ include "rankrun.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "rankrun.metadata" -}}
name: {{ include "rankrun.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels: {{- include "rankrun.labels" . | nindent 2 }}
{{- end }}

{{/* An image's full name. Takes a list of the context and the variant. */}}
{{- define "rankrun.image" -}}
{{- $root := first . -}}
{{ $root.Values.image.registry }}/rankrun-{{ last . }}:{{ $root.Values.image.tag | default $root.Chart.AppVersion }}
{{- end }}
