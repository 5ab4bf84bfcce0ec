#!/usr/bin/env bash
# isolate.sh STATE DEPS CGROUP... runs inside/init.sh in new namespaces, within the cgroups.
set -euo pipefail

# A cgroup namespace starts at the cgroups of the process that makes it. That process then moves to
# a child, because on v2 only a cgroup without processes can hand its controllers down.
if [[ ! -v HAS_CGROUP_NAMESPACE ]]; then
  for cgroup in "${@:3}"; do echo $$ >"$cgroup/cgroup.procs"; done
  HAS_CGROUP_NAMESPACE=1 exec unshare --cgroup "$0" "$@"
fi
for cgroup in "${@:3}"; do echo $$ >"$cgroup/servers/cgroup.procs"; done

exec unshare --ipc --mount --net --pid --uts --fork --kill-child --mount-proc \
  "$(dirname "$0")/../inside/init.sh" "$1" "$2"
