"""Prints each rank's input beside its output. The arguments are the two folders."""

import sys
from pathlib import Path

import numpy as np

inputs, outputs = (Path(folder) for folder in sys.argv[1:])
for shard in sorted(inputs.glob("*.npy")):
    print(f"rank {shard.stem}: {np.load(shard)} -> {np.load(outputs / shard.name)}")
