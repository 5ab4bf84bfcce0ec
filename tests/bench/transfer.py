"""Four shards of 512 MiB, from MinIO and back. Its disk and s5cmd's files are in memory."""

import io
import json
import os
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from bench.measure import HAS_GPU, MIB, PROGRAMS, RUNS, Line, column, in_turns, run_cold
from support.jobs import PROBE, RANKRUN, write_manifest
from support.minio import Minio

RANKS, SHARD_BYTES, TARGET = 4, 512 * MIB, 1.1


def with_rankrun(s3, folder, device="cpu"):
    files = {"inputs": ["s3://bench/in/{rank}.npy"], "outputs": ["s3://bench/out/{rank}.npy"]}
    job = write_manifest(
        folder, module=PROBE, function="identity", ranks=RANKS, device=device, **files
    )
    seconds, status = run_cold(RANKRUN, "run", "--json", job, env=s3.env())
    timings = json.loads(status)["timings"]
    return {
        "both": seconds,
        "read": timings["fetch"],
        "write": timings["upload"] + timings["publish"],
    }


def with_s5cmd(s3, folder):
    copy = partial(run_cold, "s5cmd", "--endpoint-url", s3.endpoint, "cp", env=s3.env())
    read, _ = copy("s3://bench/in/*", f"{folder}/files/")
    write, _ = copy(f"{folder}/files/", "s3://bench/out/")
    return {"both": read + write, "read": read, "write": write}


def pinned_copy(device, size):
    script = PROGRAMS / "pinned_copy.py"
    return float(run_cold(os.environ["RANKRUN_PYTHON"], script, device, str(size))[1])


def on_new_server(side, shard):
    """MinIO keeps what is deleted for minutes, which would fill the memory."""
    with tempfile.TemporaryDirectory(dir="/dev/shm") as memory, Minio(Path(memory) / "minio") as s3:
        s3.make_bucket("bench")
        for rank in range(RANKS):
            s3.put(f"s3://bench/in/{rank}.npy", shard)
        seconds = side(s3, Path(memory))
        assert all(s3.get(f"s3://bench/out/{rank}.npy") == shard for rank in range(RANKS))
    return seconds


def random_shard(size):
    file = io.BytesIO()
    np.save(file, np.frombuffer(np.random.default_rng(0).bytes(size), "uint8"))
    return file.getvalue()


def into_device(device, shard_bytes=SHARD_BYTES, runs=RUNS):
    """Beside the slower of s5cmd's reading and a copy from pinned memory."""
    run = partial(on_new_server, shard=random_shard(shard_bytes))
    ours, theirs, copies = in_turns(
        partial(run, partial(with_rankrun, device=device)),
        partial(run, with_s5cmd),
        partial(pinned_copy, device, RANKS * shard_bytes),
        runs=runs,
    )
    slower = list(map(max, column(theirs, "read"), copies))
    label = f"reading {RANKS * shard_bytes // MIB} MiB into {device}"
    return Line(label, "s", column(ours, "read"), slower, TARGET)


def shards(_folder):
    run = partial(on_new_server, shard=random_shard(SHARD_BYTES))
    ours, theirs = in_turns(partial(run, with_rankrun), partial(run, with_s5cmd))
    for key, label in {"both": "the whole job", "read": "reading", "write": "writing"}.items():
        yield Line(label, "s", column(ours, key), column(theirs, key), TARGET)
    if HAS_GPU:
        yield into_device("cuda")
