#!/bin/bash
# Builds a Dockerfile with buildah, in a VM of its own. src/templates/dockerfile/builder.cpp calls
# one function at a time, and has put the Dockerfile and the images' configurations beside this file.
set -euo pipefail

readonly given=/run/builder
# The VM's writable disk itself, as no overlay can lie on the root's. It is the next build's cache.
readonly disk=/build
readonly store=$disk/store

export TMPDIR=$disk/tmp CONTAINERS_CONF=$given/containers.conf CONTAINERS_STORAGE_CONF=$given/storage.conf

write_settings() {
  cat >"$CONTAINERS_STORAGE_CONF" <<END
[storage]
driver = "overlay"
graphroot = "$store"
runroot = "/run/containers"
[storage.options.overlay]
skip_mount_home = "true" # That mount would hide those of the images.
END
  # Docker's capabilities. The VM is what confines a step.
  cat >"$CONTAINERS_CONF" <<END
[containers]
default_capabilities = ["AUDIT_WRITE", "CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "MKNOD",
  "NET_BIND_SERVICE", "NET_RAW", "SETFCAP", "SETGID", "SETPCAP", "SETUID", "SYS_CHROOT"]
default_sysctls = []
apparmor_profile = ""
[engine]
cgroup_manager = "cgroupfs"
helper_binaries_dir = ["$given"]
END
  printf '#!/bin/sh\nexec bash %s run_step "$@"\n' "$0" >$given/runtime
  chmod +x $given/runtime
  ln -s /bin/false $given/netavark # It must exist, though steps use the network of the VM as it is.
  mkdir -p /etc/containers
  echo '{"default": [{"type": "insecureAcceptAnything"}]}' >/etc/containers/policy.json
}

# The host has flattened the image, and attached it as a disk. The store gets an image with the same
# configuration and a layer of one empty file, and the disk is mounted over that. So nothing is copied.
add_image() {
  local name=$1 device=$2 layer
  mkdir "$given/$name"
  cd "$given/$name"
  : >"$name"
  tar --create --file layer.tar --mtime @0 "$name"
  read -r layer _ < <(sha256sum layer.tar)
  if [[ ! -d $store/overlay/$layer ]]; then
    printf '{"architecture": "amd64", "os": "linux", "created": "%s", "history": [{"created": "%s"}],
             "rootfs": {"type": "layers", "diff_ids": ["sha256:%s"]}, "config": %s}' \
      2000-01-01T00:00:00Z{,} "$layer" "$(<"../$name.json")" >config.json
    printf '[{"Config": "config.json", "RepoTags": ["localhost/image:%s"], "Layers": ["layer.tar"]}]' \
      "$name" >manifest.json
    tar --create --file image.tar config.json manifest.json layer.tar
    buildah pull --quiet docker-archive:image.tar >/dev/null
  fi
  mkdir disk
  mount -t ext4 -o ro "$device" disk
  mount --bind disk/upper "$store/overlay/$layer/diff"
}

# prepare IMAGE... <CONTEXT.tar. The images are the disks from the third on, in this order.
prepare() {
  local disks=(/dev/vd[c-z]) name
  rm -f /etc/ld.so.preload # Nothing here is ever cloned.
  mkdir -p $disk
  mount -t ext4 /dev/vda $disk
  mkdir -p $store/overlay-containers $disk/tmp $given/nothing
  # buildah copies a step's secrets there.
  mount -t tmpfs tmpfs $store/overlay-containers
  tar --extract --touch --directory $disk
  write_settings
  for name; do
    add_image "$name" "${disks[0]}"
    disks=("${disks[@]:1}")
  done
}

build() {
  exec 2>&1
  exec buildah build --layers --force-rm --pull=never --format docker --identity-label=false \
    --network host --cgroupns host --runtime $given/runtime --ignorefile /dev/null \
    --security-opt seccomp=unconfined --build-context unclone-nothing=$given/nothing \
    --file $given/Dockerfile --tag localhost/result "$@" $disk/context
}

# buildah's runtime. It has no secrets in variables, so the host has asked for those as files in
# /dev/.variables. The step's configuration with their values must stay off the disk.
run_step() {
  if [[ $1 == create ]] && grep -qF /dev/.variables/ "$3/config.json"; then
    local name source
    cp "$3/config.json" $given/step.json
    while read -r name source; do
      jq --arg name "$name" --rawfile value "$source" \
        '.process.env |= map(select(startswith($name + "=") | not)) + [$name + "=" + $value]' \
        $given/step.json >$given/step.new
      mv $given/step.new $given/step.json
    done < <(jq -r '.mounts[] | select(.destination | startswith("/dev/.variables/"))
                    | (.destination | split("/")[-1]) + " " + .source' "$3/config.json")
    set -- create --config $given/step.json "${@:2}"
  fi
  exec crun --cgroup-manager=disabled "$@"
}

# Prints the result's files as a tar, and leaves its configuration in result.json.
export_result() {
  buildah inspect --type image localhost/result | jq .Docker.config >$given/result.json
  buildah from --quiet --pull=never --name result localhost/result >/dev/null
  tar --create --numeric-owner --xattrs --xattrs-include='*' --warning=no-file-ignored \
    --blocking-factor 128 --directory "$(buildah mount result)" .
  buildah rm result >/dev/null
}

# tidy USED... -- LAST...: removes the context, and the images and steps that are not named.
# The last step of each stage gets a name, or it would go with a child that is removed.
tidy() {
  local used=() unused=() id
  find $disk/context $disk/tmp -mindepth 1 -maxdepth 1 ! -path "$disk/tmp/buildah-cache-*" -exec rm -rf {} +
  while [[ $1 != -- ]]; do
    used+=("$1")
    shift
  done
  shift
  if [[ -f $store/overlay-images/images.json ]]; then
    mapfile -t unused < <(jq -r 'sort_by(.created) | reverse | .[]
      | select([.id[:12], (.names[]? | ltrimstr("localhost/image:"))] | any(IN($ARGS.positional[])) | not)
      | .id' $store/overlay-images/images.json --args "${used[@]}")
  fi
  if ((${#unused[@]} > 0)); then
    for id; do buildah tag "$id" "localhost/step:$id"; done
    # One may have gone with its child by the time that its turn comes.
    buildah rmi --force "${unused[@]}" >/dev/null 2>&1 || true
  fi
}

"$@"
