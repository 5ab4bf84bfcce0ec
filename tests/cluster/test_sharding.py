"""Whole tensors on S3, cut and joined by pods on both nodes."""

import io
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from cluster.support.cluster import NODES
from cluster.support.processes import memory_of
from support.jobs import PROBE
from support.meshes import assert_example_answer, example_spec, over

MIB = 1 << 20


@pytest.mark.parametrize("name", ["mlp", "pipeline"])
def test_an_example_gives_numpys_answer(namespace, name):
    spec = example_spec(name, namespace.upload)
    spec["results"][0]["uri"] = namespace.uri("y.npy")
    job = namespace.submit(**spec)
    job.succeeded()
    assert sorted({pod["spec"]["nodeName"] for pod in job.pods()}) == NODES
    assert_example_answer(name, np.load(io.BytesIO(namespace.read("y.npy"))))


@pytest.mark.slow
@pytest.mark.parametrize(("axis", "restarts"), [(0, 0), (1, 0), (0, 3)])
def test_four_gibibytes_pass_in_little_more_memory_than_each_pods_own(
    cluster, namespace, axis, restarts
):
    """The bound is the pods' memory limit, so the kernel enforces it between the samples too."""
    rows, columns = np.arange(1024, dtype=np.float32)[:, None], np.arange(MIB, dtype=np.float32)
    file = io.BytesIO()
    np.save(file, rows + columns)
    cluster.s3.put(namespace.uri("x.npy"), file.getbuffer())
    del file
    own = 2 * 1024 * MIB
    resources = {"limits": {"memory": int(1.15 * own) + 150 * MIB}, "requests": {"memory": 0}}
    job = namespace.submit(
        module=namespace.upload(PROBE),
        function="doubled",
        ranks=4,
        backoffLimit=restarts,
        arguments=[{"uri": namespace.uri("x.npy"), "shard": [over(axis)]}],
        results=[{"uri": namespace.uri("y.npy"), "shard": [over(axis)]}],
        podTemplate={"spec": {"containers": [{"name": "worker", "resources": resources}]}},
    )
    meters, peak = list(map(memory_of, job.wait_for_pods(["Running"] * 4))), 0
    with ThreadPoolExecutor() as pool:
        ended = pool.submit(job.succeeded)
        while not ended.done():
            peak = max(peak, *(meter() for meter in meters))
            time.sleep(0.05)
    print(f"peak {peak // MIB} MiB for {own // MIB} MiB of inputs and results")
    assert ended.result()["attempt"] == 1

    y = np.load(io.BytesIO(namespace.read("y.npy")))
    assert all(
        np.array_equal(found, 2 * (row + columns)) for found, row in zip(y, rows, strict=True)
    )
    for name in "x.npy", "y.npy":
        cluster.s3.delete(namespace.uri(name))
