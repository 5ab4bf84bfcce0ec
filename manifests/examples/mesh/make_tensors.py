"""Writes a batch and the weights of both examples into a folder."""

import sys
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

SHAPES = {"w1": (16, 64), "b1": (64,), "w2": (64, 4), "b2": (4,), "layers": (4, 16, 16)}

folder = Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)
rng = np.random.default_rng(0)
np.save(folder / "x.npy", rng.standard_normal((11, 16), np.float32))
weights = {key: rng.standard_normal(shape, np.float32) / 4 for key, shape in SHAPES.items()}
save_file(weights, folder / "weights.safetensors")
