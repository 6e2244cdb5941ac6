# Prometheus rules. They expect the labels `node` and `app`, which the chart's PodMonitor adds.
# `runbook` names a section of docs/runbooks.md.
groups:
  - name: bailiff
    rules:
      - alert: BailiffKubeletAboutToEvict
        expr: |
          min by (node) (bailiff_signal_available_bytes{accounting="Kubelet"})
            < 2 * max by (node) (bailiff_kubelet_threshold_bytes)
          unless on (node) bailiff_signal_crossed{signal=~".*emory.available", level="hard", mode="Enforce"} == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: The kubelet on {{ $labels.node }} is about to evict for memory, before bailiff acts.
          runbook: bailiffkubeletabouttoevict
      - alert: BailiffThresholdBehindKubelet
        expr: |
          min by (node) (bailiff_signal_threshold_bytes{signal=~".*emory.available", level="hard"})
            <= max by (node) (bailiff_kubelet_threshold_bytes)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: On {{ $labels.node }} the kubelet's memory threshold comes before bailiff's.
          runbook: bailiffthresholdbehindkubelet
      - alert: BailiffAgentNotReady
        expr: max by (node) (up{app="bailiff-agent"}) == 0 or max by (node) (bailiff_agent_ready) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The agent on {{ $labels.node }} is down or cannot see its node.
          runbook: bailiffagentnotready
      - alert: BailiffSelfCheckFailed
        expr: max by (node, check) (bailiff_self_check_failed) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The agent on {{ $labels.node }} fails its check {{ $labels.check }}. bailiff doctor names the chart value that fixes it.
          runbook: bailiffselfcheckfailed
      - alert: BailiffNoVictim
        # The counter rises once for each spell, so the second part holds the alert while that lasts.
        expr: |
          sum by (node, source) (increase(bailiff_no_victim_total{level="hard"}[10m])) > 0
          or sum by (node, source) (increase(bailiff_no_victim_total{level="hard"}[1d])) > 0
            and on (node) min_over_time(bailiff_signal_crossed{level="hard", mode!="DryRun"}[10m]) == 1
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} is past the hard threshold of {{ $labels.source }}, and no pod is to blame."
          runbook: bailiffnovictim
      - alert: BailiffManyEvictions
        # increase() misses a series' first count, so one that began while its agent was scraped counts whole.
        expr: |
          sum by (victim_namespace) (
            (max_over_time(bailiff_victims_total[1h]) unless bailiff_victims_total offset 1h)
              and count_over_time(bailiff_victims_total[1h])
                < on (job, instance, pod) group_left () count_over_time(bailiff_agent_ready[1h])
            or increase(bailiff_victims_total[1h])
          ) > 10
        labels: {severity: warning}
        annotations:
          summary: bailiff has evicted more than ten pods of {{ $labels.victim_namespace }} in an hour.
          runbook: bailiffmanyevictions
      - alert: BailiffPolicyInvalid
        expr: min(bailiff_policy_valid) == 0 or max(bailiff_approval_policy_invalid) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: An EvictionPolicy or the ApprovalPolicy is invalid.
          runbook: bailiffpolicyinvalid
      - alert: BailiffPaused
        expr: sum(bailiff_paused) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Evictions have been paused for an hour.
          runbook: bailiffpaused
      - alert: BailiffPluginFailing
        expr: count by (plugin) (bailiff_plugin_healthy == 0)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The plugin {{ $labels.plugin }} is failing.
          runbook: bailiffpluginfailing
      - alert: BailiffErrors
        expr: sum by (app, operation) (increase(bailiff_errors_total[5m])) > 0
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.app }} keeps failing at {{ $labels.operation }}."
          runbook: bailifferrors
      - alert: BailiffNoController
        expr: absent(bailiff_controller_leader == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No controller leads, so no suggestion, drain or interruption notice is carried out.
          runbook: bailiffnocontroller
      - alert: BailiffApprovalHalted
        expr: max(bailiff_approval_halted_policies) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: So many nodes are under pressure that automatic approval has stopped.
          runbook: bailiffapprovalhalted
      - alert: BailiffSuggestionsWaiting
        expr: sum(bailiff_suggestions_open) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Eviction suggestions have been waiting for half an hour.
          runbook: bailiffsuggestionswaiting
      - alert: BailiffDrainBlocked
        expr: max by (drained_node) (bailiff_drain_pods{state="blocked"}) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The drain of {{ $labels.drained_node }} has been blocked for half an hour.
          runbook: bailiffdrainblocked
      # The rest is for the owners of workloads. `namespace` is the workload's and not bailiff's own,
      # since that is the label by which Alertmanager and an AlertmanagerConfig route.
      - alert: BailiffWorkloadEvicted
        expr: sum by (workload_namespace, workload_kind, workload, source) (bailiff_workload_victims)
        labels: {severity: warning, namespace: "{{ $labels.workload_namespace }}"}
        annotations:
          summary: bailiff has evicted or restarted a pod of {{ $labels.workload_kind }} {{ $labels.workload_namespace }}/{{ $labels.workload }}, for {{ $labels.source }}.
          runbook: bailiffworkloadevicted
      - alert: BailiffWorkloadOOMKilled
        expr: sum by (workload_namespace, workload_kind, workload, limit) (bailiff_workload_oom_kills)
        labels: {severity: warning, namespace: "{{ $labels.workload_namespace }}"}
        annotations:
          summary: The kernel has killed a process of {{ $labels.workload_kind }} {{ $labels.workload_namespace }}/{{ $labels.workload }} because memory ran out.
          runbook: bailiffworkloadoomkilled
      - alert: BailiffWorkloadSuggestionWaiting
        expr: max by (workload_namespace, workload_kind, workload) (bailiff_workload_suggestions_open)
        for: 5m
        labels: {severity: warning, namespace: "{{ $labels.workload_namespace }}"}
        annotations:
          summary: A suggestion to evict a pod of {{ $labels.workload_kind }} {{ $labels.workload_namespace }}/{{ $labels.workload }} is waiting.
          runbook: bailiffworkloadsuggestionwaiting
      # The verdict of `bailiff leaks` for each node. Replicas on other nodes count too: those that
      # left while they grew add to the score, and one that has settled adds 15 and shows what is normal.
      - record: bailiff:node_leak_score
        expr: |
          (
            bailiff_growth_score
              + on (workload_namespace, workload_kind, workload, workload_container, resource) group_left ()
                max by (workload_namespace, workload_kind, workload, workload_container, resource)
                  (bailiff_growth_earlier_score or 0 * bailiff_growth_normal_usage + 15)
            or bailiff_growth_score
          ) >= 100
          unless bailiff_growth_usage
            <= on (workload_namespace, workload_kind, workload, workload_container, resource) group_left ()
              max by (workload_namespace, workload_kind, workload, workload_container, resource) (bailiff_growth_normal_usage)
      - record: bailiff:leak_score
        expr: max by (workload_namespace, workload_kind, workload, workload_container, resource) (bailiff:node_leak_score)
      - record: bailiff:leak_rate
        expr: |
          max by (workload_namespace, workload_kind, workload, workload_container, resource)
            (bailiff_growth_rate and bailiff:node_leak_score)
      - record: bailiff:leak_time_left_seconds
        expr: |
          min by (workload_namespace, workload_kind, workload, workload_container, resource, bound)
            (bailiff_growth_time_left_seconds and ignoring (bound) bailiff:node_leak_score)
      - alert: BailiffWorkloadLeaking
        expr: min without (bound) (bailiff:leak_time_left_seconds)
        labels: {severity: warning, namespace: "{{ $labels.workload_namespace }}"}
        annotations:
          summary: "{{ $labels.workload_kind }} {{ $labels.workload_namespace }}/{{ $labels.workload }} has a leak ({{ $labels.resource }})."
          description: >-
            It reaches its limit or fills its node in {{ $value | humanizeDuration }} at the earliest
            {{- range printf "bailiff:leak_time_left_seconds{bound='latest', workload_namespace=%q, workload_kind=%q, workload=%q, workload_container=%q, resource=%q}"
            $labels.workload_namespace $labels.workload_kind $labels.workload $labels.workload_container $labels.resource | query }},
            and in {{ .Value | humanizeDuration }} at the latest{{ end }}.
          runbook: bailiffworkloadleaking
