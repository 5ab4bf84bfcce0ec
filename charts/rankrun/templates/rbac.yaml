{{- $name := include "rankrun.name" . }}
{{- $kind := empty .Values.watchNamespace | ternary "ClusterRole" "Role" }}
{{- $jobs := printf "%s-%s-jobs" .Release.Namespace $name }}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "rankrun.metadata" . | nindent 2 }}
---
# What the operator does in its own namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "rankrun.metadata" . | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [secrets], resourceNames: [{{ $name }}], verbs: [get, update]}
  - {apiGroups: [""], resources: [services], resourceNames: [{{ $name }}], verbs: [get]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ $name }}]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- include "rankrun.metadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ quote .Release.Namespace }}}
---
# What it does where jobs run. It makes each job's Secret, and can read none.
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ $jobs }}
  {{- with .Values.watchNamespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "rankrun.labels" . | nindent 4 }}
rules:
  - {apiGroups: [rankrun.dev], resources: [rankjobs], verbs: [get, list, watch, create, delete]}
  - {apiGroups: [rankrun.dev], resources: [rankpools], verbs: [list, watch]}
  - {apiGroups: [rankrun.dev], resources: [rankjobs/status, rankpools/status], verbs: [update]}
  - apiGroups: [rankrun.dev]
    resources: [rankjobs/finalizers, rankpools/finalizers]
    verbs: [update]
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [""], resources: [secrets], verbs: [create]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
  {{- if dig "networkPolicy" "perJob" true .Values.AsMap }}
  - {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [create]}
  {{- end }}
  {{- $all := list "kueue" "volcano" "coscheduling" "native" }}
  {{- $integrations := dig "scheduling" "integrations" $all .Values.AsMap }}
  {{- if has "kueue" $integrations }}
  - {apiGroups: [kueue.x-k8s.io], resources: [workloads], verbs: [delete]}
  {{- end }}
  {{- range $gang, $group := dict "volcano" "volcano.sh" "coscheduling" "x-k8s.io" "native" "k8s.io" }}
  {{- if has $gang $integrations }}
  - {apiGroups: [scheduling.{{ $group }}], resources: [podgroups], verbs: [create, deletecollection]}
  {{- end }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ $jobs }}
  {{- with .Values.watchNamespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "rankrun.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $jobs }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ quote .Release.Namespace }}}
