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
HELLO, STANDING = 1, 10


def npy(*arrays):
    file = io.BytesIO()
    for array in arrays:
        np.save(file, array)
    return file.getvalue()


def message(kind, *fields):
    texts = [field if isinstance(field, bytes) else str(field).encode() for field in fields]
    body = bytes([kind]) + b"".join(struct.pack("<I", len(text)) + text for text in texts)
    return struct.pack("<I", len(body)) + body


def standing(rank, *calls):
    tally = message(0, "group", message(0, 0, 1, 4), 0, len(calls) // 2, "digest", 1, *calls)
    return message(STANDING, rank, 1, *([tally] if calls else []))


HEADER = b'{"__metadata__":{},"a":{"dtype":"BF16","shape":[2,2],"data_offsets":[0,8]}}'
TEXTS = [
    "see https://user:word@host/a?b=c#d, \u00e9",
    "s3://bucket/{job}/{rank:05}{{}}.npy",
    "https://user@host:1/a/../b?c",
    "file://localhost/a%20b/../c",
    "2026-01-02T03:04:05.678901Z",
    "POST / HTTP/1.1\r\nContent-Length: 1\r\n\r\na",
    "bytes 0-99/1000",
    "cmd=put key=k value=a b",
]
SEEDS = {
    "manifest": [path.read_bytes() for path in sorted(EXAMPLES.rglob("*.yaml"))],
    "messages": [
        message(HELLO, 1, "uid", 1, 0, "pod", "name", "node", "proof"),
        standing(0, 1, "a") + standing(1, 1, "b") + standing(2, 1, "a", 2, "c"),
        standing(0, 1, "a") + b"".join(standing(rank % 4) for rank in range(20)),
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
