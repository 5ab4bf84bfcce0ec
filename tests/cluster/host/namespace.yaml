# The operator's namespace refuses any pod that is not `restricted`.
apiVersion: v1
kind: Namespace
metadata:
  name: rankrun-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
