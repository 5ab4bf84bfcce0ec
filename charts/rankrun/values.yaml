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

# With more than one replica: how many a drain may take away at once.
disruptionBudget:
  enabled: true
  maxUnavailable: 1

# The one namespace whose jobs are run, and to which the operator's rights are limited. Empty: all.
watchNamespace: ""

# debug, info, warning or error.
logLevel: info

jobDefaults:
  # Merged over every worker pod, beneath the job's own podTemplate.
  podTemplate: {}

workers:
  # Secrets of these names, as [{name: pull}], must be in each namespace that runs jobs.
  imagePullSecrets: []
  # Where each worker pod serves its metrics and its ranks' stages. 0: nowhere.
  metricsPort: 19741

gpu:
  # For the pods of jobs with device: cuda, where NVIDIA's runtime is not the default: often "nvidia".
  runtimeClassName: ""

scheduling:
  # How long a job may hold nodes for only some of its pods, unless it says otherwise. 0: for ever.
  placementTimeoutSeconds: 600
  # The operator gets the rights to work with these. None needs to be installed.
  integrations: [kueue, volcano, coscheduling, native]

crd:
  # False for every release but one, where a cluster has several.
  install: true

rbac:
  # Adds RankJobs to the built-in roles view, edit and admin.
  aggregate: true

networkPolicy:
  # Gives each job a policy that admits only its own pods to its ranks' ports.
  perJob: true
  # Gives the operator a policy that admits only workers to its port for them.
  enabled: false
  # NetworkPolicy peers that may reach the metrics ports. Empty: anyone.
  metricsFrom: []

metrics:
  # The annotations prometheus.io/scrape and port, on the operator's pods and on the workers'.
  annotations: false
  # For the Prometheus Operator: a ServiceMonitor for the operator, and a PodMonitor for workers.
  serviceMonitor:
    enabled: false
    interval: 15s
    labels: {}
  # monitoring/alerts.yaml as a PrometheusRule.
  alerts:
    enabled: false
    labels: {}
  # monitoring/dashboard.json as a ConfigMap, with the label that Grafana's sidecar looks for.
  dashboard:
    enabled: false
    labels: {grafana_dashboard: "1"}

# `helm test`. It runs its job in watchNamespace, or else in the release's namespace.
smoke:
  enabled: true
  device: cpu
  pods: 2
  ranksPerPod: 1
  # Below the time that `helm test` waits, which is 5 minutes by default.
  timeoutSeconds: 240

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
podLabels: {}
priorityClassName: ""
tolerations: []
# Empty: replicas prefer different nodes.
topologySpreadConstraints: []
