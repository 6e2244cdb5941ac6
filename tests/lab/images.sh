# shellcheck shell=bash
# Makes images from folders. Nodes load them from $state/images.

# pack NAME DIR [CMD_JSON]: writes a one-layer archive, as `docker save` would, to $archive.
pack() {
  local work architecture
  archive=$state/images/${1//[\/:]/_}.tar
  mkdir -p "$state/images"
  work=$(mktemp -d -p "$state")
  architecture=$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')
  tar -C "$2" --owner=0 --group=0 -cf "$work/layer.tar" .
  cat >"$work/config.json" <<JSON
{"architecture": "$architecture", "os": "linux",
 "config": {"Env": ["PATH=/usr/local/bin:/usr/bin:/bin"], "Cmd": ${3:-null}},
 "rootfs": {"type": "layers", "diff_ids": ["sha256:$(sha256sum <"$work/layer.tar" | cut -c-64)"]}}
JSON
  cat >"$work/manifest.json" <<JSON
[{"Config": "config.json", "RepoTags": ["$1"], "Layers": ["layer.tar"]}]
JSON
  tar -C "$work" -cf "$archive" config.json manifest.json layer.tar
  rm -r "$work"
}

# The sandbox image and the workloads' image. Building hog takes less than a second, so it is
# built every time and is never out of date.
pack_base_images() {
  local root=$state/rootfs applet
  mkdir -p "$root/bin"
  gcc -O2 -Wall -Wextra -static -o "$root/bin/hog" "$here/hog.c" ||
    die "cannot build hog.c; gcc needs the static C library (libc6-dev)"
  pack lab.local/pause:1 "$root" '["hog", "idle"]'
  find "$debs" -type f -path '*/bin/busybox' -exec cp {} "$root/bin/" \;
  for applet in $("$root/bin/busybox" --list); do
    [[ -e $root/bin/$applet ]] || ln -s busybox "$root/bin/$applet"
  done
  gcc -O2 -Wall -Wextra -static -pthread -o "$root/bin/server" "$here/server.c" || die "cannot build server.c"
  mkdir -m 1777 "$root/tmp"
  pack lab.local/tools:1 "$root" '["hog", "idle"]'
}

load_image() {
  local dir
  [[ $1 =~ ^[a-z0-9][a-zA-Z0-9._/:-]*$ ]] || die "'$1' is not an image name"
  if [[ -d $2 ]]; then
    pack "$1" "$2"
  else
    archive=$state/images/${1//[\/:]/_}.tar
    cp "$2" "$archive" || die "'$2' is neither a folder nor an archive"
  fi
  if alive vm; then
    in_vm sh -ec "wget -qO /image.tar http://$api:9781/${archive##*/}
      ctr --namespace k8s.io images import /image.tar >/dev/null; rm /image.tar"
    return
  fi
  for dir in "$state"/node[1-9]; do
    in_node "${dir##*node}" ctr --namespace k8s.io images import "$archive" >/dev/null
  done
}
