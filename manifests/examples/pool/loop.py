"""Calls a function on four ranks of this machine, edits it, breaks it, and calls it again."""

import time
from typing import Any

import numpy as np

import rankrun


def step(x: Any, scale: float) -> Any:
    return rankrun.all_reduce(x * scale)


with rankrun.local(ranks=4) as pool:
    xs = [np.array([rank, 1.0]) for rank in range(4)]
    print("by rank:", pool.run(step, rankrun.per_rank(xs), 0.5))

    w = pool.put(rankrun.sharded(np.arange(8.0), axis=0))  # It stays on the ranks.
    start = time.perf_counter()
    print("edited: ", pool.run(lambda w: step(w, 2), w)[0], end=" ")
    print(f"in {(time.perf_counter() - start) * 1000:.1f} ms")

    try:
        pool.run(lambda: 1 / (rankrun.rank() - 2))
    except rankrun.RankError as error:
        print("broken: ", f"rank {error.rank} raised {error.__cause__!r}")
    print("mapped: ", list(pool.map(lambda x: float(x.sum()), xs)))
