{{- if dig "networkPolicy" "enabled" false .Values.AsMap }}
{{- $scrapers := dig "networkPolicy" "metricsFrom" list .Values.AsMap }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "rankrun.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "rankrun.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 8081}]
      from:
        - podSelector: { {{- include "rankrun.workers" . -}} }
          {{- with .Values.watchNamespace }}
          namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: {{ quote . }}}}
          {{- else }}
          namespaceSelector: {}
          {{- end }}
    - ports: [{port: 8080}]
      from: {{ toJson $scrapers }}
{{- end }}
