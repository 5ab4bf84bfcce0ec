# The operator writes the installation key here. The chart names no data, so upgrades keep it.
apiVersion: v1
kind: Secret
metadata: {{- include "rankrun.metadata" . | nindent 2 }}
type: Opaque
