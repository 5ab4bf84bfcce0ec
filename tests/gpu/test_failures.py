"""Faults of kernels and of the network, and ranks that fail or wait while they hold a device."""

import json

import numpy as np
import pytest

from support import BUILD
from support.jobs import run_job
from support.python_jobs import run_source

KERNELS = BUILD / "tests/gpu/kernels.so"
needs_gpu = pytest.mark.usefixtures("gpus")


def run_body(folder, body, **spec):
    """The ranks have made a collective when they come to `body`."""
    source = f"""
        import time
        import numpy as np
        import rankrun

        def main():
            rank, x = rankrun.rank(), np.ones(4, np.float32)
            rankrun.all_reduce(x)
            {body}
            return rankrun.all_reduce(x)
    """
    return run_source(folder, source, ranks=2, outputs=["{rank}.npy"], **spec)


def test_the_next_attempt_has_the_device_again(tmp_path, device):
    body = "assert (rank, rankrun.attempt()) != (1, 1)"
    status = run_body(tmp_path, body, device=device, backoffLimit=1).succeeded().status
    assert status["attempt"] == 2
    assert (status["failure"]["rank"], status["failure"]["reason"]) == (1, "FunctionError")
    assert np.load(tmp_path / "0.npy").tolist() == [2] * 4


def test_calls_that_differ_publish_nothing(tmp_path, device):
    body = "rankrun.all_reduce(x, ['sum', 'max'][rank])"
    assert run_body(tmp_path, body, device=device).failure["reason"] == "CollectiveMismatch"
    assert not list(tmp_path.glob("*.npy"))


def test_an_absent_rank_is_named(tmp_path, device):
    failure = run_body(
        tmp_path, "time.sleep(600 * rank)", device=device, stallTimeoutSeconds=2
    ).failure
    assert (failure["reason"], failure["rank"]) == ("Stall", 1), failure


@needs_gpu
@pytest.mark.parametrize(
    ("function", "kind"),
    [
        ("fault", "address"),
        ("fault", "assert"),
        ("fault", "trap"),
        ("fault_then_reduce", "address"),
    ],
)
def test_a_kernels_fault_is_the_functions(tmp_path, function, kind):
    spec = {"module": KERNELS, "function": function, "arguments": [{"string": kind}]}
    failure = run_job(tmp_path, device="cuda", ranks=2, **spec).failure
    assert (failure["reason"], failure["rank"]) == ("FunctionError", 1), failure


@needs_gpu
def test_so_is_an_assertion_in_pytorchs_kernel(tmp_path):
    source = """
        import torch

        def main():
            return torch.ones(2, device="cuda")[torch.tensor([5], device="cuda")]
    """
    failure = run_source(tmp_path, source, device="cuda", outputs=["out.npy"]).failure
    assert failure["reason"] == "FunctionError", failure
    assert "assert" in failure["message"].lower()


@needs_gpu
def test_an_item_that_spoils_its_context_costs_only_itself(tmp_path):
    names = ["a", "address", "b", "trap", "c", "d", "e"]
    run = run_job(
        tmp_path,
        module=KERNELS,
        function="fault_by_item",
        device="cuda",
        ranks=2,
        items={"names": names, "maxFailed": 2},
        outputs=["{item}.npy"],
    )
    assert run.succeeded().status["attempt"] == 1
    items = json.loads((tmp_path / "job.report.json").read_text())["items"]
    reasons = {item["name"]: item["failure"]["reason"] for item in items if "failure" in item}
    assert reasons == {"address": "FunctionError", "trap": "FunctionError"}
    assert {item["tries"] for item in items} == {1}
    assert [np.load(tmp_path / f"{name}.npy").item() for name in "abcde"] == [1] * 5


@needs_gpu
def test_a_collective_that_never_ends_is_a_stall_of_no_rank(tmp_path, one_gpu):
    """Ranks that share a GPU talk over TCP. Here their connections stay open, and carry nothing."""
    source = """
        import contextlib, os, socket
        import numpy as np
        import rankrun

        KEPT = []

        def silence(descriptor):
            connection = socket.socket(fileno=os.dup(descriptor))
            if connection.family != socket.AF_UNIX and connection.getpeername():
                near, far = socket.socketpair()
                KEPT.extend([connection, near, far])
                os.dup2(near.fileno(), descriptor)

        def main():
            x = np.ones(4, np.float32)
            rankrun.all_reduce(x)
            for name in os.listdir("/proc/self/fd"):
                with contextlib.suppress(OSError):  # It is no connection.
                    silence(int(name))
            assert KEPT
            rankrun.all_reduce(x)
    """
    spec = {"stallTimeoutSeconds": 2, "activeDeadlineSeconds": 60, "env": one_gpu}
    failure = run_source(tmp_path, source, device="cuda", ranks=2, **spec).failure
    assert (failure["reason"], failure.get("rank")) == ("Stall", None), failure


@needs_gpu
@pytest.mark.parametrize("when", ["before", "after"])
def test_a_long_kernel_beside_a_collective_is_no_stall(tmp_path, when):
    run_job(
        tmp_path,
        module=KERNELS,
        function="long_kernel",
        device="cuda",
        ranks=2,
        arguments=[{"string": when}, {"float": 8}],
        outputs=["{rank}.npy"],
        stallTimeoutSeconds=2,  # It is noticed up to 3 s later.
    ).succeeded()
    assert all(np.load(tmp_path / f"{rank}.npy") >= 8 for rank in range(2))


NCCL = """
    import time, torch, torch.distributed as dist, rankrun

    def main():
        dist.init_process_group("nccl", device_id=torch.device(rankrun.device()))
        x = torch.ones(4, device=rankrun.device())
        dist.all_reduce(x)
        x.sum().item()
        {}
        dist.all_reduce(x)
        x.sum().item()
"""


@needs_gpu
def test_a_rank_that_pytorchs_nccl_waits_for_is_named(tmp_path):
    source = NCCL.format("time.sleep(600 * rankrun.rank())")
    failure = run_source(tmp_path, source, ranks=2, device="cuda", stallTimeoutSeconds=15).failure
    assert (failure["reason"], failure["rank"]) == ("Stall", 1), failure
    assert "rank 0: " in failure["stacks"]
    assert "module.py:11" in failure["stacks"]


@needs_gpu
def test_a_long_kernel_before_pytorchs_nccl_is_no_hang(tmp_path):
    source = NCCL.format("torch.cuda._sleep(30 * 10**9)")
    run_source(tmp_path, source, ranks=2, device="cuda", stallTimeoutSeconds=10).succeeded()
