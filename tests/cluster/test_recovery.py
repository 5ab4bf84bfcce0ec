"""A job that meets a fault in its first attempt, and completes in a later one."""

import io
import os
import signal

import numpy as np
import pytest

from cluster.support.cluster import OPERATOR, eventually
from cluster.support.namespace import MOUNT
from cluster.support.processes import ranks_of, supervisor_of
from support.jobs import PROBE


class Trial:
    """Three ranks in two pods. With the fault "hold", they wait in the first attempt's function."""

    def __init__(self, namespace, fault="hold", limits=None, backoff_limit=1):
        self.namespace = namespace
        template = namespace.on_volume()
        template["spec"]["containers"][0]["resources"] = {"limits": limits}
        env = {"FAULT": fault, "ATTEMPTS": 1, "RANK": 2, "FOLDER": MOUNT}
        self.job = namespace.submit(
            module=namespace.upload(PROBE),
            function="recover",
            ranks=3,
            ranksPerPod=2,
            backoffLimit=backoff_limit,
            env={f"PROBE_{name}": value for name, value in env.items()},
            inputs=namespace.write_shards("in/{rank}.npy", np.float32([[0], [1], [2]])),
            outputs=[namespace.uri("out/{rank}.npy")],
            podTemplate=template,
        )
        if fault == "hold":
            eventually(lambda: len(list(namespace.folder.glob("held-*"))) == 3, "the function")
            self.pods = self.job.wait_for_pods(["Running"] * 2)

    def recovered(self):
        """Checks the outputs, and returns the status."""
        status = self.job.succeeded()
        assert status["attempt"] > 1
        for rank in range(3):
            file = io.BytesIO(self.namespace.read(f"out/{rank}.npy"))
            assert (np.load(file).tolist(), np.load(file)[4]) == ([6], status["attempt"])
        assert self.namespace.cluster.s3.uploads(f"s3://{self.namespace.name}") == []
        return status

    def assert_replaced(self, index, reason, failures):
        status, pod = self.recovered(), self.pods[index]
        blame = {"reason": reason, "pod": name_of(pod), "node": pod["spec"]["nodeName"]}
        assert status["failure"].items() >= blame.items()
        assert "rank" not in status["failure"]
        assert status.get("failures", 0) == failures
        assert [each["index"] for each in status["replacedPods"]] == [index]
        assert name_of(self.pods[1 - index]) in map(name_of, self.job.pods())


def name_of(pod):
    return pod["metadata"]["name"]


def test_a_killed_rank_restarts_in_the_same_pods(namespace):
    trial = Trial(namespace)
    os.kill(ranks_of(trial.pods[0])[1], signal.SIGKILL)

    assert trial.recovered()["failure"].items() >= {"rank": 1, "signal": "SIGKILL"}.items()
    assert list(map(name_of, trial.job.pods())) == list(map(name_of, trial.pods))
    [event] = [event for event in trial.job.events() if event["reason"] == "Restarting"]
    assert event["message"].startswith(f"rank 1 in pod {name_of(trial.pods[0])}")


def test_a_rank_over_its_memory_limit(namespace):
    status = Trial(namespace, "hog", {"memory": "256Mi"}).recovered()
    assert status["failure"].items() >= {"reason": "OutOfMemory", "rank": 2}.items()


def test_an_eviction_of_pod_zero_is_free(namespace):
    trial = Trial(namespace, backoff_limit=0)
    namespace.evict(name_of(trial.pods[0]))
    trial.assert_replaced(0, "Disruption", failures=0)


def test_the_operator_and_pod_zero_go_together(cluster, namespace):
    trial = Trial(namespace)
    cluster.kubectl("delete", "pods", *OPERATOR, "--wait=false")
    namespace.kubectl("delete", "pod", name_of(trial.pods[0]), "--wait=false")
    status = trial.recovered()
    assert (status["failure"]["pod"], status["failures"]) == (name_of(trial.pods[0]), 1)


@pytest.mark.slow
def test_a_frozen_pod_is_given_up(namespace):
    trial = Trial(namespace)
    os.kill(supervisor_of(trial.pods[0]), signal.SIGSTOP)
    trial.assert_replaced(0, "PodLost", failures=1)
