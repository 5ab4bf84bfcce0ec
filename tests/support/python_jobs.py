"""Runs Python source as a job's module."""

import json
import textwrap

from support.jobs import run_job


def run_source(folder, source, *, file="module.py", **spec):
    """`source` is text, which is dedented, or the file's bytes."""
    data = source if isinstance(source, bytes) else textwrap.dedent(source).encode()
    (folder / file).write_bytes(data)
    return run_job(folder, module=file, **spec)


def returned_by(folder, source, *, ranks=1, **spec):
    """The plain value that the function returns on each rank."""
    run_source(folder, source, ranks=ranks, outputs=["out{rank}.json"], **spec).succeeded()
    return [json.loads((folder / f"out{rank}.json").read_text()) for rank in range(ranks)]
