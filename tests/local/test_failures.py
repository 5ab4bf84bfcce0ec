"""A job that fails names its cause, and leaves the outputs as they were."""

import numpy as np
import pytest

from support.jobs import ALLREDUCE, PROBE, files_in, run_job, write_shard


@pytest.fixture
def fail(tmp_path):
    """Runs a job of three ranks over earlier outputs, and returns its failure."""
    for rank in range(3):
        write_shard(tmp_path / f"in/{rank}.npy", np.float32([rank]))
    (tmp_path / "out").mkdir()
    earlier = {"0.npy": b"earlier output", "job.report.json": b"earlier report"}
    for name, content in earlier.items():
        (tmp_path / "out" / name).write_bytes(content)

    def run(**spec):
        shards = {"ranks": 3, "inputs": ["in/{rank}.npy"], "outputs": ["out/{rank}.npy"]}
        done = run_job(tmp_path, **{"module": PROBE, **shards, **spec})
        out = tmp_path / "out"
        assert {name: (out / name).read_bytes() for name in files_in(out)} == earlier
        assert f"{done.failure['reason']}: {done.failure['message']}" in done.stderr
        return done.failure

    return run


@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        ("throw", {"reason": "FunctionError"}),
        ("segv", {"reason": "Signal", "signal": "SIGSEGV"}),
        ("abort", {"reason": "Signal", "signal": "SIGABRT"}),
        ("kill", {"reason": "Signal", "signal": "SIGKILL"}),
        ("exit0", {"reason": "EarlyExit", "exitCode": 0}),
        ("exit3", {"reason": "EarlyExit", "exitCode": 3}),
    ],
)
def test_the_rank_at_fault_is_named_while_its_peers_wait(fail, fault, expected):
    failure = fail(function="fail", env={"PROBE_RANK": 2, "PROBE_FAULT": fault})
    facts = {key: failure[key] for key in failure.keys() - {"message", "node", "stacks"}}
    assert facts == {"rank": 2, "pod": "job-2", **expected}


def test_a_missing_shard(fail, tmp_path):
    (tmp_path / "in/1.npy").unlink()
    failure = fail(module=ALLREDUCE)
    assert (failure["reason"], failure["rank"]) == ("BadInput", 1)
    assert str(tmp_path / "in/1.npy") in failure["message"]


def test_a_missing_function(fail):
    failure = fail(function="identitty")
    assert failure["reason"] == "BadModule"
    assert 'did you mean "identity"?' in failure["message"]
    assert "whoami" in failure["message"]


def test_a_wrong_digest(fail):
    failure = fail(function="identity", moduleSha256="0" * 64)
    assert failure["reason"] == "BadModule"
    assert f"spec.moduleSha256 is {'0' * 64}" in failure["message"]


@pytest.mark.parametrize("content", [None, b"", b"int main() {}\n"])
def test_a_module_that_is_no_library(fail, tmp_path, content):
    if content is not None:
        (tmp_path / "module.so").write_bytes(content)
    failure = fail(module="module.so")
    assert failure["reason"] == "BadModule"
    assert str(tmp_path / "module.so") in failure["message"]


def test_one_output_that_cannot_be_written_holds_back_all(fail):
    failure = fail(module=ALLREDUCE, outputs=["out/0.npy", "out/1.npy", "in/0.npy/2.npy"])
    assert (failure["reason"], failure["rank"]) == ("StorageError", 2)
    assert "in/0.npy/2.npy" in failure["message"]


def test_the_active_deadline(fail):
    failure = fail(function="sleep", env={"PROBE_SECONDS": 3600}, activeDeadlineSeconds=1)
    assert failure.keys() - {"stacks"} == {"reason", "message"}
    assert failure["reason"] == "DeadlineExceeded"


def test_cuda_never_falls_back_to_the_cpu(fail):
    failure = fail(module=ALLREDUCE, device="cuda", env={"CUDA_VISIBLE_DEVICES": ""})
    assert failure["reason"] == "DeviceError"
    assert "GPU" in failure["message"]
