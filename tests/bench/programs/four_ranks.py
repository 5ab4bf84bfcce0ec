"""Times calls on four local ranks or four of Ray's actors, and prints the seconds.

It runs in a network of its own, with nothing but loopback.
"""

import fcntl
import socket
import statistics
import struct
import sys
import time

side, row = sys.argv[1:]
SET_FLAGS, UP = 0x8914, 1
fcntl.ioctl(socket.socket(), SET_FLAGS, struct.pack("16sH22x", b"lo", UP))


def echo(x):
    return x


def with_rankrun():
    import rankrun

    start = time.perf_counter()
    pool = rankrun.local(ranks=4)
    return start, lambda x: pool.run(echo, x)


def with_ray():
    import ray

    @ray.remote(num_cpus=0)
    class Rank:
        def echo(self, x):
            return x

    start = time.perf_counter()
    ray.init(address="local", include_dashboard=False, _node_ip_address="127.0.0.1")
    actors = [Rank.remote() for _ in range(4)]

    def call(x):
        shared = ray.put(x) if getattr(x, "nbytes", 0) > 1 << 20 else x
        return ray.get([actor.echo.remote(shared) for actor in actors])

    return start, call


start, call = {"rankrun": with_rankrun, "ray": with_ray}[side]()
assert call(1) == [1] * 4
samples = [time.perf_counter() - start]
if row != "start":
    import numpy as np

    size, count = {"call": (4 << 10, 1000), "bulk": (64 << 20, 6)}[row]
    x, samples = np.random.default_rng(0).integers(0, 255, size, np.uint8), []
    for _ in range(count):
        start = time.perf_counter()
        results = call(x)
        samples.append(time.perf_counter() - start)
        assert len(results) == 4
        assert all(np.array_equal(result, x) for result in results)
        del results
print(statistics.median(samples))
