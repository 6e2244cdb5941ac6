# What each `platform` changes from the defaults in _platform.tpl. docs/reference/platforms.md says which were run.
kubeadm: {}
kind: {}
eks: {autoscalerTaints: true}
gke: {autoscalerTaints: true}
aks: {autoscalerTaints: true}
cri-o:
  paths: {imagefs: /var/lib/containers/storage}
openshift:
  paths: {imagefs: /var/lib/containers/storage}
  autoscalerTaints: true
  securityContextConstraints: true
k3s:
  paths: {imagefs: /var/lib/rancher/k3s/agent/containerd}
rke2:
  paths: {imagefs: /var/lib/rancher/rke2/agent/containerd}
k0s:
  paths: {nodefs: /var/lib/k0s/kubelet, imagefs: /var/lib/k0s/containerd}
microk8s:
  paths:
    nodefs: /var/snap/microk8s/common/var/lib/kubelet
    imagefs: /var/snap/microk8s/common/var/lib/containerd
