# shellcheck shell=bash
# Installing what is missing, and building. Sourced by the scripts in the folder above.
# All that is said here goes to standard error.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)

say() {
  printf '%s: %s\n' "${0##*/}" "$*" >&2
}

# Installs the packages that a list in scripts/packages names. "a|b" is the first that apt has.
install_packages() {
  local wanted missing=() entry name
  mapfile -t wanted < <(grep -v -E '^(#|$)' "$root/scripts/packages/$1")
  if ! command -v apt-get >/dev/null; then
    [[ -n ${UNCLONE_PACKAGES_INSTALLED:-} ]] && return
    say "this system has no apt. Install its equivalents of these Debian packages:"
    printf '  %s\n' "${wanted[@]}" >&2
    say "then run this again with UNCLONE_PACKAGES_INSTALLED=1"
    exit 125
  fi

  local present
  present=$(dpkg-query --show --showformat='${db:Status-Status} ${Package}\n' | sed -n 's/^installed //p')
  for entry in "${wanted[@]}"; do
    grep -q -x -F "${entry//|/$'\n'}" <<<"$present" || missing+=("$entry")
  done
  ((${#missing[@]})) || return 0

  local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -q -o DPkg::Lock::Timeout=600)
  if ((EUID != 0)); then
    if ! command -v sudo >/dev/null; then
      say "there is no sudo here. As root, install: ${missing[*]}"
      exit 125
    fi
    apt=(sudo "${apt[@]}")
  fi
  say "installing with ${apt[0]/env/apt-get}: ${missing[*]}"
  # One unreachable source among several need not stop us: the install says if it matters.
  "${apt[@]}" update >&2 </dev/null || say "apt-get update failed; trying the lists that there are"
  local names=()
  for entry in "${missing[@]}"; do
    for name in ${entry//|/ }; do
      [[ $(LC_ALL=C apt-cache policy "$name") == *'Candidate: '[0-9]* ]] && break
    done
    names+=("$name")
  done
  "${apt[@]}" install --yes --no-install-recommends "${names[@]}" >&2 </dev/null || exit 125
}

# Any Node from 18 on will do, so one that is not Debian's is left in its place.
install_npm() {
  command -v npm >/dev/null || install_packages npm
}

# build PRESET FOLDER TARGET...: builds what is stale, and is silent if nothing is.
build() {
  local preset=$1 folder=$root/$2
  shift 2
  mkdir -p "$folder"
  install_npm
  (
    flock 9
    cd "$root" || exit
    if [[ ! -f $folder/build.ninja ]]; then
      say "configuring the $preset build"
      cmake --preset "$preset" --log-level=WARNING >&2 || exit
    fi
    ninja -C "$folder" -j "$(nproc)" "$@" | awk '
      /^ninja: (Entering|no work)|Re-checking globbed/ { next }
      { print; fflush() }' >&2
  ) 9>"$folder/.lock" </dev/null || exit 125
}
