"""Connects to the pool `dev`, and prints the seconds until a first all-reduce has returned."""

import sys
import time

start = time.perf_counter()
import rankrun  # noqa: E402


def total():
    import torch.distributed

    torch.distributed.init_process_group("gloo")
    torch.distributed.all_reduce(x := torch.ones(1))
    return x


if sys.argv[2] == "imported":
    import kubernetes  # noqa: F401

    start = time.perf_counter()
with rankrun.cluster("dev", namespace=sys.argv[1]) as pool:
    assert pool.run(total) == [4] * 4
    print(time.perf_counter() - start)
