# The plugins in bailiff's image, and what each needs from its node. docs/concepts/security.md says why.
#   mounts: folders of the node, each mounted read-only at /host/NAME and passed as --NAME-root
#   hostPID, hostNetwork, capabilities, appArmor: only a DaemonSet can have these
rss-overuse: {}
cpu-pressure: {}
numa-memory: {}
pid-overuse: {}
io-pressure:
  mounts: {cgroup: /sys/fs/cgroup}
kernel-tables:
  hostPID: true
  capabilities: [DAC_READ_SEARCH, SYS_PTRACE]
  # The runtime's profile may read the descriptors only of processes that have the same profile.
  appArmor: Unconfined
network:
  hostNetwork: true
  mounts: {proc: /proc}
