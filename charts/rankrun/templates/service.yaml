apiVersion: v1
kind: Service
metadata: {{- include "rankrun.metadata" . | nindent 2 }}
spec:
  selector: {{- include "rankrun.selector" . | nindent 4 }}
  ports:
    # Workers dial the first port.
    - {name: workers, port: 8081, targetPort: workers}
    - {name: metrics, port: 8080, targetPort: metrics}
