"""Keeps the coordinator's connections open after rank 0 has ended, until its peers have too.

XLA's client takes a closed connection for a fatal error (jaxlib 0.12.1) or warns of it at length.
Every rank would abort when rank 0 ends, and one of them could be blamed in its place.
"""

import os
import select
import signal
import subprocess
import sys
from pathlib import Path

_ESTABLISHED = "01"
_LINGER_SECONDS = 60  # For a peer whose node has vanished.


def keep_connections(port: int) -> None:
    """Starts this file with the connections that this process has accepted on `port`."""
    accepted = _accepted_on(port)
    lifeline, _ = os.pipe()  # Its other end closes with this process.
    subprocess.Popen(
        [sys.executable, "-I", "-S", __file__, *map(str, accepted)],
        pass_fds=accepted,
        stdin=lifeline,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,  # The rank's process group is killed as soon as it ends.
    )
    os.close(lifeline)


def _accepted_on(port: int) -> list[int]:
    tables = Path("/proc/self/net").glob("tcp*")
    rows = (row.split() for table in tables for row in table.read_text().splitlines()[1:])
    sockets = {
        f"socket:[{inode}]"
        for _, local, _, state, _, _, _, _, _, inode, *_ in rows
        if local.endswith(f":{port:04X}") and state == _ESTABLISHED
    }
    return [int(fd.name) for fd in Path("/proc/self/fd").iterdir() if fd.resolve().name in sockets]


def _main(connections: list[int]) -> None:
    Path("/proc/self/comm").write_text("rankrun-linger")  # See worker/rank/processes.h.
    sys.stdin.read()
    signal.alarm(_LINGER_SECONDS)
    for fd in connections:
        watch = select.poll()
        watch.register(fd, select.POLLRDHUP)
        watch.poll()


if __name__ == "__main__":
    _main(list(map(int, sys.argv[1:])))
