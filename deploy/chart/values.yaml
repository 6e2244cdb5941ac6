# A preset of paths and settings: kubeadm (the same as ""), kind, eks, gke, aks, cri-o, openshift,
# k3s, rke2, k0s or microk8s. docs/reference/platforms.md says which have been run.
platform: ""

# EvictionPolicies by name, each a spec: {default: {mode: Enforce}}.
policies: {}
# The spec of the ApprovalPolicy. Empty makes none.
approvalPolicy: {}

# On every object and pod.
commonLabels: {}

image:
  # Build it with deploy/Dockerfile and push it to a registry of your own.
  repository: bailiff
  # Empty means the chart's appVersion.
  tag: ""
  # sha256:..., which takes the tag's place.
  digest: ""
  pullPolicy: IfNotPresent
  # Names of Secrets in the release's namespace.
  pullSecrets: []

log:
  # text or json
  format: text
  # A RUST_LOG filter. The client library's complaints would repeat bailiff's own.
  level: warn,bailiff=info,kube=off

# Where metrics and health are served in each pod. Use "[::]" if pods have IPv6 addresses.
listenAddress: 0.0.0.0

agent:
  # Gives agents no right or capability to evict, delete or kill. They suggest where a policy says
  # Enforce. They run as nobody, and so cannot measure pods' disk usage.
  suggestOnly: false
  # With suggestOnly: run as root after all, to measure it. docs/concepts/security.md says what that allows.
  suggestAsRoot: false
  # Confines an agent's evictions to its own node. The API server's cost for each of them then
  # grows with the pods in the namespace; see docs/concepts/security.md.
  confineEvictions: true
  # How the agent kills a pod's processes.
  #   signal: hostPID and the KILL capability. Works on cgroup v1 and v2.
  #   cgroup: a writable cgroup mount instead. Needs cgroup v2 and Linux 5.14.
  kill: signal
  # Mounts the cgroups writable, so that a policy's throttle can slow a fast leak. Needs cgroup v2.
  throttle: false
  # Tells a pod that has opted in that it is next; see docs/tasks/notice-to-a-pod.md.
  evictionNotices:
    # Lets an agent write the annotation bailiff.dev/eviction-notice on the pods of its node.
    annotation: false
    # A folder on the node, mounted writable, for pods that read Katalyst's file: /opt/katalyst.
    directory: ""
  # Charges files that are deleted but still open to the pod that holds them. Only with kill: signal.
  # It adds SYS_PTRACE; docs/concepts/security.md says what that allows.
  findDeletedFiles: true
  # Records every OOM kill in a pod, with its process and its limit, from the kernel's log. It adds
  # SYSLOG to an agent that runs as root. Without it, only kills that end a container are recorded.
  readKernelLog: true
  # A folder on the node's tmpfs, where the agent's history and state outlive its pod. With "", or
  # if the agent does not run as root, they outlive only its container.
  stateDir: /run/bailiff
  # Folders on the node. Each must exist, and is mounted read-only at the same path. Empty means
  # the platform's, which by default are /var/lib/kubelet, /var/lib/containerd and /var/log/pods.
  paths:
    nodefs: ""
    imagefs: ""
    # Only if writable layers are not below imagefs.
    containerfs: ""
    podLogs: ""
  # Gives the pressure taints keys that cluster-autoscaler ignores. null means the platform's choice.
  autoscalerTaints: null
  # The cloud's metadata server, which is called only under a policy that names a provider. Empty
  # means the address that AWS, Azure and GCP all use.
  metadataUrl: ""
  # Needed where pods cannot reach that server, as on AWS with a hop limit of 1.
  hostNetwork: false
  # How many nodes may be without an agent during an upgrade: a number or a percentage.
  maxUnavailable: 10%
  # Pod labels to copy onto the victim counters.
  metricPodLabels: []
  # No limits: an agent that is throttled or killed misses the moment it exists for.
  resources:
    requests:
      cpu: 50m
      memory: 64Mi
  nodeSelector:
    kubernetes.io/os: linux
  affinity: {}
  # Leaves out virtual-kubelet and Fargate nodes, where the agent would stay Pending.
  skipVirtualNodes: true
  # The pressure taints are always tolerated.
  tolerations:
    - operator: Exists
  priorityClassName: system-node-critical
  podAnnotations: {}
  podLabels: {}
  # A field that you give replaces the chart's field of that name.
  podSecurityContext: {}
  securityContext: {}
  extraEnv: []
  extraVolumes: []
  extraVolumeMounts: []

controller:
  # One leads and the others stand by. With 0, suggestions are filed and never carried out.
  replicas: 2
  resources:
    requests:
      cpu: 50m
      memory: 128Mi
  nodeSelector:
    kubernetes.io/os: linux
  tolerations: []
  # By default the replicas prefer different nodes.
  affinity: {}
  # One without a labelSelector selects the controller.
  topologySpreadConstraints: []
  priorityClassName: system-cluster-critical
  podAnnotations: {}
  podLabels: {}
  # A field that you give replaces the chart's field of that name.
  podSecurityContext: {}
  securityContext: {}
  extraEnv: []
  extraVolumes: []
  extraVolumeMounts: []

# A ResourceQuota that names the priority classes. GKE admits no critical pod without one.
priorityQuota: true

# Lets only the ports for metrics and health be reached.
networkPolicy:
  enabled: false
  # Who may reach them, as a NetworkPolicy's peers. Empty means anyone.
  from: []
  # Egress rules. Empty leaves egress open. They must allow the API server.
  egress: []

# Runs `bailiff cleanup` after `helm uninstall`.
cleanupOnUninstall: true

# The first two need the Prometheus Operator. `labels` are for whatever selects each object.
monitoring:
  podMonitor:
    enabled: false
    interval: 30s
    labels: {}
  prometheusRule:
    enabled: false
    labels: {}
    # Names of alerts to leave out.
    disabled: []
    # Where people can read docs/runbooks.md. With it, each alert has a runbook_url.
    runbookUrl: ""
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard:
    enabled: false
    labels:
      grafana_dashboard: "1"

# docs/concepts/plugins.md has the details. A plugin stays in DryRun until an EvictionPolicy names it.
plugins:
  # The folder on each node in which plugins put their sockets. Empty leaves only sidecars.
  directory: /var/lib/bailiff/plugins
  # How often they are called, from 1s to 1m.
  interval: 5s
  # none, service-account or basic
  auth: none
  # For basic: the Secret, in the release's namespace, with each user's password under their name.
  usersSecret: bailiff-plugin-users
  # For each plugin that has none of its own.
  resources:
    requests:
      cpu: 10m
      memory: 32Mi
    limits:
      memory: 256Mi
  # For every plugin's container.
  securityContext: {}
  # The plugins that the chart runs, by name. Add your own. Each takes enabled, runAs (DaemonSet or
  # sidecar), image, command, args, resources and, for basic, tokenSecret.
  run:
    rss-overuse:
      enabled: false
      command: [/bailiff-plugins, rss-overuse]
    cpu-pressure:
      enabled: false
      command: [/bailiff-plugins, cpu-pressure]
    numa-memory:
      enabled: false
      command: [/bailiff-plugins, numa-memory]
    pid-overuse:
      enabled: false
    # These three get privileges on the node, which files/plugins.yaml lists.
    io-pressure:
      enabled: false
    kernel-tables:
      enabled: false
    network:
      enabled: false
    disk-overuse:
      enabled: false
      # Build it with plugins/disk-overuse/Dockerfile.
      image: ""
      command: [python3, /plugin/disk_overuse.py]
