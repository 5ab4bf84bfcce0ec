#!/usr/bin/env bash
# The test cluster, behind `./dev cluster` and `./dev exec`. docs/start/cluster.md describes it.
# host/ prepares and ends it from outside; inside/ runs in its namespaces.
set -euo pipefail

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd -P)
root=${here%/tests/cluster}
build=$(realpath --canonicalize-missing "${RANKRUN_BUILD:?run this through ./dev cluster}")
state=$build/cluster

# shellcheck source=.dev/deps.sh
source "$root/.dev/deps.sh"
# shellcheck source=tests/cluster/inside/common.sh
source "$here/inside/common.sh"
# shellcheck source=tests/cluster/host/cgroups.sh
source "$here/host/cgroups.sh"
# shellcheck source=tests/cluster/host/credentials.sh
source "$here/host/credentials.sh"
# shellcheck source=tests/cluster/host/debian.sh
source "$here/host/debian.sh"
# shellcheck source=tests/cluster/host/install.sh
source "$here/host/install.sh"

# Whether the recorded process is still this cluster's, and not another with its id.
is_up() {
  [[ -s $state/pid ]] && grep -qs "/$cgroup_name" "/proc/$(<"$state/pid")/cgroup"
}

# Commands that change the cluster need root, and take turns.
take_charge() {
  ((EUID == 0)) || die "the test cluster runs kubelets and containerd, which need root.
Run this command as root; ./dev demo and the other test suites need none."
  mkdir -p "$state"
  exec 8>"$state/lock"
  flock 8
}

boot() {
  local cgroups
  clean_up
  rm -rf "$state/logs"
  mkdir -p "$state/logs" "$state/shared" "$state/run"
  chmod 1777 "$state/shared"
  write_credentials
  make_cgroups
  mapfile -t cgroups < <(find_cgroups)
  env -i PATH=/usr/sbin:/usr/bin:/sbin:/bin setsid \
    "$here/host/isolate.sh" "$state" "$deps" "${cgroups[@]}" </dev/null &>"$state/logs/init.log" 8>&- &
  echo $! >"$state/pid"
  disown
  until [[ -e $state/run/started ]]; do
    kill -0 $! 2>/dev/null || die "it did not start: $(tail -n 5 "$state/logs/init.log")"
    sleep 0.05
  done
}

# Keeps the logs and the shared folder.
clean_up() {
  remove_cgroups
  rm -rf "$state/pid" "$state/run"
}

# cluster_up [VARIANT...]. A cluster that is up already gets the current images and chart.
cluster_up() {
  local variants
  take_charge
  need servers cluster build
  need_debian
  "$root/dev" build examples 8>&-
  variants=$(python "$root/.dev/image.py" --list variants ${1:+operator worker} "$@")
  read -ra variants <<<"$variants"
  "$root/dev" image "${variants[@]}" >&2 8>&-
  if ! is_up || [[ ! -e $state/run/installed ]]; then
    trap clean_up EXIT
    boot
  fi
  install_all "${variants[@]}"
  touch "$state/run/installed"
  trap - EXIT
  echo "cluster: up. Try ./dev exec kubectl get nodes" >&2
}

cluster_down() {
  take_charge
  clean_up
}

cluster_status() {
  if is_up; then
    echo up
  else
    echo down
    return 1
  fi
}

cluster_load() {
  (($#)) || die "usage: ./dev cluster load ARCHIVE..."
  take_charge
  is_up || die "it is not up: run ./dev cluster up"
  load_images "$@"
}

cluster_exec() {
  is_up || exec "$@"
  if ((EUID != 0)); then
    echo "cluster: only root can enter the test cluster, so this command runs outside it" >&2
    exec "$@"
  fi
  exec_as_client "$@"
}

case ${1:-} in
  up | down | status | load | exec) "cluster_$1" "${@:2}" ;;
  *) die "usage: ./dev cluster up [VARIANT...] | down | status | load ARCHIVE..." ;;
esac
