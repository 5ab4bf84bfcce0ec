{{- $name := include "rankrun.name" . }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "rankrun.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {{- include "rankrun.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "rankrun.labels" . | fromYaml) (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      annotations:
        # The operator reads the defaults once, so a change must restart it.
        checksum/job-defaults: {{ include "rankrun.jobDefaults" . | sha256sum | quote }}
        {{- if dig "metrics" "annotations" false .Values.AsMap }}
        prometheus.io/scrape: "true"
        prometheus.io/port: "8080"
        {{- end }}
        {{- range $key, $value := .Values.podAnnotations }}
        {{ quote $key }}: {{ quote $value }}
        {{- end }}
    spec:
      serviceAccountName: {{ $name }}
      {{- include "rankrun.podBasics" . | nindent 6 }}
      {{- with .Values.affinity }}
      affinity: {{ toJson . }}
      {{- end }}
      {{- with .Values.topologySpreadConstraints }}
      topologySpreadConstraints: {{ toJson . }}
      {{- else }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "rankrun.selector" . | nindent 14 }}
      {{- end }}
      containers:
        - name: operator
          {{- include "rankrun.containerBasics" . | nindent 10 }}
          args:
            # A kustomization replaces this argument by its place.
            - --worker-image={{ include "rankrun.image" (list . "{variant}") }}
            {{- range $variant, $image := .Values.image.variants }}
            - {{ printf "--variant-image=%s=%s" $variant $image | quote }}
            {{- end }}
            - --worker-image-pull-policy={{ .Values.image.pullPolicy }}
            {{- with .Values.watchNamespace }}
            - --watch-namespace={{ . }}
            {{- end }}
            {{- with dig "gpu" "runtimeClassName" "" .Values.AsMap }}
            - {{ print "--gpu-runtime-class=" . | quote }}
            {{- end }}
            {{- if not (dig "networkPolicy" "perJob" true .Values.AsMap) }}
            - --no-network-policy
            {{- end }}
            {{- with dig "networkPolicy" "metricsFrom" list .Values.AsMap }}
            - {{ print "--metrics-from=" (toJson .) | quote }}
            {{- end }}
            - --service={{ $name }}
            - --key-secret={{ $name }}
            - --lease-name={{ $name }}
            - --job-defaults=/etc/rankrun/job-defaults.json
            - --log-level={{ .Values.logLevel }}
            {{- $port := include "rankrun.workerMetricsPort" . }}
            {{- if ne $port "19741" }}
            - --worker-metrics-port={{ $port }}
            {{- end }}
            {{- $seconds := dig "scheduling" "placementTimeoutSeconds" 600 .Values.AsMap | int }}
            {{- if ne $seconds 600 }}
            - --placement-timeout-seconds={{ $seconds }}
            {{- end }}
          ports:
            - {name: workers, containerPort: 8081}
            - {name: metrics, containerPort: 8080}
          # The first probe comes before the port is open, and the next only after a period.
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 10
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          volumeMounts:
            - {name: job-defaults, mountPath: /etc/rankrun, readOnly: true}
      volumes:
        - name: job-defaults
          configMap:
            name: {{ $name }}
