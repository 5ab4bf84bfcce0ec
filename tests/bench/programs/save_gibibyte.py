"""Saves 1 GiB from memory: into a checkpoint, or else into the input of the command it is given."""

import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

weights = np.random.default_rng(0).integers(2**63, size=2**27)
start = time.perf_counter()
if sys.argv[1:]:
    with subprocess.Popen(sys.argv[1:], stdin=subprocess.PIPE, pipesize=1 << 20) as uploader:
        uploader.stdin.write(weights.data)
    assert uploader.returncode == 0
    written = time.perf_counter()
else:
    import rankrun

    Path(os.environ["RANKRUN_CHECKPOINT"], "weights").write_bytes(weights.data)
    written = time.perf_counter()
    rankrun.checkpoint()
end = time.perf_counter()
Path("figures").write_text(f"held {end - start}\ncommit {end - written}")
