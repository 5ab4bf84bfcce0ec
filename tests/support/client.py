"""The Python client: in this process, or in a script with a process of its own."""

import importlib
import os
import subprocess
import sys
import textwrap

from support import BUILD, ROOT

# The package, and what it requires.
PATH = [str(BUILD / "lib/python"), str(ROOT / ".deps/client/lib/python3.12/site-packages")]


def import_client():
    sys.path += [folder for folder in PATH if folder not in sys.path]
    return importlib.import_module("rankrun")


def start_script(folder, source, *arguments, python=sys.executable, env=None, path=PATH, **options):
    (folder / "script.py").write_text(textwrap.dedent(source))
    folders = filter(None, [os.environ.get("PYTHONPATH"), *path])
    return subprocess.Popen(
        [python, "script.py", *map(str, arguments)],
        cwd=folder,
        env={**os.environ, "PYTHONPATH": os.pathsep.join(folders), **(env or {})},
        text=True,
        **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options},
    )


def run_script(folder, source, *arguments, **options):
    """Its standard output. It must succeed."""
    with start_script(folder, source, *arguments, **options) as process:
        try:
            output, errors = process.communicate(timeout=600)
        finally:
            process.kill()
    assert process.returncode == 0, errors
    return output
