# shellcheck shell=bash
# A node: containerd and a kubelet in namespaces of their own. start_node prepares it, enter_node
# and join_node create the namespaces, and init_node is its PID 1.

node_address() { echo "10.96.0.$((100 + $1))"; }

in_node() {
  if [[ $1 == vm ]]; then
    in_vm "${@:2}"
    return
  fi
  alive "node$1" || die "there is no node$1"
  nsenter --all --target "$(pgrep --parent "$(pid_of "node$1")")" "${@:2}"
}

start_node() {
  local dir=$state/node$1 address
  address=$(node_address "$1")
  mkdir -p "$dir"/{cni,disk,manifests}
  truncate --size "${disk_mib}M" "$dir/disk.img"
  mkfs.ext4 -q -m 0 -N "$disk_inodes" "$dir/disk.img"
  ip netns add "$name-node$1"
  ip -netns "$name" -batch - <<IP
link add node$1 master br0 up type veth peer eth0 netns $name-node$1
route add 10.244.$1.0/24 via $address
IP
  ip -netns "$name-node$1" -batch - <<IP
link set lo up
link set eth0 up
address add $address/24 dev eth0
route add default via $api
IP
  node_cgroups "$1" >"$dir/cgroups"
  daemon "node$1" "$self" _enter "$1"
}

await_node() {
  await "node$1" "$state/node$1/kubelet.log" node_takes_pods "node$1"
}

node_takes_pods() {
  local format='{.status.conditions[?(@.type=="Ready")].status}{.spec.taints}'
  [[ $(in_lab kubectl get node "$1" --output "jsonpath=$format") == True ]]
}

# The cgroup namespace is made by a second `unshare`, in the child. The first one stays behind as
# the parent, and on v2 no process may stay in the node's top cgroup.
enter_node() {
  exec nsenter --net="/run/netns/$name-node$1" \
    unshare --mount --pid --uts --ipc --kill-child "$self" _join "$1"
}

join_node() {
  join_cgroups "$state/node$1/cgroups"
  exec unshare --cgroup "$self" _init "$1"
}

init_node() {
  local dir=$state/node$1 image
  mount -t proc proc /proc
  echo "node$1" >/proc/sys/kernel/hostname
  mount_sys
  mount_disk "$dir"
  shadow_sysctls
  mount --make-rshared /
  cni_config "$1" >"$dir/cni/lab.conflist"
  runtime_config "$conda/lib/cni" "$dir/cni" >"$dir/containerd.toml"
  { kubelet_config cgroupfs && reservation && echo "staticPodPath: $dir/manifests"; } >"$dir/kubelet.yaml"

  containerd --config "$dir/containerd.toml" >"$dir/containerd.log" 2>&1 &
  until ctr version &>/dev/null; do
    kill -0 $! 2>/dev/null || give_up "containerd has ended" "$dir/containerd.log"
    sleep 0.2
  done
  for image in "$state"/images/*.tar; do ctr --namespace k8s.io images import "$image"; done
  # Without --node-ip the kubelet waits for DNS, which the lab lacks, at every status update.
  kubelet --config "$dir/kubelet.yaml" --kubeconfig "$state/node$1.conf" \
    --node-ip "$(node_address "$1")" >"$dir/kubelet.log" 2>&1 &
  # Waiting also reaps orphans. A node outlives a kubelet that a test ends with a signal.
  wait $! || (($? > 128)) || give_up "the kubelet has ended" "$dir/kubelet.log"
  while :; do sleep 3600; done
}

# Everything that the kubelet and containerd write goes to the node's own disk.
mount_disk() {
  local path
  mount -t tmpfs tmpfs /run
  mount -o loop "$1/disk.img" "$1/disk"
  for path in /var/lib /var/log /usr/libexec /opt; do
    mkdir -p "$1/disk$path"
    [[ ! -d $path ]] || mount --bind "$1/disk$path" "$path"
  done
}

# The kubelet sets these machine-wide values unless it finds them set. It gets private copies.
shadow_sysctls() {
  local pair copy
  for pair in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
    copy=/run/sysctl.${pair//[\/=]/.}
    echo "${pair#*=}" >"$copy"
    mount --bind "$copy" "/proc/sys/${pair%=*}"
  done
}

# cni_config SUBNET_NUMBER
cni_config() {
  cat <<JSON
{"cniVersion": "1.0.0", "name": "lab",
 "plugins": [{"type": "bridge", "bridge": "cni0", "isDefaultGateway": true,
              "ipam": {"type": "host-local", "ranges": [[{"subnet": "10.244.$1.0/24"}]]}}]}
JSON
}

# runtime_config CNI_PROGRAMS CNI_CONFIGS
runtime_config() {
  cat <<TOML
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "lab.local/pause:1"
disable_apparmor = true # loading a profile would change the host
restrict_oom_score_adj = true # works without CAP_SYS_RESOURCE
cni = { bin_dir = "$1", conf_dir = "$2" }
TOML
}

# kubelet_config CGROUP_DRIVER
kubelet_config() {
  cat <<YAML
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
cgroupDriver: $1
failCgroupV1: false
failSwapOn: false
resolvConf: ""
makeIPTablesUtilChains: false
imageGCHighThresholdPercent: 100 # a collected image could not be pulled again
imageMinimumGCAge: 1000h # nor one that disk pressure has removed
volumeStatsAggPeriod: 5s
evictionPressureTransitionPeriod: 5s # or one test's pressure keeps the next one's pods away
${LAB_KUBELET_YAML:-}
YAML
}

# A node sees all of the host's memory and PIDs. Reserving nearly all of them leaves the kubepods
# cgroup with limits that pods can reach without harm to the host.
reservation() {
  local host_mib host_pids
  host_mib=$(awk '/^MemTotal:/ {print int($2 / 1024)}' /proc/meminfo)
  host_pids=$(cat /proc/sys/kernel/{pid_max,threads-max} | sort -n | head -n 1)
  ((pod_mib < host_mib)) || die "LAB_POD_MIB is $pod_mib, but this machine has $host_mib MiB"
  ((pod_pids < host_pids)) || die "LAB_POD_PIDS is $pod_pids, but this machine has $host_pids"
  echo "systemReserved: {memory: $((host_mib - pod_mib))Mi, pid: \"$((host_pids - pod_pids))\"}"
}
