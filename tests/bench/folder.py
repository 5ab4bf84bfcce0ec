"""A folder from MinIO and back, beside s5cmd. All files are in memory, MinIO's too."""

import os
import sys
import tempfile
from functools import partial
from pathlib import Path

from bench.measure import MIB, Line, in_turns, run_cold
from support.jobs import RANKRUN
from support.minio import Minio

PEAK = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)"""


def copy(s3, *places):
    return run_cold(
        "s5cmd", "--log=error", "--endpoint-url", s3.endpoint, "cp", *places, env=s3.env()
    )[0]


def with_rankrun(s3, folder, wrapper=()):
    flags = ["--inputs=s3://bench/in/", "--outputs=s3://bench/out/"]
    link = ["sh", "-c", 'cp -rl "$RANKRUN_INPUT"/. "$RANKRUN_OUTPUT"']
    return run_cold(
        *wrapper, RANKRUN, "run", *flags, "--", *link, env=s3.env() | {"TMPDIR": str(folder)}
    )


def with_s5cmd(s3, folder):
    return copy(s3, "s3://bench/in/*", f"{folder}/files/") + copy(
        s3, f"{folder}/files/", "s3://bench/out/"
    )


def on_new_server(side, count, size):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as memory, Minio(Path(memory, "minio")) as s3:
        files = {f"{number // 100}/{number}": os.urandom(size) for number in range(count)}
        for name, data in files.items():
            Path(memory, "in", name).parent.mkdir(parents=True, exist_ok=True)
            Path(memory, "in", name).write_bytes(data)
        s3.make_bucket("bench")
        copy(s3, f"{memory}/in/", "s3://bench/in/")
        figure = side(s3, memory)
        copy(s3, "s3://bench/out/*", f"{memory}/out/")
        assert all(Path(memory, "out", name).read_bytes() == data for name, data in files.items())
    return figure


def in_and_out(_folder):
    small = partial(on_new_server, count=10_000, size=16 << 10)
    ours, theirs = in_turns(
        partial(small, lambda *at: with_rankrun(*at)[0]), partial(small, with_s5cmd)
    )
    yield Line("10,000 files of 16 KiB", "s", ours, theirs, 1.5)

    peak = partial(
        on_new_server, lambda *at: float(with_rankrun(*at, [sys.executable, "-c", PEAK])[1]), 2
    )
    large, smaller = in_turns(partial(peak, 512 * MIB), partial(peak, 128 * MIB), runs=2)
    yield Line("peak memory, files of 512 against 128 MiB", "MiB", large, smaller, 1.1)
