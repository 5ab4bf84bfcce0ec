"""The GPU line of the benchmark `transfer`. Only the GPU check collects this file."""

import shutil

from bench.measure import MIB
from bench.transfer import into_device


def test_the_shards_come_back_and_are_timed(device, record_property):
    assert shutil.which("minio"), "unpack the archive rankrun-gpu-check-s3 beside the first"
    extent = {"runs": 3} if device == "cuda" else {"runs": 1, "shard_bytes": 4 * MIB}
    record_property("line", into_device(device, **extent))
