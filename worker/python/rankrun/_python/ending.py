"""The end of a rank's Python program, up to where the interpreter is finalised."""

import atexit
import contextlib
import gc
import io
import os
import sys
import threading

_BUFFERED = (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom)


def flush_files() -> None:
    for candidate in gc.get_objects():
        if type(candidate) in _BUFFERED:
            with contextlib.suppress(OSError, ValueError):
                candidate.flush()


def end_program() -> None:
    """Joins threads, runs exit handlers and flushes files: finalising loses those in cycles."""
    threading._shutdown()  # type: ignore[attr-defined]
    atexit._run_exitfuncs()
    flush_files()
    gc.unfreeze()  # The modules that the zygote has imported may hold the function's objects.


def end_child(error: BaseException | None) -> None:
    """A process that the function forked must not go on as the rank."""
    if isinstance(error, SystemExit) and isinstance(error.code, int):
        os._exit(error.code)
    if error is not None:
        sys.excepthook(type(error), error, error.__traceback__)
    os._exit(0 if error is None else 1)
