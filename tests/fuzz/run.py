"""run.py SECONDS runs each libFuzzer target that long, from its seeds and its earlier corpus."""

import io
import os
import struct
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

BUILD = Path(os.environ["RANKRUN_BUILD"])
EXAMPLES = Path(__file__).parents[2] / "manifests/examples"


def npy(*arrays):
    file = io.BytesIO()
    for array in arrays:
        np.save(file, array)
    return file.getvalue()


def sized(*parts):
    return b"".join(struct.pack("<I", len(part)) + part for part in parts)


def standing(rank, *calls):
    """A frame of worker/protocol/messages.h: the rank has made these calls in a world of 4."""
    runs = [struct.pack("<q", number) + sized(call) for number, call in enumerate(calls, 1)]
    tally = sized(b"group") + struct.pack("<4i2?3q", 1, 0, 1, 4, False, False, len(calls), 0, 0)
    tally += sized(b"digest") + struct.pack("<?I", True, len(runs)) + b"".join(runs)
    return sized(struct.pack("<BiB3i", 5, 0, 2, rank, 1, bool(calls)) + (tally if calls else b""))


HEADER = b'{"__metadata__":{},"a":{"dtype":"BF16","shape":[2,2],"data_offsets":[0,8]}}'
TEXTS = [
    "see https://user:word@host/a?b=c#d, \u00e9",
    "s3://bucket/{job}/{rank:05}{{}}.npy",
    "https://user@host:1/a/../b?c",
    "file://localhost/a%20b/../c",
    "2026-01-02T03:04:05.678901Z",
    "bytes 0-99/1000",
    "cmd=put key=k value=a b",
]
SEEDS = {
    "manifest": [path.read_bytes() for path in sorted(EXAMPLES.rglob("*.yaml"))],
    "messages": [
        b"H\0" + struct.pack("<2i", 4, 1) + sized(b"pod", b"node"),
        standing(0, b"a") + standing(1, b"b") + standing(2, b"a", b"c"),
        standing(0, b"a") + b"".join(standing(rank % 4) for rank in range(20)),
    ],
    "shard": [
        npy(np.ones((2, 3), ">c8", order="F"), np.True_),
        npy(np.zeros((0, 2))),
        struct.pack("<Q", len(HEADER)) + HEADER + bytes(8),
    ],
    "text": [bytes([index]) + text.encode() for index, text in enumerate(TEXTS)],
}


def fuzz(name):
    corpus = BUILD / "corpus" / name
    corpus.mkdir(parents=True, exist_ok=True)
    for index, seed in enumerate(SEEDS[name]):
        (corpus / f"seed-{index}").write_bytes(seed)
    flags = [f"-max_total_time={sys.argv[1]}", "-seed=1", "-timeout=30"]
    command = [BUILD / f"bin/fuzz_{name}", *flags, f"-artifact_prefix={BUILD}/{name}-", corpus]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    lines = done.stderr.splitlines()
    print(f"fuzz {name}:", "\n".join(lines[-80:] if done.returncode else lines[-1:]))
    return done.returncode


if __name__ == "__main__":
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        sys.exit(any(list(pool.map(fuzz, SEEDS))))
