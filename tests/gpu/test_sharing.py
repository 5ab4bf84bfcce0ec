"""What modules, commands and frameworks see where ranks share a GPU."""

import json

import pytest

from support.jobs import run_job
from support.python_jobs import returned_by

pytestmark = pytest.mark.usefixtures("gpus")


def assert_each_poses_as_a_host(environments):
    assert [each["LOCAL_RANK"] for each in environments] == ["0", "0"]
    assert len({each["NCCL_HOSTID"] for each in environments}) == 2
    assert [each["NCCL_SOCKET_IFNAME"] for each in environments] == ["=lo", "=lo"]


def test_a_modules_local_rank_is_its_gpu(tmp_path, one_gpu):
    source = """
        import os
        import rankrun

        def main():
            return [rankrun.local_rank(), rankrun.device(), dict(os.environ)]
    """
    seen = returned_by(tmp_path, source, ranks=2, ranksPerPod=2, device="cuda", env=one_gpu)
    assert [each[:2] for each in seen] == [[0, "cuda:0"]] * 2
    assert_each_poses_as_a_host([each[2] for each in seen])


def test_so_is_a_commands(tmp_path, python, one_gpu):
    script = "import json, os; json.dump(dict(os.environ), open(os.environ['RANKRUN_OUTPUT'], 'w'))"
    spec = {"ranks": 2, "device": "cuda", "env": one_gpu, "outputs": ["{rank}.json"]}
    run_job(tmp_path, command=[python, "-c", script], **spec).succeeded()
    files = [tmp_path / f"{rank}.json" for rank in range(2)]
    assert_each_poses_as_a_host([json.loads(file.read_text()) for file in files])


def test_jax_by_itself_has_the_ranks_gpu_and_leaves_its_memory(tmp_path):
    source = """
        import ctypes
        import jax
        import rankrun

        def free_share():
            rankrun.barrier()
            free, total = ctypes.c_size_t(), ctypes.c_size_t()
            driver = ctypes.CDLL("libcuda.so.1")
            assert driver.cuMemGetInfo_v2(ctypes.byref(free), ctypes.byref(total)) == 0
            rankrun.barrier()
            return free.value / total.value

        def main():
            before = free_share()
            x = (jax.numpy.arange(3.0) + rankrun.rank()).block_until_ready()
            return {
                "taken": before - free_share(),
                "devices": jax.device_count(),
                "is_own": rankrun.device() == f"cuda:{x.device.local_hardware_id}",
                "sum": (total := rankrun.all_reduce(x)),
                "stays": jax.dlpack.from_dlpack(total).device == x.device,
            }
    """
    for seen in returned_by(tmp_path, source, ranks=2, device="cuda"):
        assert seen.pop("taken") < 0.25  # To preallocate is to take 0.75.
        assert seen == {"devices": 1, "is_own": True, "sum": [1, 3, 5], "stays": True}
