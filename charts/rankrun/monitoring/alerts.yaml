# A rule file for Prometheus. docs/operations/metrics.md says what to do about each alert.
groups:
  - name: rankrun-operator
    rules:
      - alert: RankrunNoLeader
        expr: absent(rankrun_leader == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No rankrun operator leads, so no job starts or restarts.
      - alert: RankrunReconcileErrors
        expr: |
          sum(rate(rankrun_reconciles_total{result="error"}[5m]))
            / sum(rate(rankrun_reconciles_total[5m])) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the operator's passes over jobs fail."
      - alert: RankrunApiErrors
        expr: |
          sum(rate(rankrun_api_requests_total{code=~"0|401|429|5.."}[5m]))
            / sum(rate(rankrun_api_requests_total[5m])) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the operator's API requests fail."
      - alert: RankrunOperatorBehind
        expr: max(rankrun_queue_wait_seconds) > 30
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Jobs wait {{ $value | humanizeDuration }} for the operator's attention.
  - name: rankrun-jobs
    rules:
      - alert: RankrunJobsBlocked
        expr: |
          max by (reason) (
            rankrun_longest_wait_seconds{reason=~"ImagePull|ContainerConfig|PodsRefused"}
          ) > 600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A job cannot start because of {{ $labels.reason }}, which seldom mends itself.
      - alert: RankrunJobsStarved
        expr: |
          max(
            rankrun_longest_wait_seconds{reason=~"Unschedulable|QuotaExceeded|PartlyPlaced"}
          ) > 3600
        for: 5m
        labels: {severity: info}
        annotations:
          summary: A job has waited {{ $value | humanizeDuration }} for nodes or quota.
      - alert: RankrunJobsStalled
        expr: max(rankrun_jobs_stalled) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: In {{ $value }} of the running jobs, a collective waits for an absent rank.
      - alert: RankrunPlatformFailures
        expr: |
          sum by (reason) (increase(rankrun_jobs_finished_total{
            reason=~"DeviceError|CollectiveError|StorageError|PodLost|SystemError|StartDeadlineExceeded"
          }[30m])) >= 3
        labels: {severity: warning}
        annotations:
          summary: Several jobs have failed with {{ $labels.reason }}, which points at the cluster.
      - alert: RankrunFrequentRestarts
        expr: sum by (reason) (increase(rankrun_restarts_total[30m])) >= 20
        labels: {severity: info}
        annotations:
          summary: Jobs keep restarting because of {{ $labels.reason }}.
      - alert: RankrunStraggler
        expr: |
          max by (namespace, rankjob) (rate(rankrun_rank_collective_seconds_total[5m]))
            - min by (namespace, rankjob) (rate(rankrun_rank_collective_seconds_total[5m])) > 0.5
        for: 15m
        labels: {severity: info}
        annotations:
          summary: >-
            Ranks of {{ $labels.namespace }}/{{ $labels.rankjob }} spend most of their time waiting
            for a slower one.
