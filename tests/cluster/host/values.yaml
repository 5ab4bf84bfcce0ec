# The chart's values on the test cluster.
image:
  pullPolicy: Never
jobDefaults:
  podTemplate:
    spec:
      # Whatever else runs on the nodes, a job's pods land on both.
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: DoNotSchedule
          nodeTaintsPolicy: Honor
          labelSelector:
            matchExpressions: [{key: rankrun.dev/pod-index, operator: Exists}]
          matchLabelKeys: [rankrun.dev/job]
