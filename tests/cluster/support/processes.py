"""The processes of pods, as this machine sees them."""

from contextlib import suppress
from pathlib import Path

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


def memory_of(pod):
    """Gives a function that reads the pod's bytes in use: tmpfs included, the page cache not."""
    name = "pod" + pod["metadata"]["uid"]
    [stat] = Path("/sys/fs/cgroup").glob(f"**/{name}/memory.stat")
    counted = {"total_rss", "total_shmem", "anon", "shmem"}  # Of cgroup v1, and of v2.

    def read():
        with suppress(OSError):
            lines = map(str.split, stat.read_text().splitlines())
            return sum(int(value) for key, value in lines if key in counted)
        return 0

    return read
