image:
  # Holds rankrun-VARIANT for the operator and each worker in use. The default is the name that
  # `./dev image` gives them, which serves when the archives are loaded into the nodes.
  registry: localhost
  # The chart's appVersion if empty.
  tag: ""
  # For the operator and the workers.
  pullPolicy: IfNotPresent
  # Whole names for the workers that are elsewhere, such as {worker-python: example.com/ours:2}.
  variants: {}

# Every replica serves workers; the leader alone manages pods.
replicas: 1

# The one namespace whose jobs are run, and to which the operator's rights are limited. Empty: all.
watchNamespace: ""

# debug, info, warning or error.
logLevel: info

jobDefaults:
  # Merged over every worker pod, beneath the job's own podTemplate.
  podTemplate: {}

# The rest is for the operator's own pods.
resources:
  requests:
    cpu: 50m
    memory: 64Mi
  limits:
    memory: 512Mi

affinity: {}
imagePullSecrets: []
nodeSelector: {}
podAnnotations: {}
priorityClassName: ""
tolerations: []
