"""The zygote of a job that runs in Python (worker/zygote/zygote.h).

Any Python 3 must be able to parse this file, in order to say that it is too old.
"""

import os
import platform
import signal
import sys

UNFIT_INTERPRETER = 127  # As in worker/protocol/setup.h.


def refuse(expected: str, found: str) -> int:
    print(
        f"the module needs {expected}, but {sys.executable} {found}; "
        "RANKRUN_PYTHON can name another interpreter",
        flush=True,
    )
    return UNFIT_INTERPRETER


def main() -> int:
    if sys.implementation.name != "cpython" or sys.hexversion < 0x030A0000:
        found = f"is {platform.python_implementation()} {platform.python_version()}"
        return refuse("CPython 3.10 or later", found)
    if "t" in sys.abiflags:
        return refuse("a Python with the stable ABI", "is a free-threaded build")

    # The first entry is rankrun's C++ library, which is for this process alone.
    others = os.environ.pop("LD_PRELOAD", "").partition(":")[2]
    if others:
        os.environ["LD_PRELOAD"] = others

    # The zygote learns of exits by this signal, so no thread that an import starts may take it.
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])
    sys.path.insert(0, os.path.dirname(os.path.abspath(__file__)))
    try:
        from rankrun import _native

        # This frame outlasts a rank's finalising, so what it names is not collected then.
        __import__("rankrun._host")
    except ImportError as error:
        return refuse("a Python that has NumPy and can load rankrun", f"says: {error}")
    return _native.run_zygote()


if __name__ == "__main__":
    os._exit(main())
else:
    # In a process that multiprocessing has spawned, too, the extension is loaded first.
    import rankrun._native  # noqa: F401
