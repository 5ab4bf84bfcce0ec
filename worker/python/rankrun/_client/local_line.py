"""The line to a job on this machine: a socket of packets, which also brings the ranks' own."""

import contextlib
import json
import os
import socket
import threading

from rankrun._client.line import Line, failure_of
from rankrun._client.local import Launcher
from rankrun._errors import RankError

_MAX_PACKET_BYTES = 1 << 16


class LocalLine(Line):
    def __init__(self, launcher: Launcher) -> None:
        super().__init__()
        self._launcher = launcher
        self._ranks: dict[tuple[int, int], socket.socket] = {}
        self._reader = threading.Thread(target=self._read, name="rankrun line", daemon=True)
        self._reader.start()

    def order(self, message: dict[str, int]) -> None:
        with contextlib.suppress(OSError):
            self._launcher.socket.send(json.dumps(message).encode())

    def dial(self, group: int, rank: int) -> socket.socket:
        try:
            return self._ranks.pop((group, rank))
        except KeyError:
            raise EOFError from None

    def close(self) -> None:
        self.end(RankError("Interrupted", "the pool is closed"))
        self._launcher.end()
        self._reader.join()

    def _read(self) -> None:
        with self._launcher.socket as link, contextlib.suppress(ConnectionError):
            while (packet := socket.recv_fds(link, _MAX_PACKET_BYTES, 1))[0]:
                news = json.loads(packet[0])
                if "rank" not in news:
                    self.take(news)
                elif not packet[1]:
                    self.end(RankError("SystemError", "this process may open no more files"))
                else:
                    os.set_inheritable(packet[1][0], False)
                    stream = socket.socket(fileno=packet[1][0])
                    stream.settimeout(None)
                    if unused := self._ranks.get((news["group"], news["rank"])):
                        unused.close()
                    self._ranks[news["group"], news["rank"]] = stream
        self._launcher.wait()
        while self._ranks:
            self._ranks.popitem()[1].close()
        gone = {"reason": "PodLost", "message": "the process that holds the ranks was killed"}
        self.end(failure_of(json.loads(self._launcher.status or "{}").get("failure", gone)))
