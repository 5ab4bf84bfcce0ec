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
      labels: {{- include "rankrun.labels" . | nindent 8 }}
      annotations:
        # The operator reads the defaults once, so a change must restart it.
        checksum/job-defaults: {{ toJson .Values.jobDefaults | sha256sum | quote }}
        {{- range $key, $value := .Values.podAnnotations }}
        {{ quote $key }}: {{ quote $value }}
        {{- end }}
    spec:
      serviceAccountName: {{ $name }}
      enableServiceLinks: false
      {{- range $key, $value := pick .Values "affinity" "imagePullSecrets" "nodeSelector" "priorityClassName" "tolerations" }}
      {{- with $value }}
      {{ $key }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: operator
          image: {{ include "rankrun.image" (list . "operator") | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - --namespace={{ .Release.Namespace }}
            {{- with .Values.watchNamespace }}
            - --watch-namespace={{ . }}
            {{- end }}
            - --service={{ $name }}
            - --key-secret={{ $name }}
            - --lease-name={{ $name }}
            - --worker-image={{ include "rankrun.image" (list . "{variant}") }}
            {{- range $variant, $image := .Values.image.variants }}
            - {{ printf "--variant-image=%s=%s" $variant $image | quote }}
            {{- end }}
            - --worker-image-pull-policy={{ .Values.image.pullPolicy }}
            - --job-defaults=/etc/rankrun/job-defaults.json
            - --log-level={{ .Values.logLevel }}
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
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: job-defaults, mountPath: /etc/rankrun, readOnly: true}
      volumes:
        - name: job-defaults
          configMap:
            name: {{ $name }}
