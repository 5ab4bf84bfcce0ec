#!/usr/bin/env bash
# init.sh STATE DEPS is the first process of the cluster's namespaces. It ends when any server does,
# and the kernel then ends the rest, so a cluster is either whole or gone.
set -euo pipefail
umask 022

# shellcheck source=tests/cluster/inside/common.sh
source "$(dirname "$0")/common.sh"

# Fixed, short paths for what the servers use, wherever the checkout is.
mount_folders() {
  mount --no-mtab -t tmpfs -o mode=755 tmpfs /run
  mkdir -p /run/cluster/{state,deps,scripts}
  mount --bind "$1" /run/cluster/state
  mount --bind "$2" /run/cluster/deps
  mount --bind "$(dirname "$0")" /run/cluster/scripts
  mkdir /run/cluster/small # A disk that a test may fill.
  mount -t tmpfs -o mode=1777,size=16m tmpfs /run/cluster/small
  cd /run/cluster/state/run

  local debian=/run/cluster/deps/debian libraries=lib/x86_64-linux-gnu
  export PATH=/run/cluster/deps/servers/bin:$debian/links:$debian/usr/bin:$debian/usr/sbin:$PATH:$debian/bin
  export LD_LIBRARY_PATH=$debian/usr/$libraries:$debian/$libraries
  export XTABLES_LIBDIR=$debian/usr/$libraries/xtables HOME=/run/cluster
}

# Mounted again here, each hierarchy starts at the cluster's own cgroup.
mount_cgroups() {
  local hierarchies type options target
  hierarchies=$(cgroup_hierarchies)
  while read -r type options target _; do
    umount "$target"
    mount -t "$type" -o "$options" "$type" "$target"
  done <<<"$hierarchies"
  if is_cgroup_v2; then
    sed -E 's/\w+/+&/g' /sys/fs/cgroup/cgroup.controllers >/sys/fs/cgroup/cgroup.subtree_control
  fi
}

# The kubelet sets these for the whole machine unless it reads that they are set.
hide_sysctls() {
  local setting file
  for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
    file=$(mktemp -p /run/cluster)
    echo "${setting#*=}" >"$file"
    mount --bind "$file" "/proc/sys/${setting%=*}"
  done
}

# A bridge that joins the nodes and routes between their pods. It has no route out.
make_network() {
  local node
  echo 1 >/proc/sys/net/ipv4/ip_forward
  ip -batch - <<END
link set lo up
link add cluster type bridge
address add $network.1/24 dev cluster
link set cluster up
END
  for node in "${nodes[@]}"; do
    ip -batch - <<END
netns add node-$node
link add node-$node type veth peer name eth0 netns node-$node
link set node-$node master cluster up
route add $pod_network.$node.0/24 via $network.1$node
END
  done
}

mount_folders "$@"
mount_cgroups
hide_sysctls
make_network

# shellcheck source=tests/cluster/inside/servers.sh
source /run/cluster/scripts/servers.sh
start_servers
for node in "${nodes[@]}"; do
  nsenter --net="/run/netns/node-$node" unshare --mount /run/cluster/scripts/node.sh "$node" &
done
touch started
wait -n
