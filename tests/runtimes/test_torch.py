"""PyTorch and what is built on it, unchanged. Each launch imports it, so each checks much."""

import json
import os
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

from support import ROOT
from support.jobs import read_shard, run_job, write_shard
from support.python_jobs import returned_by, run_source

DDP = Path(__file__).parent / "python/ddp.py"


def assert_trains(folder, device, **program):
    spec = {"ranks": 2, "device": device, "env": {"USE_GPU": int(device == "cuda")}}
    run_job(folder, outputs=["out{rank}.json"], **spec, **program).succeeded()
    for rank in range(2):
        found = json.loads((folder / f"out{rank}.json").read_text())
        assert found["together"] == pytest.approx(found["alone"], abs=1e-5)
        assert found["together"] != pytest.approx(found["initial"], abs=1e-3)
        assert 1 <= found["threads"] <= max(1, len(os.sched_getaffinity(0)) // 2)


def test_distributed_data_parallel_in_the_function(tmp_path, device):
    assert_trains(tmp_path, device, module=DDP)


def test_a_torchrun_script_as_the_command(tmp_path, python, device):
    assert_trains(tmp_path, device, command=[python, DDP])


def test_pytest_as_the_command(tmp_path, python):
    (tmp_path / "test_ranks.py").write_text(
        "import os\ndef test_first(): assert os.environ['RANK'] == '0'"
    )
    command = [python, "-m", "pytest", "-q", "-p", "no:cacheprovider", tmp_path / "test_ranks.py"]
    assert "[rank 0] 1 passed" in run_job(tmp_path, command=command).succeeded().stderr
    failure = run_job(tmp_path, command=command, ranks=2).failure
    assert (failure["rank"], failure["exitCode"]) == (1, 1)


def test_losing_a_rank_is_not_the_functions_fault(tmp_path):
    source = """
        import torch
        import torch.distributed as dist

        def main():
            dist.init_process_group("gloo")
            dist.barrier()
            if dist.get_rank() == 1:
                return dist.destroy_process_group()
            dist.all_reduce(torch.ones(1))
    """
    failure = run_source(tmp_path, source, ranks=2).failure
    assert (failure["rank"], failure["reason"]) == (1, "Stall")


def test_arrays_of_torch_and_jax_are_results(tmp_path):
    source = """
        import jax.numpy as jnp
        import torch
        import rankrun
        from rankrun._arrays import as_tensor

        def main():
            grid = torch.arange(6.0).reshape(2, 3)
            assert as_tensor(grid).address == grid.data_ptr()
            return (
                grid.T,
                grid[1, 1:],
                grid.clone().requires_grad_().sum(),
                grid > 2,
                torch.tensor([1j]).conj(),
                torch.empty(0, 2),
                rankrun.all_reduce(grid[:, 0]),
                jnp.arange(3) * 2,
                grid.bfloat16(),
                jnp.ones(2, jnp.bfloat16),
            )
    """
    run_source(tmp_path, source, outputs=["out.npy"], env={"JAX_PLATFORMS": "cpu"}).succeeded()
    *found, ours, theirs = read_shard(tmp_path / "out.npy")
    grid = np.arange(6, dtype="float32").reshape(2, 3)
    expected = [grid.T, grid[1, 1:], grid.sum(), grid > 2, np.complex64([-1j])]
    expected += [np.empty((0, 2), "float32"), grid[:, 0], np.int32([0, 2, 4])]
    for one, other in zip(found, expected, strict=True):
        np.testing.assert_array_equal(one, other, strict=True)
    assert ours.view(ml_dtypes.bfloat16).tolist() == grid.tolist()
    assert theirs.view(ml_dtypes.bfloat16).tolist() == [1, 1]


def test_torch_xla_replicates_over_its_devices(tmp_path):
    source = """
        import multiprocessing
        import torch
        import torch_xla
        import torch_xla.runtime as xr
        import rankrun

        def replica(index, results):
            x = torch.tensor([index, 10.0 * (rankrun.rank() + 1)]).to(torch_xla.device())
            results[xr.global_ordinal()] = [str(x.device), xr.world_size(), (x @ x).item()]

        def main():
            with multiprocessing.Manager() as manager:
                results = manager.dict()
                torch_xla.launch(replica, args=(results,))
                return [results[ordinal] for ordinal in sorted(results)]
    """
    prefix = ROOT / ".deps/torch-xla"
    env = {"PJRT_DEVICE": "CPU", "CPU_NUM_DEVICES": 3, "RANKRUN_PYTHON": prefix / "bin/python"}
    env["LD_LIBRARY_PATH"] = prefix / "lib"  # torch_xla's wheel does not find libpython by itself.
    assert returned_by(tmp_path, source, env=env) == [
        [[f"xla:{i}", 3, 100 + i * i] for i in range(3)]
    ]


@pytest.mark.usefixtures("gpus")
def test_tensors_stay_on_the_gpu_and_follow_its_streams(tmp_path):
    write_shard(tmp_path / "in.npy", np.eye(3, k=1, dtype="float32"))
    source = """
        import torch
        import rankrun

        def main(array):
            x = torch.from_dlpack(array)
            assert (x.data_ptr(), str(x.device)) == (array.address, rankrun.device())
            with torch.cuda.stream(torch.cuda.Stream()):
                torch.cuda._sleep(10**8)
                doubled = rankrun.all_reduce(x * 2)
            return doubled, (x + 1).T
    """
    run_source(tmp_path, source, device="cuda", inputs=["in.npy"], outputs=["out.npy"]).succeeded()
    expected = [2 * np.eye(3, k=1), np.eye(3, k=-1) + 1]
    np.testing.assert_array_equal(read_shard(tmp_path / "out.npy"), expected)


@pytest.mark.two_gpus
def test_nvfuser_gathers_with_its_own_communicator(tmp_path, gpus):
    if gpus < 2:
        pytest.skip("nvFuser needs a GPU for each rank")
    python = os.environ.get("RANKRUN_NVFUSER_PYTHON")
    if python is None:
        pytest.skip("RANKRUN_NVFUSER_PYTHON names no Python with nvFuser and its PyTorch")
    source = """
        import nvfuser_direct as nvfuser
        import torch

        def main():
            ranks = nvfuser.multidevice.Communicator.instance()
            with nvfuser.FusionDefinition() as definition:
                part = definition.define_tensor(
                    [ranks.size(), 3], contiguity=True, dtype=nvfuser.DataType.Float
                )
                whole = definition.ops.set(part)
                definition.add_output(whole)
                for tensor in (part, whole):
                    tensor.set_device_mesh(nvfuser.multidevice.DeviceMesh(range(ranks.size())))
                part.axis(0).parallelize(nvfuser.ParallelType.mesh_x)
            executor = nvfuser.multidevice.MultiDeviceExecutor(
                definition.fusion, nvfuser.multidevice.MultiDeviceExecutorParams()
            )
            own = torch.full((1, 3), ranks.rank() + 1.0, device=f"cuda:{ranks.local_rank()}")
            return executor.run([own])[0]
    """
    found = returned_by(
        tmp_path, source, ranks=2, device="cuda", environ={"RANKRUN_PYTHON": python}
    )
    assert found == [[[1, 1, 1], [2, 2, 2]]] * 2
