"""Writes the examples' shards into a folder: rank r gets (r + 1) * [1, 2, 3, 4]."""

import sys
from pathlib import Path

import numpy as np

folder = Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)
for rank in range(4):
    np.save(folder / f"{rank}.npy", (rank + 1) * np.arange(1, 5, dtype=np.float32))
