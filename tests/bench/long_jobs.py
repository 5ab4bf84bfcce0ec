"""What checkpoints and the watch for hangs cost a job that trains."""

import os
import sys
from functools import partial

from bench.launch import PYTHON, TORCHRUN
from bench.measure import PROGRAMS, Line, column, in_turns, run_cold
from support import ROOT
from support.jobs import RANKRUN
from support.minio import Minio


def figures(*command, **options):
    """The program writes its figures into the file `figures`, by name."""
    run_cold(*command, **options)
    lines = (options["cwd"] / "figures").read_text().splitlines()
    return {name: float(value) for name, value in map(str.split, lines)}


def checkpoint(folder):
    program = [sys.executable, PROGRAMS / "save_gibibyte.py"]
    with Minio(folder / "minio") as s3:
        s3.make_bucket("saved")
        env = s3.env() | {"S3_ENDPOINT_URL": s3.endpoint}

        def side(*command):
            found = figures(*command, env=env, cwd=folder)
            for key in s3.keys("s3://saved"):
                s3.delete(f"s3://saved/{key}")
            os.sync()
            return found

        s5cmd = [ROOT / ".deps/cluster/bin/s5cmd", "pipe", "s3://saved/weights"]
        ours, theirs = in_turns(
            partial(side, RANKRUN, "run", "--checkpoint=s3://saved/", "--", *program),
            partial(side, *program, *s5cmd),
        )
    straight = column(theirs, "held")
    yield Line("writing 1 GiB and checkpoint()", "s", column(ours, "held"), straight, 0.25)
    yield Line("checkpoint() alone", "s", column(ours, "commit"), straight)


def watch(folder):
    program = PROGRAMS / "ddp_steps.py"
    side = partial(figures, env={"OMP_NUM_THREADS": "1"}, cwd=folder)

    def job(seconds):
        flags = "--ranks=2", "--ranks-per-pod=2", f"--stall-timeout={seconds}s"
        return partial(side, RANKRUN, "run", *flags, "--", PYTHON, program)

    torchrun = [TORCHRUN[0], "--nproc-per-node=2", *TORCHRUN[2:-1], program]
    usual, short, theirs = (
        column(runs, "step") for runs in in_turns(job(120), job(10), partial(side, *torchrun))
    )
    yield Line("a DDP step, with a stall timeout of 120 s", "ms", usual, theirs, 1.02)
    yield Line("with 10 s, and so a look each second", "ms", short, theirs)
