"""How far a map has come, on a terminal or in a notebook."""

import sys
import threading
import time
from concurrent.futures import Future
from typing import Any

_PAUSE_SECONDS = 0.2  # So a map that is quick shows nothing.


class Progress:
    def __init__(self, total: int) -> None:
        self._total, self._done, self._failed = total, 0, 0
        self._is_wanted = "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())
        self._started = self._shown = time.monotonic()
        self._lock = threading.Lock()

    def count(self, future: Future[Any]) -> None:
        with self._lock:
            if future.cancelled():
                self._total -= 1
            else:
                self._done += 1
                self._failed += future.exception() is not None
            now, is_last = time.monotonic(), self._done == self._total
            if (
                self._is_wanted
                and now - (self._started if is_last else self._shown) > _PAUSE_SECONDS
            ):
                self._shown = now
                failed = f", {self._failed} failed" if self._failed else ""
                text = f"\r{self._done} of {self._total} done{failed}, {now - self._started:.0f} s"
                print(text, end="\n" if is_last else "", file=sys.stderr, flush=True)
