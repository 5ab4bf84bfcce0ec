{{- if dig "smoke" "enabled" true .Values.AsMap }}
{{- $name := print (include "rankrun.name" .) "-smoke" }}
{{- $namespace := .Values.watchNamespace | default .Release.Namespace }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "rankrun.labels" . | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ quote $namespace }}
  labels: {{- include "rankrun.labels" . | nindent 4 }}
rules:
  - {apiGroups: [rankrun.dev], resources: [rankjobs], verbs: [create, list, watch, delete]}
  - {apiGroups: [""], resources: [pods, events], verbs: [list]}
  - {apiGroups: [""], resources: [pods/log, pods/proxy], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}
  namespace: {{ quote $namespace }}
  labels: {{- include "rankrun.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ quote .Release.Namespace }}}
---
# Its labels must not be those by which the operator's Service selects.
apiVersion: v1
kind: Pod
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  labels:
    app.kubernetes.io/name: rankrun-smoke
    app.kubernetes.io/instance: {{ quote .Release.Name }}
    sidecar.istio.io/inject: "false"
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation
    linkerd.io/inject: disabled
spec:
  restartPolicy: Never
  serviceAccountName: {{ $name }}
  {{- include "rankrun.podBasics" . | nindent 2 }}
  containers:
    - name: smoke
      {{- include "rankrun.containerBasics" . | nindent 6 }}
      command:
        - /opt/rankrun/bin/kubectl-rankrun
        - smoke
        - --namespace={{ $namespace }}
        - --device={{ dig "smoke" "device" "cpu" .Values.AsMap }}
        - --pods={{ dig "smoke" "pods" 2 .Values.AsMap | int }}
        - --ranks-per-pod={{ dig "smoke" "ranksPerPod" 1 .Values.AsMap | int }}
        - --timeout={{ dig "smoke" "timeoutSeconds" 240 .Values.AsMap | int }}s
        {{- if not .Values.watchNamespace }}
        # The job defaults may name a Secret that only the namespaces of jobs have.
        - --skip-env-from
        {{- end }}
{{- end }}
