"""The end of a Python program, for a process that never leaves its interpreter."""

import atexit
import contextlib
import gc
import io
import os
import sys
import threading

_BUFFERED = (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom)


def end_program() -> None:
    """Joins threads, runs exit handlers and flushes files, as a multiprocessing child does."""
    threading._shutdown()  # type: ignore[attr-defined]
    atexit._run_exitfuncs()
    for candidate in gc.get_objects():
        if type(candidate) in _BUFFERED:
            with contextlib.suppress(OSError, ValueError):
                candidate.flush()


def end_child(error: BaseException | None) -> None:
    """A process that the function forked must not go on as the rank."""
    if isinstance(error, SystemExit) and isinstance(error.code, int):
        os._exit(error.code)
    if error is not None:
        sys.excepthook(type(error), error, error.__traceback__)
    os._exit(0 if error is None else 1)
