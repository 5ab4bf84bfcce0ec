"""A pool outlives each fault, its client takes the next call, and its job ends whole."""

import os
import signal
import time
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import pytest

from cluster.faults import kinds
from cluster.support.cluster import eventually
from cluster.support.namespace import MOUNT
from cluster.support.pools import rankrun
from support.client import start_script
from support.jobs import PROBE

slow = pytest.mark.slow
SPARING = [kinds.KillOperator]  # They cost a client nothing.
FAULTS = [
    kinds.DeletePod,
    kinds.KillOperator,
    *(
        pytest.param(kind, marks=slow)
        for kind in (kinds.Evict, kinds.KillContainer, kinds.LoseNode, kinds.RestartApiServer)
    ),
]


@contextmanager
def struck(kind, dev, pods):
    class Victim(SimpleNamespace):
        __hash__ = object.__hash__

    victims = [Victim(pod=pod, namespace=dev.namespace, release=tuple) for pod in pods]
    with kind(dev.namespace.cluster, victims).strike():
        yield


@pytest.mark.parametrize("kind", FAULTS)
def test_a_client_and_a_job_that_share_a_pool(dev, namespace, kind):
    dev.apply(ranks=4, podTemplate=namespace.on_volume()).shows(STATE="Ready")
    env = {"PROBE_FAULT": "hold", "PROBE_ATTEMPTS": 1, "PROBE_FOLDER": MOUNT}
    job = namespace.submit(
        pool="dev",
        ranks=2,
        module=namespace.upload(PROBE),
        function="recover",
        backoffLimit=3,
        env=env,
        inputs=namespace.write_shards("in/{rank}", np.float32([[1], [2]])),
        outputs=[namespace.uri("out/{rank}")],
    )
    job.wait("Ready", 60)
    eventually(lambda: len(list(namespace.folder.glob("held-*"))) == 2, "the job's function")

    def hold():
        while not os.path.exists("/data/release"):
            time.sleep(0.05)
        return rankrun.all_reduce(1)

    with dev.client(2) as pool:
        kept, call = pool.put(5), pool.submit(hold)
        pods = dev.holder.pods()
        with struck(kind, dev, [pods[1], pods[3]]):
            if kind in SPARING:
                namespace.release()
                assert (call.result(), kept.get()) == ([2, 2], [5, 5])
                with pytest.raises(rankrun.RankError, match="Signal"):
                    pool.run(os.abort)
            else:
                assert call.exception(kind.patience).reason in ("PodLost", "Disruption")
                namespace.release()
            assert pool.run(rankrun.all_reduce, 1) == [2, 2]
            status = job.succeeded(kind.patience)
    assert status.get("failures", 0) <= kind.most_failures
    assert namespace.read_shards("out/{rank}", 2) == [[5], [5]]
    dev.shows(STATE="Ready", READY="4", BUSY="0")


@pytest.mark.parametrize(
    "number", [signal.SIGKILL, pytest.param(signal.SIGSTOP, marks=slow)], ids=lambda n: n.name
)
def test_a_client_that_vanishes_frees_its_ranks(dev, tmp_path, number):
    script = f"""
        import time, rankrun
        pool = rankrun.cluster("dev", 1, namespace="{dev.namespace.name}")
        pool.run(lambda: print("calling") or time.sleep(600))
    """
    with start_script(tmp_path, script) as client:
        try:
            assert "calling" in client.stdout.readline()
            client.send_signal(number)
            with dev.client(timeout=60) as pool:
                assert pool.run(abs, -1) == [1]
        finally:
            client.kill()
    [gone] = [job for job in dev.namespace.get("rankjobs")["items"] if "client" in job["spec"]]
    assert gone["status"]["failure"]["message"] == "the client has gone"
