# shellcheck shell=bash
# The node "vm": a whole machine under QEMU, with its own kernel, clock, cgroup v2 and PSI. Tests
# that exhaust a machine run there. It is set up as users' nodes are: Debian with systemd, the
# systemd cgroup driver, containerd 2 and AppArmor.

vm_address=10.96.0.99
vm_mib=${LAB_VM_MIB:-2048}
vm_swap_mib=${LAB_VM_SWAP_MIB:-0}
vm_runtime=${LAB_VM_RUNTIME:-runc}
vm_system=$cache/vm-system-$(cksum <"$here/vm-system" | cut -d' ' -f1)

install_vm_packages() {
  [[ $(uname -m) == x86_64 ]] || die "the vm node needs an x86-64 host"
  [[ $vm_runtime =~ ^(runc|crun)$ && $vm_swap_mib =~ ^[0-9]+$ ]] ||
    die "LAB_VM_RUNTIME must be runc or crun, and LAB_VM_SWAP_MIB a whole number"
  if [[ ! -e $vm_system/complete ]]; then
    say "building a Debian system in $vm_system"
    "$here/vm-system" "$vm_system" >&2 || die "cannot build the vm node's system"
  fi
}

build_initrd() {
  local root=$state/vm/initrd
  cp -a "$state/rootfs" "$root"
  cp -r "$vm_system/boot-modules" "$root/modules"
  install /dev/stdin "$root/init" <<'SH'
#!/bin/sh
mkdir -p /dev /disk
mount -t devtmpfs dev /dev
for module in /modules/*; do insmod "$module"; done
until [ -e /dev/vda ]; do sleep 0.1; done
mount -t ext4 /dev/vda /disk && exec switch_root /disk /usr/lib/systemd/systemd
SH
  (cd "$root" && find . | bin/cpio -o -H newc 2>/dev/null) >"$state/vm/initrd.cpio"
}

# vm_service NAME: writes a unit from standard input, and enables it.
vm_service() {
  local units=$state/vm/root/etc/systemd/system
  cat >"$units/$1.service"
  ln -s "../$1.service" "$units/multi-user.target.wants/"
}

write_vm_services() {
  # The shell is for `lab node vm`. Only the lab's own network reaches it.
  vm_service lab <<UNIT
[Service]
ExecStartPre=sh -ec 'ip address replace $vm_address/24 dev eth0; ip link set eth0 up; ip route replace default via $api'
ExecStartPre=-mount /dev/vdb /spare
ExecStartPre=-swapon /dev/vdd
ExecStart=busybox nc -l -l -p 23 -e /bin/sh
Restart=always
UNIT
  vm_service kubelet <<UNIT
[Unit]
Wants=containerd.service
After=lab.service containerd.service
[Service]
ExecStartPre=sh -ec 'for image in /images/*.tar; do ctr --namespace k8s.io images import \$\$image; done'
ExecStart=kubelet --config /etc/kubelet.yaml --kubeconfig /etc/kubeconfig --node-ip $vm_address
StandardOutput=append:/var/log/kubelet.log
Restart=always
UNIT
}

build_root_disk() {
  local dir=$state/vm root=$state/vm/root
  cp -a "$vm_system/root" "$root"
  mkdir -p "$root"/{etc/{cni/net.d,containerd},opt/cni/bin,spare,"$state"}
  cp "$conda"/bin/{kubelet,runc} "$state"/rootfs/bin/{busybox,hog} "$root/usr/bin/"
  ln -s busybox "$root/usr/bin/wget"
  cp "$conda"/lib/cni/{bridge,host-local,loopback} "$root/opt/cni/bin/"
  cp -r "$state/images" "$root/"
  cp "$state/ca.crt" "$root$state/"
  cp "$state/vm.conf" "$root/etc/kubeconfig"
  openssl rand -hex 16 >"$root/etc/machine-id"
  # Few enough for an emulated fork bomb to reach.
  echo 'kernel.pid_max = 2000' >"$root/etc/sysctl.d/99-lab.conf"
  cni_config 99 >"$root/etc/cni/net.d/lab.conflist"
  cat >"$root/etc/containerd/config.toml" <<TOML
version = 3
[plugins."io.containerd.cri.v1.images"]
pinned_images = { sandbox = "lab.local/pause:1" }
[plugins."io.containerd.cri.v1.runtime"]
cni = { bin_dirs = ["/opt/cni/bin"] }
[plugins."io.containerd.cri.v1.runtime".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
options = { SystemdCgroup = true, BinaryName = "$vm_runtime" }
TOML
  kubelet_config systemd >"$root/etc/kubelet.yaml"
  ((vm_swap_mib == 0)) || echo 'memorySwap: {swapBehavior: LimitedSwap}' >>"$root/etc/kubelet.yaml"
  write_vm_services
  mkfs.ext4 -q -d "$root" "$dir/root.img" 6G >/dev/null
  rm -r "$root"
}

# Beside the root it gets /spare, a filesystem that a test may freeze, and /dev/vdc, a slow disk with an empty filesystem.
start_vm() {
  local dir=$state/vm qemu=$vm_system/qemu/usr swap=() clock
  local libraries=$qemu/lib/x86_64-linux-gnu
  local slow=cache=unsafe,throttling.bps-total=$((20 << 20))
  mkdir "$dir"
  build_initrd
  build_root_disk
  mkfs.ext4 -q "$dir/spare.img" 32M >/dev/null
  mkfs.ext4 -q -N 1024 -E lazy_itable_init=0 "$dir/slow.img" 4G >/dev/null
  if ((vm_swap_mib > 0)); then
    truncate --size "${vm_swap_mib}M" "$dir/swap.img"
    mkswap "$dir/swap.img" &>/dev/null
    swap=(-drive "file=$dir/swap.img,format=raw,if=virtio,cache=unsafe")
  fi
  # On a busy machine the guest cannot calibrate its TSC, and falls back on a slow emulated clock.
  clock="tsc=reliable no_timer_check tsc_early_khz=$(awk '/MHz/ {printf "%d", $4 * 1000; exit}' /proc/cpuinfo)"
  ip -netns "$name" -batch - <<IP
tuntap add vm mode tap
link set vm master br0 up
route add 10.244.99.0/24 via $vm_address
IP
  daemon images nsenter --net="/run/netns/$name" \
    "$state/rootfs/bin/httpd" -f -p "$api:9781" -h "$state/images"
  daemon vm nsenter --net="/run/netns/$name" \
    env QEMU_MODULE_DIR="$libraries/qemu" "$libraries/ld-linux-x86-64.so.2" --library-path "$libraries" \
    "$qemu/bin/qemu-system-x86_64" -L "$qemu/share/qemu" -L "$qemu/share/seabios" \
    -accel "${LAB_VM_ACCEL:-tcg}" -smp 2 -m "$vm_mib" -nographic -vga none -no-reboot \
    -kernel "$vm_system/vmlinuz" -initrd "$dir/initrd.cpio" \
    -append "console=ttyS0 loglevel=5 panic=-1 mitigations=off net.ifnames=0 nowatchdog $clock" \
    -drive "file=$dir/root.img,format=raw,if=virtio,cache=unsafe" \
    -drive "file=$dir/spare.img,format=raw,if=virtio,cache=unsafe" \
    -drive "file=$dir/slow.img,format=raw,if=virtio,$slow" "${swap[@]}" \
    -netdev tap,id=lab,ifname=vm,script=no,downscript=no -device virtio-net-pci,netdev=lab,romfile=
}

# Runs a command through the shell that lab.service offers, with no input. Its errors come as output.
in_vm() {
  local word line status=255 command=
  alive vm || die "there is no vm node"
  for word in "$@"; do command+="'${word//\'/\'\\\'\'}' "; done
  while IFS= read -r line; do
    if [[ $line == *'lab-exit '* ]]; then
      printf %s "${line%lab-exit *}"
      status=${line##* }
    else
      echo "$line"
    fi
  done < <(echo "$command </dev/null 2>&1; echo lab-exit \$?; exit" |
    in_lab "$state/rootfs/bin/nc" "$vm_address" 23)
  return "$status"
}
