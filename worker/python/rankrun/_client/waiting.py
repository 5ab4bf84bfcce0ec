"""Waiting that Ctrl-C always ends.

Python sleeps through a signal that comes just before it blocks, or that another thread gets.
"""

import math
import time
from collections.abc import Callable

_SLICE_SECONDS = 0.2


def wait(has_come: Callable[[float], bool], timeout: float | None = None) -> None:
    """`has_come` waits for at most so many seconds, as Event.wait does."""
    until = time.monotonic() + (math.inf if timeout is None else timeout)
    while (left := until - time.monotonic()) > 0 and not has_come(min(left, _SLICE_SECONDS)):
        pass
