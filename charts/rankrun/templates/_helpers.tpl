{{/*
`helm upgrade --reuse-values` gives the chart none of its new defaults. So the templates read newer
values with `dig`, which repeats the default; a test checks that both agree.
*/}}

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

{{/* The same with more labels. Takes a list of the context and those labels. */}}
{{- define "rankrun.labelledMetadata" -}}
{{- $root := first . -}}
name: {{ include "rankrun.name" $root }}
namespace: {{ $root.Release.Namespace | quote }}
labels: {{- merge (include "rankrun.labels" $root | fromYaml) (last .) | toYaml | nindent 2 }}
{{- end }}

{{- define "rankrun.workerMetricsPort" -}}
{{ dig "workers" "metricsPort" 19741 .Values.AsMap | int }}
{{- end }}

{{/* Selects the pods of all jobs. */}}
{{- define "rankrun.workers" -}}
matchExpressions: [{key: rankrun.dev/job, operator: Exists}]
{{- end }}

{{/* jobDefaults, with what other values add to the workers' pods, as JSON. */}}
{{- define "rankrun.jobDefaults" -}}
{{- $defaults := .Values.jobDefaults | default dict | deepCopy -}}
{{- $port := include "rankrun.workerMetricsPort" . -}}
{{- with dig "workers" "imagePullSecrets" list .Values.AsMap -}}
{{- $defaults = merge $defaults (dict "podTemplate" (dict "spec" (dict "imagePullSecrets" .))) -}}
{{- end -}}
{{- if and (dig "metrics" "annotations" false .Values.AsMap) (ne $port "0") -}}
{{- $marks := dict "prometheus.io/scrape" "true" "prometheus.io/port" $port -}}
{{- $defaults = merge $defaults (dict "podTemplate" (dict "metadata" (dict "annotations" $marks))) -}}
{{- end -}}
{{ toJson $defaults }}
{{- end }}

{{/* What the operator's pods and the smoke test's have in common. */}}
{{- define "rankrun.podBasics" -}}
enableServiceLinks: false
nodeSelector: {{ merge (.Values.nodeSelector | default dict | deepCopy) (dict "kubernetes.io/arch" "amd64") | toJson }}
{{- range $key, $value := pick .Values "imagePullSecrets" "priorityClassName" "tolerations" }}
{{- with $value }}
{{ $key }}: {{ toJson . }}
{{- end }}
{{- end }}
securityContext:
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault
{{- end }}

{{- define "rankrun.containerBasics" -}}
image: {{ include "rankrun.image" (list . "operator") | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
resources: {{- toYaml .Values.resources | nindent 2 }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
{{- end }}
