# For `promtool test rules`: each alert at a time when it is silent, and at one when it fires.
rule_files: [../deploy/chart/files/alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'bailiff_signal_available_bytes{node="a", accounting="Kubelet"}', values: 900x4 150x9}
      - {series: 'bailiff_kubelet_threshold_bytes{node="a"}', values: 100x14}
      - {series: 'bailiff_signal_available_bytes{node="b", accounting="Kubelet"}', values: 150x14}
      - {series: 'bailiff_kubelet_threshold_bytes{node="b"}', values: 100x14}
      - {series: 'bailiff_signal_crossed{node="a", signal="allocatableMemory.available", level="hard", mode="DryRun"}', values: 1x14}
      - {series: 'bailiff_signal_crossed{node="b", signal="allocatableMemory.available", level="hard", mode="Enforce"}', values: 1x14}
    alert_rule_test:
      - {alertname: BailiffKubeletAboutToEvict, eval_time: 4m, exp_alerts: []}
      - alertname: BailiffKubeletAboutToEvict
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: warning, node: a}
            exp_annotations:
              summary: The kubelet on a is about to evict for memory, before bailiff acts.
              runbook: bailiffkubeletabouttoevict
  - interval: 1m
    input_series:
      - {series: 'bailiff_signal_threshold_bytes{node="a", signal="allocatableMemory.available", level="hard"}', values: 300x30}
      - {series: 'bailiff_kubelet_threshold_bytes{node="a"}', values: 100x4 750x25}
    alert_rule_test:
      - {alertname: BailiffThresholdBehindKubelet, eval_time: 16m, exp_alerts: []}
      - alertname: BailiffThresholdBehindKubelet
        eval_time: 21m
        exp_alerts:
          - exp_labels: {severity: warning, node: a}
            exp_annotations:
              summary: On a the kubelet's memory threshold comes before bailiff's.
              runbook: bailiffthresholdbehindkubelet
  - interval: 1m
    input_series:
      - {series: 'up{app="bailiff-agent", node="a"}', values: 1x4 0x15}
      - {series: 'up{app="other", node="b"}', values: 0x20}
    alert_rule_test:
      - {alertname: BailiffAgentNotReady, eval_time: 11m, exp_alerts: []}
      - alertname: BailiffAgentNotReady
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, node: a}
            exp_annotations:
              summary: The agent on a is down or cannot see its node.
              runbook: bailiffagentnotready
  - interval: 1m
    input_series:
      - {series: 'bailiff_agent_ready{node="a"}', values: 1x4 0x15}
    alert_rule_test:
      - {alertname: BailiffAgentNotReady, eval_time: 11m, exp_alerts: []}
      - alertname: BailiffAgentNotReady
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, node: a}
            exp_annotations:
              summary: The agent on a is down or cannot see its node.
              runbook: bailiffagentnotready
  - interval: 1m
    input_series:
      - {series: 'bailiff_no_victim_total{node="a", source="pid.available", level="hard"}', values: 0x4 1x20}
      - {series: 'bailiff_no_victim_total{node="b", level="soft"}', values: 0+1x25}
      - {series: 'bailiff_signal_crossed{node="a", level="hard", mode="Enforce"}', values: 0x4 1x15 0x4}
    alert_rule_test:
      - {alertname: BailiffNoVictim, eval_time: 24m, exp_alerts: []}
      - alertname: BailiffNoVictim
        eval_time: 19m
        exp_alerts:
          - exp_labels: {severity: warning, node: a, source: pid.available}
            exp_annotations:
              summary: a is past the hard threshold of pid.available, and no pod is to blame.
              runbook: bailiffnovictim
  - interval: 1m
    input_series:
      - {series: 'bailiff_victims_total{victim_namespace="shop"}', values: 0+1x20}
    alert_rule_test:
      - {alertname: BailiffManyEvictions, eval_time: 5m, exp_alerts: []}
      - alertname: BailiffManyEvictions
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, victim_namespace: shop}
            exp_annotations:
              summary: bailiff has evicted more than ten pods of shop in an hour.
              runbook: bailiffmanyevictions
  # Two agents each count a namespace's first victims. A third had its count before Prometheus began.
  - interval: 1m
    input_series:
      - {series: 'bailiff_agent_ready{pod="a"}', values: 1x20}
      - {series: 'bailiff_agent_ready{pod="b"}', values: 1x20}
      - {series: 'bailiff_agent_ready{pod="c"}', values: 1x20}
      - {series: 'bailiff_victims_total{pod="a", victim_namespace="shop"}', values: _x5 6x15}
      - {series: 'bailiff_victims_total{pod="b", victim_namespace="shop"}', values: _x10 5x10}
      - {series: 'bailiff_victims_total{pod="c", victim_namespace="old"}', values: 40x20}
    alert_rule_test:
      - {alertname: BailiffManyEvictions, eval_time: 8m, exp_alerts: []}
      - alertname: BailiffManyEvictions
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, victim_namespace: shop}
            exp_annotations:
              summary: bailiff has evicted more than ten pods of shop in an hour.
              runbook: bailiffmanyevictions
  - interval: 1m
    input_series:
      - {series: 'bailiff_policy_valid{node="a"}', values: 1x9 0x9}
      - {series: 'bailiff_approval_policy_invalid', values: 0x19}
    alert_rule_test:
      - {alertname: BailiffPolicyInvalid, eval_time: 9m, exp_alerts: []}
      - alertname: BailiffPolicyInvalid
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: An EvictionPolicy or the ApprovalPolicy is invalid.
              runbook: bailiffpolicyinvalid
  - interval: 1m
    input_series:
      - {series: 'bailiff_approval_policy_invalid', values: 0x9 1x9}
    alert_rule_test:
      - {alertname: BailiffPolicyInvalid, eval_time: 9m, exp_alerts: []}
      - alertname: BailiffPolicyInvalid
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: An EvictionPolicy or the ApprovalPolicy is invalid.
              runbook: bailiffpolicyinvalid
  - interval: 1m
    input_series:
      - {series: 'bailiff_paused{node="a"}', values: 0x9 1x70}
    alert_rule_test:
      - {alertname: BailiffPaused, eval_time: 65m, exp_alerts: []}
      - alertname: BailiffPaused
        eval_time: 71m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Evictions have been paused for an hour.
              runbook: bailiffpaused
  - interval: 1m
    input_series:
      - {series: 'bailiff_plugin_healthy{plugin="p"}', values: 1x4 0x15}
    alert_rule_test:
      - {alertname: BailiffPluginFailing, eval_time: 11m, exp_alerts: []}
      - alertname: BailiffPluginFailing
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, plugin: p}
            exp_annotations:
              summary: The plugin p is failing.
              runbook: bailiffpluginfailing
  - interval: 1m
    input_series:
      - {series: 'bailiff_errors_total{app="bailiff-agent", operation="watch"}', values: 0+1x25 25x20}
    alert_rule_test:
      - {alertname: BailiffErrors, eval_time: 40m, exp_alerts: []}
      - alertname: BailiffErrors
        eval_time: 24m
        exp_alerts:
          - exp_labels: {severity: warning, app: bailiff-agent, operation: watch}
            exp_annotations:
              summary: bailiff-agent keeps failing at watch.
              runbook: bailifferrors
  - interval: 1m
    input_series:
      - {series: 'bailiff_controller_leader{pod="a"}', values: 1x9 0x9}
      - {series: 'bailiff_controller_leader{pod="b"}', values: 0x19}
    alert_rule_test:
      - {alertname: BailiffNoController, eval_time: 9m, exp_alerts: []}
      - alertname: BailiffNoController
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No controller leads, so no suggestion, drain or interruption notice is carried out.
              runbook: bailiffnocontroller
  - interval: 1m
    input_series:
      - {series: 'bailiff_approval_halted_policies', values: 0x4 1x9}
    alert_rule_test:
      - {alertname: BailiffApprovalHalted, eval_time: 4m, exp_alerts: []}
      - alertname: BailiffApprovalHalted
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: So many nodes are under pressure that automatic approval has stopped.
              runbook: bailiffapprovalhalted
  - interval: 1m
    input_series:
      - {series: 'bailiff_suggestions_open{phase="Pending"}', values: 0x4 1x40}
    alert_rule_test:
      - {alertname: BailiffSuggestionsWaiting, eval_time: 31m, exp_alerts: []}
      - alertname: BailiffSuggestionsWaiting
        eval_time: 36m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Eviction suggestions have been waiting for half an hour.
              runbook: bailiffsuggestionswaiting
  - interval: 1m
    input_series:
      - {series: 'bailiff_drain_pods{drained_node="a", state="blocked"}', values: 0x4 1x40}
      - {series: 'bailiff_drain_pods{drained_node="b", state="leaving"}', values: 1x45}
    alert_rule_test:
      - {alertname: BailiffDrainBlocked, eval_time: 31m, exp_alerts: []}
      - alertname: BailiffDrainBlocked
        eval_time: 36m
        exp_alerts:
          - exp_labels: {severity: warning, drained_node: a}
            exp_annotations:
              summary: The drain of a has been blocked for half an hour.
              runbook: bailiffdrainblocked
  - interval: 1m
    input_series:
      - {series: 'bailiff_self_check_failed{node="a", check="kill"}', values: 0x4 1x15}
      - {series: 'bailiff_self_check_failed{node="a", check="layers"}', values: 0x20}
    alert_rule_test:
      - {alertname: BailiffSelfCheckFailed, eval_time: 11m, exp_alerts: []}
      - alertname: BailiffSelfCheckFailed
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, node: a, check: kill}
            exp_annotations:
              summary: The agent on a fails its check kill. bailiff doctor names the chart value that fixes it.
              runbook: bailiffselfcheckfailed
  # The owners' alerts. Each series has the namespace that Prometheus gives bailiff's own pods.
  - interval: 1m
    input_series:
      - {series: 'bailiff_workload_victims{namespace="bailiff-system", node="a", workload_namespace="shop", workload_kind="Deployment", workload="web", source="memory.available"}', values: _x2 1x14 stale}
      - {series: 'bailiff_workload_victims{namespace="bailiff-system", node="b", workload_namespace="shop", workload_kind="Deployment", workload="web", source="memory.available"}', values: _x2 1x14 stale}
    alert_rule_test:
      - {alertname: BailiffWorkloadEvicted, eval_time: 1m, exp_alerts: []}
      - alertname: BailiffWorkloadEvicted
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, workload_namespace: shop, workload_kind: Deployment, workload: web, source: memory.available}
            exp_annotations:
              summary: bailiff has evicted or restarted a pod of Deployment shop/web, for memory.available.
              runbook: bailiffworkloadevicted
      - {alertname: BailiffWorkloadEvicted, eval_time: 19m, exp_alerts: []}
  - interval: 1m
    input_series:
      - {series: 'bailiff_workload_oom_kills{namespace="bailiff-system", node="a", workload_namespace="shop", workload_kind="Pod", workload="once", limit="Container"}', values: _x2 1x14 stale}
    alert_rule_test:
      - {alertname: BailiffWorkloadOOMKilled, eval_time: 1m, exp_alerts: []}
      - alertname: BailiffWorkloadOOMKilled
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, workload_namespace: shop, workload_kind: Pod, workload: once, limit: Container}
            exp_annotations:
              summary: The kernel has killed a process of Pod shop/once because memory ran out.
              runbook: bailiffworkloadoomkilled
  - interval: 1m
    input_series:
      - {series: 'bailiff_workload_suggestions_open{namespace="bailiff-system", workload_namespace="shop", workload_kind="StatefulSet", workload="kv"}', values: 1x9}
      - {series: 'bailiff_workload_suggestions_open{namespace="bailiff-system", workload_namespace="shop", workload_kind="Deployment", workload="quick"}', values: 1x2 stale}
    alert_rule_test:
      - {alertname: BailiffWorkloadSuggestionWaiting, eval_time: 4m, exp_alerts: []}
      - alertname: BailiffWorkloadSuggestionWaiting
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, workload_namespace: shop, workload_kind: StatefulSet, workload: kv}
            exp_annotations:
              summary: A suggestion to evict a pod of StatefulSet shop/kv is waiting.
              runbook: bailiffworkloadsuggestionwaiting
  # leak-rules.json has many more cases of the verdict.
  - interval: 1m
    input_series:
      - {series: 'bailiff_growth_score{namespace="bailiff-system", node="a", workload_namespace="shop", workload_kind="Deployment", workload="web", resource="memory"}', values: 99x2 100x9}
      - {series: 'bailiff_growth_usage{namespace="bailiff-system", node="a", workload_namespace="shop", workload_kind="Deployment", workload="web", resource="memory"}', values: 500x12}
      - {series: 'bailiff_growth_time_left_seconds{namespace="bailiff-system", node="a", workload_namespace="shop", workload_kind="Deployment", workload="web", resource="memory", bound="earliest"}', values: 7200x12}
      - {series: 'bailiff_growth_time_left_seconds{namespace="bailiff-system", node="a", workload_namespace="shop", workload_kind="Deployment", workload="web", resource="memory", bound="latest"}', values: 18000x12}
      - {series: 'bailiff_growth_normal_usage{namespace="bailiff-system", node="b", workload_namespace="shop", workload_kind="Deployment", workload="web", resource="memory"}', values: _x8 500x4}
    alert_rule_test:
      - {alertname: BailiffWorkloadLeaking, eval_time: 1m, exp_alerts: []}
      - alertname: BailiffWorkloadLeaking
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, workload_namespace: shop, workload_kind: Deployment, workload: web, resource: memory}
            exp_annotations:
              summary: Deployment shop/web has a leak (memory).
              description: It reaches its limit or fills its node in 2h 0m 0s at the earliest, and in 5h 0m 0s at the latest.
              runbook: bailiffworkloadleaking
      - {alertname: BailiffWorkloadLeaking, eval_time: 10m, exp_alerts: []}
