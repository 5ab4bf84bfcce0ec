"""After a failure all ranks run again, and the outputs come from one attempt."""

import json
import os
import signal
from datetime import datetime

import numpy as np
import pytest

from support.http_server import HttpServer
from support.jobs import PROBE, files_in, read_shard, run_job, write_shard
from support.processes import BackgroundRun
from support.waiting import wait_until


@pytest.fixture
def job(tmp_path):
    """Makes the spec of three ranks in two pods whose first attempts meet a fault."""
    for rank in range(3):
        write_shard(tmp_path / f"in/{rank}.npy", np.float32([rank]))

    def spec(fault, attempts=1, rank=1):
        env = {"FAULT": fault, "ATTEMPTS": attempts, "RANK": rank, "FOLDER": tmp_path}
        return {
            "module": PROBE,
            "function": "recover",
            "ranks": 3,
            "ranksPerPod": 2,
            "inputs": ["in/{rank}.npy"],
            "outputs": ["out/{rank}.npy"],
            "env": {f"PROBE_{name}": value for name, value in env.items()},
            "backoffLimit": None,
        }

    return spec


def assert_outputs_of(attempt, folder):
    for rank in range(3):
        total, facts = read_shard(folder / f"out/{rank}.npy")
        assert (total.tolist(), facts[4]) == ([6], attempt)
    assert json.loads((folder / "out/job.report.json").read_text())["attempt"] == attempt
    assert len(list((folder / "out").iterdir())) == 4


@pytest.mark.parametrize(
    ("fault", "reason"),
    [("throw", "FunctionError"), ("kill", "Signal"), ("exit0", "EarlyExit"), ("stop", "Stall")],
)
def test_a_failed_rank_restarts_all(tmp_path, job, fault, reason):
    run = run_job(tmp_path, **job(fault)).succeeded()
    assert_outputs_of(2, tmp_path)
    assert run.status["failure"].items() >= {"reason": reason, "rank": 1}.items()
    assert (run.status["failures"], run.status.get("replacedPods")) == (1, None)
    assert "restarting as attempt 2: rank 1 in pod job-0" in run.stderr


def test_the_limit_ends_the_job_after_growing_pauses(tmp_path, job):
    run = run_job(tmp_path, **job("segv", attempts=99, rank=2))
    assert (run.failure["rank"], run.status["attempt"], run.status["failures"]) == (2, 4, 4)
    start, restart = (
        datetime.fromisoformat(run.status[key]) for key in ("startTime", "restartTime")
    )
    assert (restart - start).total_seconds() >= 0 + 1 + 2
    assert not files_in(tmp_path / "out")


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"function": "absent"}, "BadModule"),
        ({"inputs": ["job.yaml"] * 3}, "BadInput"),
        ({"device": "cuda", "env": {"CUDA_VISIBLE_DEVICES": ""}}, "DeviceError"),
    ],
)
def test_an_error_that_cannot_heal_is_not_retried(tmp_path, job, change, reason):
    run = run_job(tmp_path, **job("throw", attempts=0) | change)
    assert run.failure["reason"] == reason
    assert run.status["attempt"] == 1


def test_what_was_fetched_is_used_again_unspoilt(tmp_path, job):
    with HttpServer() as server:
        server.objects = {
            f"/{path.name}": path.read_bytes() for path in [PROBE, *tmp_path.glob("in/*")]
        }
        remote = {"module": f"{server.url}/probe.so", "inputs": [server.url + "/{rank}.npy"]}
        run_job(tmp_path, **job("hold", attempts=0) | remote).succeeded()
        once = len(server.requests)
        spec = job("hold") | remote
        with BackgroundRun(tmp_path, **spec) as run:
            wait_until(lambda: len(list(tmp_path.glob("held-*"))) == 3)
            os.kill(run.generations()[2][0], signal.SIGKILL)
            run.finish().succeeded()
        assert len(server.requests) == 2 * once
    assert_outputs_of(2, tmp_path)


@pytest.mark.parametrize(
    ("pod", "number"),
    [(0, signal.SIGKILL), (1, signal.SIGKILL), (1, signal.SIGTERM), (0, signal.SIGSTOP)],
)
def test_a_lost_pod_is_replaced_alone(tmp_path, job, pod, number):
    with BackgroundRun(tmp_path, **job("hold")) as run:
        wait_until(lambda: len(list(tmp_path.glob("held-*"))) == 3)
        os.kill(run.generations()[0][pod], number)
        status = run.finish().succeeded().status
        wait_until(lambda: not run.survivors())

    assert_outputs_of(2, tmp_path)
    assert status["failure"].items() >= {"reason": "PodLost", "pod": f"job-{pod}"}.items()
    assert (status["failures"], status["replacedPods"]) == (1, [{"index": pod, "generation": 1}])
    assert not list(run.scratch.iterdir())


def test_a_command_resumes_from_its_own_checkpoint(tmp_path):
    script = "echo $RANKRUN_ATTEMPT >> steps; [ $RANKRUN_ATTEMPT = 2 ] && cp steps $RANKRUN_OUTPUT"
    run_job(tmp_path, command=["sh", "-c", script], outputs=["out"], backoffLimit=1).succeeded()
    assert (tmp_path / "out").read_text() == "1\n2\n"


def test_fetched_files_that_an_attempt_spoilt_are_fetched_again(tmp_path):
    script = """
        cat a b $RANKRUN_INPUT >> seen
        echo spoilt | tee $RANKRUN_INPUT >> a; rm b
        [ $RANKRUN_ATTEMPT = 2 ] && cp seen $RANKRUN_OUTPUT"""
    with HttpServer() as server:
        server.objects = {f"/{name}": name.encode() for name in "abc"}
        spec = {"files": [{"uri": f"{server.url}/{name}"} for name in "ab"], "backoffLimit": 1}
        spec |= {"inputs": [f"{server.url}/c"], "outputs": ["out"]}
        run_job(tmp_path, command=["sh", "-c", script], **spec).succeeded()
    assert (tmp_path / "out").read_text() == "abcabc"
