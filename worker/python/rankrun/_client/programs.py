"""rankrun's programs, as the wheel has them."""

import os
import signal
import sys
from pathlib import Path

from rankrun._errors import Error, Reason


def program(name: str) -> Path:
    """In the wheel, or else beside the lib/python that holds this package."""
    package = Path(__file__).resolve().parents[1]
    for path in package / "_programs/bin" / name, package.parent.parent.parent / "bin" / name:
        if path.is_file() and path.parents[1].joinpath("lib/python/rankrun_zygote.py").exists():
            return path
    message = "this wheel has only the cluster client; local ranks need the one for Linux on x86-64"
    raise Error(Reason.MISSING_RUNTIME, message)


def main() -> None:
    """Becomes the program that this script is named after. Jobs run in this Python by default."""
    name = Path(sys.argv[0]).name
    os.environ.setdefault("RANKRUN_PYTHON", sys.executable)
    for ignored in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(ignored, signal.SIG_DFL)
    os.execv(program(name.replace("_complete", "")), [name, *sys.argv[1:]])
