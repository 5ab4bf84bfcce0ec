# shellcheck shell=bash
# The cgroups that hold every process of the cluster. Their name derives from the build folder, so
# they can be found and emptied even when the cluster's files are gone.

: "${state:?}" "${nodes:?}"
cgroup_name=rankrun-$(sha256sum <<<"$state" | cut -c 1-12)
v2_controllers=(cpu memory pids)

# On v2 a cgroup with processes cannot hand controllers down, so the cluster goes under the nearest
# ancestor of the caller's that hands down all that the kubelet needs.
delegating_ancestor() {
  local folder=$1 patterns=("${v2_controllers[@]/#/-e}")
  while [[ -f $folder/cgroup.subtree_control ]]; do
    if (($(grep -ow "${patterns[@]}" "$folder/cgroup.subtree_control" | wc -l) == ${#patterns[@]})); then
      echo "$folder"
      return
    fi
    folder=$(dirname "$folder")
  done
  die "no cgroup above $1 has ${v2_controllers[*]} in its cgroup.subtree_control"
}

# make_cgroup FOLDER. On v1 a new cpuset takes no process until it has CPUs and memory nodes.
make_cgroup() {
  local file
  mkdir "$1"
  if ! is_cgroup_v2 && [[ -f $1/cpuset.cpus ]]; then
    for file in cpuset.cpus cpuset.mems; do cat "$1/../$file" >"$1/$file"; done
  fi
}

make_cgroups() {
  local parent child
  while read -r _ _ _ parent; do
    if is_cgroup_v2; then parent=$(delegating_ancestor "$parent"); fi
    make_cgroup "$parent/$cgroup_name"
    for child in servers "${nodes[@]/#/node-}"; do make_cgroup "$parent/$cgroup_name/$child"; done
  done < <(cgroup_hierarchies)
}

find_cgroups() {
  find /sys/fs/cgroup -ignore_readdir_race -type d -name "$cgroup_name" -prune
}

# Kills what is in the cgroups, and removes them. The mounts and links end with the processes.
remove_cgroups() {
  local folders deadline=$((SECONDS + 60))
  while mapfile -t folders < <(find_cgroups) && ((${#folders[@]})); do
    ((SECONDS < deadline)) || die "processes in ${folders[0]} do not end"
    {
      find "${folders[@]}" -name cgroup.procs -exec cat {} + | sort -u | grep -vx 0 |
        xargs --no-run-if-empty kill -KILL || true
      find "${folders[@]}" -depth -type d -exec rmdir {} + || sleep 0.1
    } 2>/dev/null
  done
}
