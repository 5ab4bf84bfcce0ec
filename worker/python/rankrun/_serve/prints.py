"""What a call prints from Python goes to the client before the call's answer does."""

import io
import os
import socket
import sys
import threading
from typing import Any

from rankrun import _wire
from rankrun._messages import Printed

_LONGEST_LINE = 1 << 16


class Prints:
    """Outside of `with`, and in a forked child, the text goes where a C library's does."""

    def __init__(self, stream: socket.socket) -> None:
        self._stream = stream
        self._lock = threading.RLock()
        self._is_open = False
        self._unfinished = {1: b"", 2: b""}
        os.register_at_fork(after_in_child=self._leave)
        sys.stdout, sys.stderr = (
            io.TextIOWrapper(_File(self, number), "utf-8", "backslashreplace", write_through=True)
            for number in self._unfinished
        )

    def __enter__(self) -> None:
        self._is_open = True

    def __exit__(self, *_: object) -> None:
        with self._lock:
            for number, text in self._unfinished.items():
                if text:
                    self.write(number, b"\n")
            self._is_open = False

    def write(self, number: int, data: bytes) -> int:
        with self._lock:
            if not self._is_open:
                return os.write(number, data)
            text = self._unfinished[number] + data
            end = max(text.rfind(b"\n"), text.rfind(b"\r")) + 1
            if len(text) - end > _LONGEST_LINE:
                text += b"\n"
                end = len(text)
            self._unfinished[number] = text[end:]
            if end:
                _wire.send(self._stream, Printed(number == 2, text[:end].decode(errors="replace")))
            return len(data)

    def _leave(self) -> None:
        self._lock, self._is_open = threading.RLock(), False


class _File(io.FileIO):
    def __init__(self, prints: Prints, number: int) -> None:
        super().__init__(number, "w", closefd=False)
        self._prints = prints

    def write(self, data: Any) -> int:
        return self._prints.write(self.fileno(), bytes(data))
