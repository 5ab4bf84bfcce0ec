"""The processes of pods, as this machine sees them."""

from support.processes import parents, read_proc


def processes_of(pod):
    """The ids of the processes in the pod's cgroup."""
    uid = pod["metadata"]["uid"].encode()
    return [pid for pid in parents() if uid in read_proc(pid, "cgroup")]


def supervisor_of(pod):
    [pid] = [pid for pid in processes_of(pod) if b"\0worker\0" in read_proc(pid, "cmdline")]
    return pid


def ranks_of(pod):
    tree, supervisor = parents(), supervisor_of(pod)
    return sorted(pid for pid, parent in tree.items() if tree.get(parent) == supervisor)
