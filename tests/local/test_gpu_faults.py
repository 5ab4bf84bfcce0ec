"""Whose fault a failure on a GPU is, and what follows from it."""

import json
import socket

import pytest

from support.fake_gpu import ECC_UNCORRECTABLE, ILLEGAL_ADDRESS, FakeHost

THIS_NODE = [socket.gethostname()]
ITEMS = {"items": {"count": 6}, "outputs": ["out/{item}.json"]}


def blame(run):
    return run.failure["reason"], run.failure.get("rank"), run.status.get("badNodes")


def test_with_no_working_gpu_the_job_fails_at_once(tmp_path):
    host = FakeHost(tmp_path, 3)
    host.break_gpus(0, 1, 2)
    for more in ({}, {"items": {"count": 2}}):
        run = host.run(command=["true"], ranks=3, ranksPerPod=2, backoffLimit=3, **more)
        assert (run.failure["reason"], run.status["attempt"]) == ("DeviceError", 1)
        assert "does not bind: cannot make a CUDA context" in run.failure["message"]


def test_with_one_the_job_tries_until_its_restarts_run_out(tmp_path):
    host = FakeHost(tmp_path, 3)
    host.break_gpus(1, 2)
    run = host.run(command=["true"], ranks=3, ranksPerPod=3, backoffLimit=1)
    assert blame(run) == ("DeviceError", 1, THIS_NODE)
    assert run.status["attempt"] == 2


@pytest.mark.parametrize(
    ("status", "then", "reason", "nodes"),
    [
        (ILLEGAL_ADDRESS, "return", "FunctionError", None),
        (ILLEGAL_ADDRESS, "raise RuntimeError('from PyTorch')", "FunctionError", None),
        (ECC_UNCORRECTABLE, "return", "DeviceError", THIS_NODE),
        (ECC_UNCORRECTABLE, "raise RuntimeError('from PyTorch')", "DeviceError", THIS_NODE),
    ],
)
def test_only_the_hardwares_fault_marks_the_node(tmp_path, status, then, reason, nodes):
    source = f"""
        def main():
            if rankrun.rank() == 1:
                driver.fake_spoil({status})
                {then}
    """
    run = FakeHost(tmp_path, 2).run_source(source, ranks=2)
    assert blame(run) == (reason, 1, nodes)


@pytest.mark.parametrize(
    ("fault", "words"), [("ecc", "uncorrectable memory error"), ("lost", "fallen off the bus")]
)
@pytest.mark.parametrize("kind", ["crash", "command"])
def test_a_fault_that_only_the_driver_tells_of_is_found(tmp_path, kind, fault, words):
    host = FakeHost(tmp_path, 2)
    if kind == "crash":
        source = f"def main(): rankrun.rank() and (break_gpu('{fault}'), os.abort())"
        run = host.run_source(source, ranks=2)
    else:
        script = f"[ $RANK = 0 ] || {{ echo {fault} >$FAKE_GPU_FAULTS/1; exit 3; }}"
        run = host.run(command=["sh", "-c", script], ranks=2)
    assert blame(run) == ("DeviceError", 1, THIS_NODE)
    assert words in run.failure["message"]


def test_another_gpus_fault_does_not_excuse_a_rank(tmp_path):
    script = "[ $RANK = 0 ] || { echo ecc >$FAKE_GPU_FAULTS/0; exit 3; }"
    run = FakeHost(tmp_path, 2).run(command=["sh", "-c", script], ranks=2)
    assert blame(run) == ("FunctionError", 1, None)


def gpus_of_items(folder):
    return [json.loads((folder / f"out/{item}.json").read_text()) for item in range(6)]


def test_items_go_on_without_a_group_whose_gpu_does_not_bind(tmp_path):
    host = FakeHost(tmp_path, 2)
    host.break_gpus(0)
    run = host.run_source("def main(): return rankrun.device()", ranks=2, **ITEMS).succeeded()
    assert gpus_of_items(tmp_path) == ["cuda:1"] * 6
    assert (run.status["attempt"], run.status["badNodes"]) == (1, THIS_NODE)
    assert run.status["failure"]["reason"] == "DeviceError"
    assert "its group gets no more items" in run.stderr


def test_the_item_of_a_gpu_that_fails_is_not_charged_for_it(tmp_path):
    source = f"""
        def main():
            if rankrun.local_rank() == 1:
                pathlib.Path("failed").touch()
                driver.fake_spoil({ECC_UNCORRECTABLE})
            while not os.path.exists("failed"):
                time.sleep(0.01)
            return rankrun.device()
    """
    run = FakeHost(tmp_path, 2).run_source(source, ranks=2, ranksPerPod=2, **ITEMS).succeeded()
    assert gpus_of_items(tmp_path) == ["cuda:0"] * 6
    assert (run.status["attempt"], run.status["badNodes"]) == (1, THIS_NODE)


def test_when_no_group_is_left_the_next_attempt_does_the_rest(tmp_path):
    source = f"""
        def main():
            if (rankrun.attempt(), rankrun.item()) == (1, "4"):
                driver.fake_spoil({ECC_UNCORRECTABLE})
            return rankrun.attempt()
    """
    run = FakeHost(tmp_path).run_source(source, backoffLimit=1, **ITEMS).succeeded()
    assert (run.status["failures"], run.status["items"]["succeeded"]) == (1, 6)
    assert gpus_of_items(tmp_path)[4] == 2


def test_an_items_own_fault_restarts_its_group_on_the_same_gpu(tmp_path):
    source = f"""
        def main():
            if rankrun.item() == "2":
                driver.fake_spoil({ILLEGAL_ADDRESS})
            return 1
    """
    spec = ITEMS | {"items": {"count": 6, "maxFailed": 1}}
    run = FakeHost(tmp_path).run_source(source, **spec).succeeded()
    assert run.status["items"] == {"total": 6, "succeeded": 5, "failed": 1}
    assert (run.status["attempt"], run.status.get("badNodes")) == (1, None)


def test_a_collective_that_never_ends_is_a_stall_of_no_rank(tmp_path):
    source = "def main(): rankrun.all_reduce(np.ones(4, 'f'))"
    run = FakeHost(tmp_path, 2, FABRIC_HANGS=1).run_source(source, ranks=2, stallTimeoutSeconds=2)
    assert blame(run) == ("Stall", None, None)
    assert run.failure["message"].startswith(
        "for more than 2 s, ranks 0, 1 have been in all_reduce(4 float32, sum), call 1 of the world"
    )


def test_a_long_kernel_before_a_collective_is_none(tmp_path):
    source = "def main(): driver.fake_work(5); rankrun.barrier()"
    FakeHost(tmp_path, 2).run_source(source, ranks=2, stallTimeoutSeconds=1).succeeded()
