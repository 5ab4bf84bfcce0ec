"""Ranks on this machine. It imports little, so that they start while the client loads NumPy."""

import contextlib
import json
import os
import socket
import subprocess
import sys
import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING

from rankrun._client.programs import program

if TYPE_CHECKING:
    from rankrun._client.pool import Pool

_MOST_RANKS = 1024


def local(ranks: int = 1, *, device: str = "cpu", preload: Sequence[str] = ()) -> "Pool":
    """A pool of processes on this machine, which run in this Python.

    `preload` names modules to import once, ahead of all ranks.
    """
    if type(ranks) is not int or not 1 <= ranks <= _MOST_RANKS:
        raise ValueError(f"ranks must be a whole number from 1 to {_MOST_RANKS}, not {ranks!r}")
    if device not in ("cpu", "cuda"):
        raise ValueError(f'device must be "cpu" or "cuda", not {device!r}')
    names = [preload] if isinstance(preload, str) else list(preload)
    launcher = Launcher(ranks, device, names)
    try:
        from rankrun._client.local_line import LocalLine
        from rankrun._client.pool import Pool
    except BaseException:
        launcher.end()
        raise
    return Pool(
        ranks, device, LocalLine(launcher), lambda: LocalLine(Launcher(ranks, device, names))
    )


class Launcher:
    """`rankrun client`, which holds the ranks. It ends with this process."""

    def __init__(self, ranks: int, device: str, preload: Sequence[str]) -> None:
        if "rankrun._serve.code" in sys.modules and sys.modules["rankrun._serve.code"].importing:
            raise RuntimeError("a module makes a pool as it is imported; do that in a function")
        self.socket, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        flags = f"--ranks={ranks}", f"--device={device}", f"--parent={os.getpid()}"
        command = [str(program("rankrun")), "client", *flags, f"--socket={theirs.fileno()}"]
        environment = {
            **os.environ,
            "RANKRUN_PYTHON": sys.executable,
            "RANKRUN_PRELOAD": " ".join(preload),
            "RANKRUN_CLIENT_PATH": json.dumps([os.path.abspath(entry) for entry in sys.path]),
        }
        self.socket.settimeout(None)
        theirs.settimeout(None)
        self.status = b""  # What it has printed as it ended.
        self._started, self._ended = threading.Event(), threading.Event()
        self._process: subprocess.Popen[bytes] | OSError
        arguments = command, environment, theirs
        threading.Thread(target=self._run, args=arguments, name="rankrun", daemon=True).start()
        self._started.wait()
        if isinstance(self._process, OSError):
            raise self._process

    def wait(self) -> None:
        self._ended.wait()

    def end(self) -> None:
        if isinstance(self._process, subprocess.Popen):
            self._process.terminate()
        self.wait()

    def _run(self, command: list[str], environment: dict[str, str], theirs: socket.socket) -> None:
        """The kernel ends the program with the thread that started it, so this one waits."""
        with contextlib.ExitStack() as stack:
            stack.callback(self._ended.set)
            try:
                self._process = subprocess.Popen(
                    command,
                    env=environment,
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.PIPE,
                    pass_fds=[theirs.fileno()],
                    start_new_session=True,  # Ctrl-C is the client's to handle.
                )
            except OSError as error:
                self._process = error
                return
            finally:
                theirs.close()
                self._started.set()
            self.status = self._process.communicate()[0]
