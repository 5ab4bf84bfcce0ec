"""Jobs with items, in pods on both nodes."""

import io
import json
import os
import random
import signal
from collections import Counter

import numpy as np
import pytest

from cluster.support.cluster import eventually
from cluster.support.namespace import MOUNT
from cluster.support.processes import supervisor_of
from support.apiserver import table_rows
from support.items import assert_example_outcome, copy_example
from support.jobs import PROBE


@pytest.mark.parametrize("name", ["classify", "sweep", "collectives"])
def test_an_example(cluster, namespace, name):
    def put(path, data):
        cluster.s3.put(namespace.uri(path), data)

    job = namespace.submit(**copy_example(name, put, f"s3://{namespace.name}"))
    status = job.succeeded()
    assert_example_outcome(name, status, namespace.read)
    [row] = table_rows(namespace.kubectl("get", job.resource).stdout)
    assert row["SUCCEEDED"] == str(status["items"]["succeeded"])


def test_a_group_across_pods_names_its_wrong_rank(namespace):
    namespace.write_shards("in/{rank}", np.float32([[1], [2], [3]]))
    for item, wrong in enumerate([None, 1, None, None]):
        namespace.write_shards(
            f"sums/{item}/{{rank}}", [np.float32([9 + (rank == wrong)]) for rank in range(3)]
        )
    job = namespace.submit(
        module=namespace.upload(PROBE),
        function="counted_sum",
        ranks=6,
        ranksPerPod=2,
        items={"count": 4, "ranksEach": 3},
        inputs=[namespace.uri("in/{rank}")],
        expect={"outputs": [namespace.uri("sums/{item}/{rank}")]},
    )
    failure = job.failure()
    assert failure.items() >= {"reason": "Mismatch", "item": "1", "rank": 1}.items()
    assert "found 9, expected 10" in failure["message"]
    assert job.status()["items"] == {"total": 4, "succeeded": 3, "failed": 1}


def test_killed_pods_and_a_suspension_redo_only_items_in_flight(cluster, namespace, rng):
    count, ranks, pick = 500, 4, random.Random(int(rng.integers(2**32)))
    shards = rng.integers(1000, size=(count, 8)).astype(np.float32)
    namespace.write_shards("in/{rank}", shards)
    job = namespace.submit(
        module=namespace.upload(PROBE),
        function="counted_sum",
        ranks=ranks,
        backoffLimit=10,
        items={"count": count},
        env={"PROBE_FOLDER": MOUNT, "PROBE_SECONDS": 0.15},
        inputs=[namespace.uri("in/{item}")],
        outputs=[namespace.uri("out/{item}")],
        podTemplate=namespace.on_volume(),
    )

    def await_progress(least):
        def is_due():
            status = job.status()
            return status.get("phase") == "Running" and status["items"]["succeeded"] >= least

        eventually(is_due, f"{least} items")

    for turn, least in enumerate([20, 100, 180]):
        await_progress(least)
        pods = [pod for pod in job.pods() if "deletionTimestamp" not in pod["metadata"]]
        pod = pods[0] if turn == 0 else pick.choice(pods)
        if pick.random() < 0.5:
            os.kill(supervisor_of(pod), signal.SIGKILL)
        else:
            namespace.kubectl("delete", "pod", pod["metadata"]["name"], "--wait=false")
    await_progress(260)
    job.patch(suspend=True)
    job.wait_for_pods([])
    assert 260 <= job.status()["items"]["succeeded"] < count
    job.patch(suspend=False)

    status = job.succeeded()
    assert status["items"] == {"total": count, "succeeded": count, "failed": 0}
    np.testing.assert_array_equal(
        [np.load(io.BytesIO(namespace.read(f"out/{item}"))) for item in range(count)], shards + 1
    )
    calls = Counter((namespace.folder / "calls").read_text().split())
    print(f"{calls.total() - count} items were run again, in {status['attempt']} attempts")
    # At each stop a rank computes one and uploads one, and the record of others is being written.
    assert calls.total() - count <= 4 * ranks * 4
    attempts = Counter(
        item["attempt"] for item in json.loads(namespace.read("out/job.report.json"))["items"]
    )
    assert len(attempts) >= 5
    assert cluster.s3.uploads(namespace.uri("")) == []


def test_an_item_that_takes_its_container_along_fails_alone(namespace):
    """The test kills the rest of the container, as the kernel does on cgroup v2."""
    script = """
import os, subprocess, time
if os.environ["RANKRUN_ITEM"] == "greedy":
    subprocess.run(["python", "-c", "b'x' * 2**30"])
    time.sleep(3)  # For the runtime to note it.
    print("has starved")
    time.sleep(600)
"""
    worker = {"name": "worker", "resources": {"limits": {"memory": "200Mi"}}}
    job = namespace.submit(
        command=["python", "-c", script],
        items={"names": ["a", "greedy", "b"], "maxFailed": 1},
        report=namespace.uri("report.json"),
        podTemplate={"spec": {"containers": [worker]}},
    )
    eventually(
        lambda: "has starved" in job.logs() or job.status().get("attempt", 1) > 1, "the kill"
    )
    if job.status()["attempt"] == 1:
        os.kill(supervisor_of(job.pods()[0]), signal.SIGKILL)

    assert "failures" not in job.succeeded()
    items = json.loads(namespace.read("report.json"))["items"]
    assert [item["outcome"] for item in items] == ["Succeeded", "Failed", "Succeeded"]
    assert (items[1]["failure"]["reason"], items[1]["tries"]) == ("OutOfMemory", 1)
