"""Runs a script that uses the client, in a process of its own."""

import os
import subprocess
import sys
import textwrap

from support import BUILD

FRAMEWORKS = os.environ.get("RANKRUN_PYTHON")


def start_script(folder, source, *arguments, python=sys.executable, env=None, **options):
    (folder / "script.py").write_text(textwrap.dedent(source))
    folders = filter(None, [str(BUILD / "lib/python"), os.environ.get("PYTHONPATH")])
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
