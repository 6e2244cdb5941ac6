# shellcheck shell=bash
# Installs the cluster's programs into a cache. A folder there is named after its list of
# packages, so a changed list gets a new folder.

conda_packages=(kubernetes-{server,node,client}"=1.34.3" etcd cni-plugins runc kubernetes-helm
  actionlint=1.7.12 cargo-deny=0.19.0)
debian_packages=(containerd busybox-static earlyoom prometheus prometheus-alertmanager)
conda=$cache/conda-$(cksum <<<"${conda_packages[*]}" | cut -d' ' -f1)
debs=$cache/debs-$(cksum <<<"${debian_packages[*]}" | cut -d' ' -f1)

require_apt() {
  command -v apt-get >/dev/null || die "needs apt-get (Debian or Ubuntu) to fetch: $*"
  apt-get update -qq >&2 || die "'apt-get update' failed, so these cannot be fetched: $*"
}

install_host_programs() {
  local pair missing=()
  for pair in curl:curl ip:iproute2 openssl:openssl gcc:gcc mkfs.ext4:e2fsprogs pgrep:procps; do
    command -v "${pair%:*}" >/dev/null || missing+=("${pair#*:}")
  done
  ((${#missing[@]})) || return 0
  say "installing ${missing[*]}"
  require_apt "${missing[@]}"
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-remove "${missing[@]}" >&2
}

install_conda_packages() {
  [[ ! -e $conda/complete ]] || return 0
  say "installing ${conda_packages[*]} into $conda"
  rm -rf "$conda"
  if command -v micromamba >/dev/null; then
    micromamba create --yes --quiet --prefix "$conda" --channel conda-forge "${conda_packages[@]}"
  else
    python3 -m venv --clear "$cache/rattler" &&
      "$cache/rattler/bin/pip" install --quiet --disable-pip-version-check 'py-rattler>=0.15,<1' &&
      "$cache/rattler/bin/python" "$here/conda_install.py" "$conda" "${conda_packages[@]}"
  fi >&2 || die "could not install these packages from conda-forge"
  touch "$conda/complete"
}

# unpack_debs DIR PACKAGE...: not installed, since that would start daemons on the host.
unpack_debs() {
  local deb
  [[ ! -e $1/complete ]] || return 0
  say "unpacking ${*:2} into $1"
  require_apt "${@:2}"
  rm -rf "$1"
  mkdir -p "$1"
  (cd "$1" && apt-get download -qq -o APT::Sandbox::User=root "${@:2}" >&2) ||
    die "apt-get could not download ${*:2}"
  for deb in "$1"/*.deb; do
    dpkg --extract "$deb" "$1"
    rm "$deb"
  done
  touch "$1/complete"
}
