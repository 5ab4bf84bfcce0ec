"""Calls from Python: on local ranks beside Ray, and in a pool on the test cluster."""

import os
import sys
import time
from contextlib import contextmanager
from functools import partial

import numpy as np

from bench import launch, pods
from bench.measure import MIB, PROGRAMS, Line, cpu_share, in_turns, run_cold
from cluster.support.cluster import eventually, running_cluster
from cluster.support.pools import RankPool
from cluster.support.processes import processes_of
from support import BUILD, ROOT
from support.client import PATH
from support.jobs import ALLREDUCE, manifest, write_shard

QUIET_RAY = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_DISABLE_DOCKER_CPU_WARNING": "1"}
TARGET = """
apiVersion: v1
kind: Pod
metadata: {name: target}
spec:
  volumes: [{name: tmp, emptyDir: {}}]
  containers:
    - name: target
      image: localhost/busybox:test
      command: [sleep, "3600"]
      volumeMounts: [{name: tmp, mountPath: /tmp}]
"""


def beside_ray(folder, row):
    """Both are installed packages, and so have their bytecode cached after a first run."""
    alone = "unshare", "--map-root-user", "--net", ROOT / ".deps/ray/bin/python"
    cache = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(folder / "bytecode")}
    env = QUIET_RAY | cache | {"PYTHONPATH": str(BUILD / "lib/python"), "RAY_TMPDIR": str(folder)}

    def side(name, row=row):
        return float(
            run_cold(*alone, PROGRAMS / "four_ranks.py", name, row, env=env)[1].split()[-1]
        )

    for name in "rankrun", "ray":
        side(name, "start")
    return in_turns(partial(side, "rankrun"), partial(side, "ray"))


def start(folder):
    yield Line("4 ranks, until a first result", "s", *beside_ray(folder, "start"), 0.15)


def call(folder):
    sides = ([1000 * each for each in side] for side in beside_ray(folder, "call"))
    yield Line("4 KiB to each and back", "ms", *sides, 0.33)


@contextmanager
def warm_pool(**spec):
    with (
        running_cluster("worker", "worker-python") as cluster,
        pods.new_namespace(cluster) as namespace,
    ):
        os.environ["KUBECONFIG"] = cluster.env["KUBECONFIG"]
        dev = RankPool(namespace).apply(ranks=4, **spec).shows(STATE="Ready")
        yield dev
        namespace.kubectl("delete", "rankpool/dev")


def settle(dev):
    """Until its pods have made their next zygotes."""
    pids = partial(map, processes_of, dev.holder.pods())
    eventually(lambda: cpu_share([p for each in pids() for p in each], 0.5) < 0.05, "quiet")


def bulk(folder):
    yield Line("64 MiB to each and back", "s", *beside_ray(folder, "bulk"), 1.0)
    x = np.random.default_rng(0).integers(0, 255, 64 * MIB, np.uint8)
    x.tofile(folder / "sent")

    def ours(pool):
        begun = time.perf_counter()
        results = pool.run(lambda x: x, x)
        seconds = time.perf_counter() - begun
        np.testing.assert_array_equal(results, [x] * 4)
        return seconds

    def theirs(namespace):
        begun = time.perf_counter()
        for rank in range(4):
            namespace.kubectl("cp", folder / "sent", f"target:/tmp/{rank}")
        for rank in range(4):
            namespace.kubectl("cp", f"target:/tmp/{rank}", folder / str(rank))
        seconds = time.perf_counter() - begun
        assert all((folder / str(rank)).read_bytes() == x.tobytes() for rank in range(4))
        return seconds

    with warm_pool() as dev:
        dev.namespace.kubectl("apply", "--filename=-", stdin=TARGET)
        dev.namespace.kubectl("wait", "pod/target", "--for=condition=Ready", "--timeout=30s")
        with dev.client() as pool:
            sides = in_turns(partial(ours, pool), partial(theirs, dev.namespace))
        dev.namespace.kubectl("delete", "pod/target", "--grace-period=1")
    yield Line("in 4 pods, against kubectl cp", "s", *sides, 1.0)


def pooled(_folder):
    def ours(namespace):
        shards = np.arange(16, dtype="float32").reshape(4, 4)
        inputs, outputs = namespace.write_shards("in/{rank}", shards), [namespace.uri("out/{rank}")]
        job = manifest(
            pool="dev", module=namespace.upload(ALLREDUCE), ranks=4, inputs=inputs, outputs=outputs
        )
        begun = time.perf_counter()
        pods.apply_and_wait(namespace, job, "condition=Complete")
        seconds = time.perf_counter() - begun
        np.testing.assert_array_equal(namespace.read_shards("out/{rank}", 4), [shards.sum(0)] * 4)
        namespace.kubectl("delete", "rankjob/job")
        return seconds

    with warm_pool() as dev:
        settle(dev)
        theirs = partial(pods.complete_indexed_job, dev.namespace.cluster, 4)
        sides = in_turns(partial(ours, dev.namespace), theirs)
    yield Line("4 pods, until Complete", "s", *sides, 0.1)


def session(folder):
    for rank, shard in enumerate(launch.SHARDS):
        write_shard(folder / f"in/{rank}.npy", shard)
    (folder / "out").mkdir()

    def ours(dev, state):
        settle(dev)
        command = sys.executable, PROGRAMS / "pool_session.py", dev.namespace.name, state
        return float(run_cold(*command, env={"PYTHONPATH": os.pathsep.join(PATH)})[1])

    def theirs(dev):
        settle(dev)
        return run_cold(*launch.TORCHRUN, cwd=folder)[0]

    with warm_pool(preload=["torch"]) as dev:
        cold, warm, baseline = in_turns(
            partial(ours, dev, "cold"), partial(ours, dev, "imported"), partial(theirs, dev)
        )
    yield Line("4 pods, from a Python that has imported nothing", "s", cold, baseline, 0.15)
    yield Line("with the Kubernetes client imported", "s", warm, baseline)
