"""What an item costs: 1,000 trivial ones on local files, and items of 100 ms on S3."""

import io
import json
import os
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np

from support.jobs import PROBE, run_job
from support.minio import Minio

RUNS, RANKS = 5, 4
file = io.BytesIO()
np.save(file, np.zeros(1024, np.float32))
SHARD = file.getvalue()


def run(folder, root, count, **spec):
    """The status of a job that copies `count` shards."""
    files = {"inputs": [f"{root}/in/{{item}}"], "outputs": [f"{root}/out/{{item}}"]}
    return run_job(folder, module=PROBE, items={"count": count}, **files, **spec).succeeded().status


def copy_durably(folder, count):
    """Seconds for the least that an item must do to its files."""
    start, directory = time.perf_counter(), os.open(folder, os.O_RDONLY)
    for item in range(count):
        with open(folder / "draft", "wb", buffering=0) as draft:
            draft.write((folder / f"in/{item}").read_bytes())
            os.fdatasync(draft.fileno())
        (folder / "draft").rename(folder / str(item))
        os.fsync(directory)
    os.close(directory)
    return time.perf_counter() - start


def trivial_items(folder):
    count = 1000
    (folder / "in").mkdir()
    for item in range(count):
        (folder / f"in/{item}").write_bytes(SHARD)
    start = time.perf_counter()
    run(folder, folder, count, function="identity")
    ours, baseline = time.perf_counter() - start, copy_durably(folder, count)
    return {
        "ms for a trivial item, on one rank": ours * 1000 / count,
        "ms for a plain durable copy": baseline * 1000 / count,
        "their ratio": ours / baseline,
    }


def busy_ranks(folder):
    count = 400
    with Minio(folder / "minio") as s3:
        s3.make_bucket("bench")
        for item in range(count):
            s3.put(f"s3://bench/in/{item}", SHARD)
        spec = {"function": "sleep", "ranks": RANKS, "env": {"PROBE_SECONDS": 0.1}}
        status = run(folder, "s3://bench", count, environ=s3.env(), **spec)
        items = json.loads(s3.get(status["report"]))["items"]
    busy = sum(item["timings"]["call"] for item in items)
    return {
        "share of the job that ranks spend in 100 ms items": busy
        / RANKS
        / status["timings"]["total"]
    }


for measure in trivial_items, busy_ranks:
    runs = []
    for _ in range(RUNS):
        with tempfile.TemporaryDirectory() as name:
            runs.append(measure(Path(name)))
    for label in runs[0]:
        figures = [each[label] for each in runs]
        print(
            f"{label}: {statistics.median(figures):.3g} ({min(figures):.3g} to {max(figures):.3g})"
        )
