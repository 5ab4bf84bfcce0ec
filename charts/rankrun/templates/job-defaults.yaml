apiVersion: v1
kind: ConfigMap
metadata: {{- include "rankrun.metadata" . | nindent 2 }}
data:
  job-defaults.json: {{ toJson (.Values.jobDefaults | default dict) | quote }}
