"""Writes the inputs and the expected outputs of the three examples into a folder."""

import sys
from pathlib import Path

import numpy as np
import numpy.typing as npt


def save(name: str, *arrays: npt.ArrayLike) -> None:
    path = Path(sys.argv[1], name)
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        for array in arrays:
            np.save(file, array)


rng = np.random.default_rng(0)
save("classes.npy", rng.standard_normal((16, 10), np.float32))
for item in range(100):
    save(f"batches/{item:03}.npy", rng.standard_normal((8, 16), np.float32))

a, b = rng.random((2, 128, 128), np.float32)
save("factors.npy", a, b)
save("product.npy", a, b, a @ b)

shards = rng.integers(100, size=(2, 4))
halves = shards.reshape(2, 2, 2)
for rank, shard in enumerate(shards):
    save(f"shards/{rank}.npy", shard)
    save(f"expected/all_reduce/{rank}.npy", shards.sum(axis=0))
    save(f"expected/all_gather/{rank}.npy", shards.ravel())
    save(f"expected/reduce_scatter/{rank}.npy", halves.sum(axis=0)[rank])
    save(f"expected/all_to_all/{rank}.npy", halves[:, rank].ravel())
    save(f"expected/broadcast/{rank}.npy", shards[0])
