"""Stacks, checkpoints, warnings, spares and bad nodes, in pods of the restricted level."""

import json
import os
import random
import shutil
import signal
import time

import pytest

from cluster.support.cluster import NODES, OPERATOR, eventually
from cluster.support.namespace import MOUNT
from cluster.support.processes import processes_of
from support.jobs import PROBE
from support.launchers import SCRIPTS
from support.processes import read_proc


def name_of(pod):
    return pod["metadata"]["name"]


def reasons(job):
    return {event["reason"]: event["message"] for event in job.events()}


def pod_at(job, index):
    """The one that has this place in a job that runs."""
    status = job.status()
    spares = [
        spare["index"] for spare in status.get("spares", []) if spare.get("replaces") == index
    ]
    labelled = str(spares[0] if spares else index)
    [pod] = [
        pod
        for pod in job.pods()
        if pod["metadata"]["labels"]["rankrun.dev/pod-index"] == labelled
        and "deletionTimestamp" not in pod["metadata"]
    ]
    return pod


def await_attempt(job, attempt):
    def has_met():
        status = job.status()
        assert status["phase"] != "Failed", job.describe()
        return status["phase"] == "Running" and status["attempt"] >= attempt

    eventually(has_met, f"attempt {attempt}")


def test_a_spare_takes_a_lost_pods_place_and_a_bad_node_is_avoided(namespace, plugin):
    anywhere = {"topologySpreadConstraints": []}
    job = namespace.submit_held(spares=1, backoffLimit=2, pod_spec=anywhere)
    spare = job.wait_for_pods(["Running"] * 3)[2]
    namespace.kubectl("delete", "pod", name_of(first := pod_at(job, 0)), "--wait=false")
    await_attempt(job, 2)
    assert name_of(pod_at(job, 0)) == name_of(spare)
    assert plugin.json("status", "job")["ranks"][0]["pod"] == name_of(spare)
    eventually(
        lambda: plugin("stacks", "job").stdout.startswith("ranks 0, 1: nanosleep in"), "the ranks"
    )
    assert [stack["ranks"] for stack in plugin.json("stacks", "job")["stacks"]] == [[0, 1]]

    # With two nodes, at the latest the third loss is on one that has had a loss.
    lost = [first["spec"]["nodeName"]]
    for attempt in 3, 4:
        if len(lost) > len(set(lost)):
            break
        pods = [pod_at(job, 0), pod_at(job, 1)]
        victim = max(pods, key=lambda pod: pod["spec"]["nodeName"] in lost)
        namespace.evict(name_of(victim))
        lost.append(victim["spec"]["nodeName"])
        await_attempt(job, attempt)
    [other] = set(NODES) - {lost[-1]}
    eventually(lambda: lost[-1] in reasons(job).get("NodeAvoided", ""), "the Event")

    def new_pods():
        return [
            pod for pod in job.pods() if "affinity" in pod["spec"] and "nodeName" in pod["spec"]
        ]

    eventually(new_pods, "a pod that avoids the node")
    assert {pod["spec"]["nodeName"] for pod in new_pods()} == {other}, job.describe()
    namespace.release()
    assert 0 < job.succeeded()["goodput"]["ratio"] < 1
    assert "SpareUsed" in reasons(job)
    eventually(
        lambda: all(pod["status"]["phase"] == "Succeeded" for pod in job.pods()), "the spare to end"
    )


def train(namespace, name, steps, pause, form, **spec):
    return namespace.submit(
        name,
        command=["python", "resumable.py", str(steps), str(pause), form],
        files=[{"uri": namespace.upload(SCRIPTS / "resumable.py")}],
        ranks=2,
        checkpoint={"uri": namespace.uri("{job}/saved/")},
        outputs=[namespace.uri("{job}/{rank}")],
        env={"CONTROL": MOUNT},
        podTemplate=namespace.on_volume(),
        **spec,
    )


def await_training(job):
    def trains():
        status = job.status()
        assert status.get("phase") not in ("Failed", "Succeeded"), job.describe()
        return (
            job.logs().count(f"attempt {status.get('attempt')} trains") == 2
            and status["phase"] == "Running"
        )

    eventually(trains, "both ranks to train")


def test_a_suspended_job_goes_on_from_the_step_it_was_at(namespace, plugin):
    job = train(namespace, "job", 9, 2, "dcp")
    await_training(job)
    assert "at resumable.py:" in plugin("stacks", "job").stdout.splitlines()[0]
    job.patch(suspend=True)
    job.wait("Suspended")
    job.patch(suspend=False)
    (namespace.folder / "hurry").touch()
    status = job.succeeded()
    assert status["checkpoint"].items() >= {"number": 1, "restoredBy": 2}.items()
    assert "attempt 2 trains from step 0" not in job.logs()
    assert reasons(job)["Restored"] == "attempt 2 starts from checkpoint 1"


def test_a_checkpoint_on_a_pods_own_disk_is_refused(namespace):
    failure = namespace.submit(
        module=namespace.upload(PROBE), checkpoint={"uri": "/tmp/saved/"}
    ).failure()
    assert (failure["reason"], "outlasts the pods" in failure["message"]) == ("InvalidSpec", True)


@pytest.mark.slow
def test_a_deadline_records_the_stacks(namespace, plugin):
    flags = ["--function=sleep", "--env=PROBE_SECONDS=600", "--timeout=20s"]
    assert "rank 0: nanosleep in" in plugin("run", f"--module={PROBE}", *flags, code=1).stderr


@pytest.mark.slow
def test_a_trainer_goes_on_with_one_callback(namespace, plugin, index):
    shutil.copytree(SCRIPTS, plugin.folder / "src")
    (plugin.folder / "requirements.txt").write_text("accelerate\ntransformers")

    def fit(dies):
        done = plugin(
            *("run", "--ranks=2", "--file=src/", "--outputs=out/", f"--env=DIES={dies}"),
            *("--requirements=requirements.txt", f"--env=PIP_INDEX_URL={index.url}"),
            *(
                f"--checkpoint={namespace.uri('{job}/')}",
                "--",
                "python",
                "src/resumable_trainer.py",
            ),
        )
        return json.loads((plugin.folder / "out/1.json").read_text()), done.stdout + done.stderr

    weights, log = fit("yes")
    assert ("attempt 2, step 5" in log, "attempt 2, step 3" in log) == (True, False)
    assert weights == fit("")[0]


def processes_with(pod, word):
    return [pid for pid in processes_of(pod) if word in read_proc(pid, "cmdline")]


class Faults:
    """Each method harms a job that trains."""

    def __init__(self, namespace, job, random_):
        self.namespace, self.job, self.random = namespace, job, random_

    def _pod(self):
        return pod_at(self.job, self.random.randrange(2))

    def _program(self):
        return processes_with(self._pod(), b"resumable.py")[0]

    def kill_a_rank(self):
        os.kill(self._program(), signal.SIGKILL)

    def stop_a_rank(self):
        os.kill(self._program(), signal.SIGSTOP)

    def delete_a_pod(self):
        self.namespace.kubectl("delete", "pod", name_of(self._pod()), "--wait=false")

    def evict_a_pod(self):
        self.namespace.evict(name_of(self._pod()))

    def hang(self):
        (self.namespace.folder / "hang").touch()

    def restart_the_operator_and_kill_a_rank(self):
        program = self._program()
        self.namespace.cluster.kubectl("delete", "pods", *OPERATOR, "--wait=false")
        os.kill(program, signal.SIGKILL)

    def kill_during_a_checkpoint(self):
        program, deadline = self._program(), time.monotonic() + 60
        while not self.namespace.cluster.s3.uploads(self.namespace.uri("")):
            assert time.monotonic() < deadline
        os.kill(program, signal.SIGKILL)


@pytest.mark.slow
def test_training_survives_20_faults_bit_for_bit(namespace, rng):
    random_ = random.Random(int(rng.integers(2**32)))
    kinds = [name for name in vars(Faults) if not name.startswith("_")]
    order = kinds + random_.choices(kinds, k=20 - len(kinds))
    random_.shuffle(order)
    spec = {"backoffLimit": 100, "stallTimeoutSeconds": 15, "spares": 1}
    job = train(namespace, "harmed", 2000, 0.1, "save", **spec)
    for kind in order:
        await_training(job)
        eventually(
            lambda: "restoredBy" not in job.status().get("checkpoint", {"restoredBy": 0}),
            "a checkpoint",
        )
        time.sleep(random_.uniform(0, 1))
        attempt = job.status()["attempt"]
        getattr(Faults(namespace, job, random_), kind)()
        await_attempt(job, attempt + 1)
        print(kind, job.status()["failure"]["reason"], job.status().get("checkpoint"))
    (namespace.folder / "hurry").touch()
    status = job.succeeded()
    print(status["goodput"])
    assert status["checkpoint"]["number"] >= 200
    train(namespace, "calm", 2000, 0, "save").succeeded()
    assert namespace.read("harmed/0") == namespace.read("harmed/1") == namespace.read("calm/0")
    assert namespace.cluster.s3.uploads(namespace.uri("")) == []
