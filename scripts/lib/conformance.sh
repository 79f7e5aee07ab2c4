# shellcheck shell=bash
# Running tests/conformance on KVM: this host's, or else an emulated host's.

# shellcheck source=scripts/lib/testing.sh
source "$(dirname "${BASH_SOURCE[0]}")/testing.sh"

# use_firecracker PROGRAM: names it to the tests, by a path that holds in any folder.
use_firecracker() {
  local program=$1 version
  [[ -e $program ]] || program=$(type -P -- "$program") || true
  if [[ ! -f $program || ! -x $program ]]; then
    say "there is no executable file '$1'; name a Firecracker binary"
    exit 2
  fi
  program=$(realpath -- "$program")
  version=$(timeout 10 "$program" --version 2>/dev/null </dev/null | head -n 1) || true
  if [[ $version != 'Firecracker v'[0-9]* ]]; then
    say "'$1' is not Firecracker: its --version prints '$version'"
    exit 2
  fi
  say "testing $version"
  export UNCLONE_TEST_FIRECRACKER=$program
}

# Prints why this host's KVM is of no use, or nothing if it works.
try_this_host() {
  # An emulated host cannot, as it has no network.
  fill_cache || return
  # The doctor's exit status is about other checks too.
  { in_scratch_home build/unclone doctor --json || true; } | "$tools/python/bin/python" -c '
import json, sys
kvm = next(check for check in json.load(sys.stdin) if check["id"] == "kvm")
print("" if kvm["status"] == "ok" else "KVM does not work here: " + kvm["detail"].split(";")[0])'
}

# conform VMM OBSTACLE [PYTEST'S ARGUMENTS...]: an obstacle sends the tests to an emulated host.
conform() {
  local vmm=$1 obstacle=$2 reports=build/conformance host=()
  shift 2
  mkdir -p "$reports"
  if [[ -z $obstacle ]]; then
    say "$vmm: on this host's KVM"
  else
    say "$vmm: on an emulated host, as $obstacle"
    install_packages emulated-host
    host=(setpriv --pdeathsig TERM env PYTHONPATH=scripts/lib UNCLONE_TEST_EMULATED_HOST=1
      "$tools/python/bin/python" -B -m emulated_host --seconds=14400 --writable="$reports" --)
  fi
  # As a default, unlike an argument, the folder gives way to a file that the caller names.
  counted "$reports/$vmm.xml" "${host[@]}" env UNCLONE_TEST_VMM="$vmm" PYTHONDONTWRITEBYTECODE=1 \
    "$tools/python/bin/pytest" --junitxml="$reports/$vmm.xml" -o testpaths=tests/conformance "$@"
}

# check_conformance "VMM..." [PYTEST'S ARGUMENTS...]
check_conformance() {
  local vmms=$1 vmm obstacle
  shift
  prepare_for_vm_tests
  obstacle=$(try_this_host) || exit 125
  for vmm in $vmms; do
    if [[ -z $obstacle && $vmm == firecracker ]] && ((EUID != 0)); then
      conform "$vmm" "only root can run it on this host's KVM" "$@"
    else
      conform "$vmm" "$obstacle" "$@"
    fi
  done
}
