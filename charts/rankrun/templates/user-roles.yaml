{{- if dig "rbac" "aggregate" true .Values.AsMap }}
{{- $name := printf "%s-%s" .Release.Namespace (include "rankrun.name" .) }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-view
  labels: {{- include "rankrun.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: [rankrun.dev]
    resources: [rankjobs, rankjobs/status, rankpools, rankpools/status]
    verbs: [get, list, watch]
---
# The status is the operator's alone.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-edit
  labels: {{- include "rankrun.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: [rankrun.dev]
    resources: [rankjobs, rankpools]
    verbs: [create, update, patch, delete, deletecollection]
{{- end }}
