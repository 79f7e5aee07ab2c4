// The shell scripts behind E2B's steps. They need only a POSIX shell and what BusyBox has.
// A user's text reaches them as arguments, and is never a part of them.
#pragma once

#include <string_view>

namespace unclone::api::builder {

/// Runs $1 in a login shell, as E2B does.
inline constexpr std::string_view kLoginScript =
    R"sh([ ! -x /bin/bash ] || exec /bin/bash -l -c "$1"; exec /bin/sh -l -c "$1")sh";

/// Goes before each of the scripts below, which run as root.
inline constexpr std::string_view kSharedScript = R"sh(set -eu
PATH=/usr/sbin:/usr/bin:/sbin:/bin:$PATH
# Sets uid, gid and home for a name or a number.
find_user() {
  while IFS=: read -r name _ uid gid _ home _ || [ -n "$name" ]; do
    if [ "$name" = "$1" ] || [ "$uid" = "$1" ]; then return 0; fi
  done < /etc/passwd
  uid=$1 gid=$1 home=/
  return 1
}
find_owner() {
  owner=$1
  case $1 in *:*) ;; *) find_user "$1" || :; owner=$uid:$gid ;; esac
}
# Only the folders that are new go to the owner.
make_folder() {
  [ -d "$1" ] || make_folder "$(dirname "$1")"
  [ -d "$1" ] || { mkdir "$1"; chown -- "$owner" "$1"; }
}
add_line() {
  [ ! -s "$1" ] || [ -z "$(tail -c 1 "$1")" ] || echo >> "$1"
  printf '%s\n' "$2" >> "$1"
}
# Images differ in the tools that they have for this, and not in these files.
add_user() {
  if find_user "$1"; then return; fi
  uid=1000 shell=/bin/bash
  while grep -qs "^[^:]*:[^:]*:$uid:" /etc/passwd /etc/group; do uid=$((uid + 1)); done
  gid=$(grep -s "^$1:" /etc/group | cut -d : -f 3)
  if [ -z "$gid" ]; then
    gid=$uid
    add_line /etc/group "$1:x:$gid:"
    [ ! -f /etc/gshadow ] || add_line /etc/gshadow "$1:!::"
  fi
  [ -x $shell ] || shell=/bin/sh
  add_line /etc/passwd "$1:x:$uid:$gid::/home/$1:$shell"
  [ ! -f /etc/shadow ] || add_line /etc/shadow "$1:*::0:99999:7:::"
  if [ ! -d "/home/$1" ]; then
    mkdir -p "/home/$1"
    [ ! -d /etc/skel ] || cp -a /etc/skel/. "/home/$1"
  fi
  chown -hR "$uid:$gid" "/home/$1"
}
)sh";

/// Programs written for E2B count on these tools, and so do the SDKs' ready commands. A build with
/// no way to a mirror may well do without them.
inline constexpr std::string_view kPrepareScript = R"sh(
missing=
for tool in bash sudo curl git tar gzip find:findutils ss:iproute2 pgrep:procps; do
  command -v "${tool%:*}" > /dev/null || missing="$missing ${tool#*:}"
done
install_missing() {
  if command -v apt-get > /dev/null; then
    apt-get -q -o Acquire::Retries=0 -o Acquire::http::Timeout=20 update &&
      DEBIAN_FRONTEND=noninteractive apt-get -q -y -o Dpkg::Use-Pty=0 --no-install-recommends \
        install ca-certificates $missing
  elif command -v apk > /dev/null; then
    apk add --no-cache ca-certificates $missing
  else
    command -v dnf > /dev/null && dnf -y install $(echo $missing | sed s/iproute2/iproute/)
  fi
}
[ -z "$missing" ] || install_missing ||
  echo "warning: could not install$missing; a build with skip_cache tries again"
mkdir -p /etc/sudoers.d
[ -s /etc/passwd ] || echo root:x:0:0::/root:/bin/sh > /etc/passwd
[ -s /etc/group ] || echo root:x:0: > /etc/group
add_user user
echo 'user ALL=(ALL:ALL) NOPASSWD: ALL' > /etc/sudoers.d/user
chmod 440 /etc/sudoers.d/user)sh";

/// `user` may then install with pip and npm. A change of a file's mode would copy it into the new
/// layer, so only folders are opened.
inline constexpr std::string_view kFinishScript = R"sh(
mkdir -p /code /usr/local
find /code /usr/local -type d ! -perm -777 -exec chmod 777 {} +
if find_user user && [ -d /home/user ]; then
  find /home/user ! -user user -exec chown -h "$uid:$gid" {} +
fi)sh";

/// Takes the name.
inline constexpr std::string_view kUserScript = R"sh(add_user "$1")sh";

/// Takes the folder and its owner.
inline constexpr std::string_view kWorkdirScript = R"sh(find_owner "$2"; make_folder "$1")sh";

/// Takes a tar on its input. The arguments are named in its first line.
inline constexpr std::string_view kCopyScript = R"sh(
source=$1 target=$2 wanted_owner=$3 mode=$4 directory=$5 user=$6
# Folders are merged, also through a link to one, and keep their owners. The rest is replaced.
merge() {
  for inner in "$1"/*/ "$1"/.[!.]*/ "$1"/..?*/; do
    inner=${inner%/}
    if [ ! -d "$inner" ] || [ -L "$inner" ]; then continue; fi
    there=$2/${inner##*/}
    if [ -d "$there" ]; then
      (merge "$inner" "$there")
      rmdir "$inner"
    elif [ -e "$there" ] || [ -L "$there" ]; then
      rm "$there"
    fi
  done
  find "$1" -mindepth 1 -maxdepth 1 -exec sh -c 'mv -f "$@" "$0"' "$2/" {} +
}
find_user "${user%%:*}" || :
case $target in /*) ;; *) target=${directory:-$home}/$target ;; esac
find_owner "$wanted_owner"
stage=/.unclone-copy
mkdir -p $stage/files
cat > $stage/tar
case $(od -An -N2 -tx1 $stage/tar) in *1f\ 8b*) packed=z ;; *) packed= ;; esac
tar -xp${packed}f $stage/tar -C $stage/files
rm $stage/tar
entry=$stage/files${source:+/$source}
if [ ! -e "$entry" ] && [ ! -L "$entry" ]; then
  printf 'the uploaded files have no %s\n' "$source"
  exit 1
fi
chown -hR -- "$owner" "$entry"
[ -z "$mode" ] || [ -L "$entry" ] || chmod -R "$mode" "$entry"
if [ -d "$entry" ] && [ ! -L "$entry" ]; then
  make_folder "$target"
  merge "$entry" "$target"
else
  case $target in */) make_folder "$target" ;; *) make_folder "$(dirname "$target")" ;; esac
  mv -f "$entry" "$target"
fi
rm -r $stage)sh";

}  // namespace unclone::api::builder
