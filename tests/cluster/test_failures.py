"""Jobs that fail, and what their status says."""

import json

import numpy as np
import pytest

from cluster.support.cluster import eventually
from support.jobs import ALLREDUCE, PROBE

IN, OUT = "in/{rank}.npy", "out/{rank}.npy"


@pytest.mark.parametrize(
    ("fault", "expected", "words"),
    [
        ("throw", {"reason": "FunctionError"}, "the probe was asked to throw"),
        ("segv", {"reason": "Signal", "signal": "SIGSEGV"}, "SIGSEGV"),
    ],
)
def test_the_failure_names_the_rank_that_caused_it(namespace, fault, expected, words):
    job = namespace.submit(
        module=namespace.upload(PROBE),
        function="fail",
        ranks=4,
        ranksPerPod=2,
        env={"PROBE_RANK": 3, "PROBE_FAULT": fault},
        inputs=namespace.write_shards(IN, np.ones((4, 3))),
        outputs=[namespace.uri(OUT)],
    )
    failure = job.failure()

    pod = job.wait_for_pods(["Failed"] * 2)[1]
    assert words in failure.pop("message")
    assert ("fail (probe.so)" in failure.pop("stacks", "")) == (fault == "segv")
    place = {"rank": 3, "pod": pod["metadata"]["name"], "node": pod["spec"]["nodeName"]}
    assert failure == place | expected
    assert set(namespace.files("out")) <= {"out/job.report.json.failure"}


def test_a_missing_shard_is_named(namespace):
    failure = namespace.submit(
        module=namespace.upload(ALLREDUCE),
        ranks=2,
        inputs=namespace.write_shards(IN, np.ones((1, 3))),
        outputs=[namespace.uri(OUT)],
    ).failure()

    assert (failure["reason"], failure["rank"]) == ("BadInput", 1)
    assert namespace.uri("in/1.npy") in failure["message"]
    assert set(namespace.files("out")) <= {"out/job.report.json.failure"}


def test_credentials_from_a_secret_replace_the_defaults_and_are_never_shown(cluster, namespace):
    wrong_key = "not-the-secret-key"
    namespace.kubectl("create", "secret", "generic", "s3", f"--from-literal=key={wrong_key}")
    source = {"secretKeyRef": {"name": "s3", "key": "key"}}
    worker = {"name": "worker", "env": [{"name": "AWS_SECRET_ACCESS_KEY", "valueFrom": source}]}
    job = namespace.submit(
        module=namespace.upload(ALLREDUCE), podTemplate={"spec": {"containers": [worker]}}
    )
    failure = job.failure()

    assert failure["reason"] == "AccessDenied"
    job.wait_for_pods(["Failed"])
    eventually(lambda: any(event["type"] == "Warning" for event in job.events()), "the Event")
    for shown in (
        json.dumps(failure),
        json.dumps(job.events()),
        job.logs(),
        cluster.operator_log(),
    ):
        assert namespace.uri("allreduce.so") in shown
        assert wrong_key not in shown
        assert cluster.s3.access_key not in shown


def test_a_missing_image_is_named_while_the_job_waits(namespace):
    worker = {"name": "worker", "image": "localhost/absent:1"}
    job = namespace.submit(
        module=namespace.upload(ALLREDUCE), podTemplate={"spec": {"containers": [worker]}}
    )
    eventually(lambda: "localhost/absent:1" in json.dumps(job.status()), "the image's name")

    job.patch(startDeadlineSeconds=1)
    assert job.failure()["reason"] == "StartDeadlineExceeded"
    job.wait_for_pods([])
