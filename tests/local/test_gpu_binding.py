"""Which GPU each rank, and each framework in it, is told to use."""

import json
import os

import numpy as np
import pytest

from support.fake_gpu import FakeHost
from support.jobs import PROBE, read_shard, write_shard

OUT = ["out/{rank}.json"]
VARIABLES = "json.dump(dict(os.environ), open(os.environ['RANKRUN_OUTPUT'], 'w'))"
JAX = """
def jax_gpus():
    import jax
    from jax._src import xla_bridge
    jax.devices("cpu")
    return xla_bridge._options_from_jax_configs("cuda").get("visible_devices")
"""


def command(code):
    return [os.environ["RANKRUN_PYTHON"], "-c", f"import json, os\n{code}"]


def outputs(folder):
    return [json.loads(path.read_text()) for path in sorted(folder.glob("out/[!j]*.json"))]


def column(rows, *names):
    return [" ".join(row.get(name, "-") for name in names) for row in rows]


def test_a_module_runs_on_a_driver_for_cuda_12(tmp_path):
    data = np.arange(3 << 20, dtype=np.float32)
    write_shard(tmp_path / "in.npy", data, data[:0])
    host = FakeHost(tmp_path, DRIVER=12000)
    host.run(module=PROBE, function="identity", inputs=["in.npy"], outputs=["out.npy"]).succeeded()
    whole, empty = read_shard(tmp_path / "out.npy")
    assert np.array_equal(whole, data)
    assert empty.size == 0


def test_a_command_runs_on_it_too_and_an_older_driver_is_named(tmp_path):
    host = FakeHost(tmp_path, DRIVER=12000)
    host.run(command=["true"]).succeeded()
    host.environ["FAKE_DRIVER"] = "11080"
    assert host.run(command=["true"]).failure["message"] == (
        "device: cuda needs a GPU, but the NVIDIA driver is for CUDA 11.8; "
        "it takes driver 525 or later"
    )


@pytest.mark.parametrize(("driver", "is_named"), [(12040, True), (13000, False)])
def test_an_error_of_cuda_names_a_driver_that_is_too_old_for_the_images(tmp_path, driver, is_named):
    source = "def main(): raise RuntimeError('CUDA will not start')"
    failure = FakeHost(tmp_path, DRIVER=driver).run_source(source).failure
    headline = failure["message"].splitlines()[0]
    assert failure["reason"] == "FunctionError"
    assert ("driver for CUDA 12.4" in headline and "driver 580" in headline) == is_named


@pytest.mark.parametrize(
    ("gpus", "places", "hosts"),
    [
        (4, ["0 3 0", "1 3 0", "2 3 0"], None),
        (2, ["0 2 0", "1 2 0", "0 1 1"], [0, 0, 2]),
        (1, ["0 1 0", "0 1 1", "0 1 2"], [0, 1, 2]),
    ],
)
def test_a_commands_local_rank_is_its_gpu(tmp_path, gpus, places, hosts):
    FakeHost(tmp_path, gpus).run(command=command(VARIABLES), ranks=3, outputs=OUT).succeeded()
    ranks = outputs(tmp_path)
    assert column(ranks, "LOCAL_RANK", "LOCAL_WORLD_SIZE", "GROUP_RANK") == places
    assert column(ranks, "NCCL_SOCKET_IFNAME", "NCCL_NET") == ["=lo Socket"] * 3
    names = column(ranks, "NCCL_HOSTID")
    assert names == ["-"] * 3 if hosts is None else [names.index(name) for name in names] == hosts
    assert column(ranks, "XLA_PYTHON_CLIENT_PREALLOCATE") == ["false" if hosts else "-"] * 3


@pytest.mark.parametrize(
    ("listed", "shown"),
    [
        (None, ["MIG-100", "MIG-101", "MIG-200"]),
        ("MIG-201,MIG-101", ["MIG-201", "MIG-101", "MIG-201"]),
    ],
)
def test_each_rank_is_shown_its_own_mig_slice_as_a_host_of_its_own(tmp_path, listed, shown):
    env = {"CUDA_VISIBLE_DEVICES": listed} if listed else {}
    host = FakeHost(tmp_path, 2, SLICES=2)
    host.run(command=command(VARIABLES), ranks=3, outputs=OUT, env=env).succeeded()
    ranks = outputs(tmp_path)
    assert column(ranks, "CUDA_VISIBLE_DEVICES") == shown
    assert column(ranks, "LOCAL_RANK") == ["0"] * 3
    assert len(set(column(ranks, "NCCL_HOSTID"))) == 3


def test_with_items_the_local_rank_is_the_gpu_too(tmp_path):
    source = """
        def main():
            pathlib.Path(f"began-{rankrun.item()}").touch()
            while len(list(pathlib.Path().glob("began-*"))) < 3:
                time.sleep(0.01)
            return [rankrun.device(), rankrun.local_rank(), driver.fake_current()]
    """
    FakeHost(tmp_path, 3).run_source(
        source, ranks=3, ranksPerPod=3, items={"count": 3}, outputs=["out/{item}.json"]
    ).succeeded()
    assert sorted(outputs(tmp_path)) == [[f"cuda:{gpu}", gpu, gpu] for gpu in range(3)]


def test_jax_keeps_to_the_ranks_gpu_without_being_told(tmp_path):
    host = FakeHost(tmp_path, 2)
    main = "def main(): return [jax_gpus(), os.environ['XLA_PYTHON_CLIENT_PREALLOCATE']]"
    host.run_source(JAX + main, ranks=2, outputs=OUT).succeeded()
    assert outputs(tmp_path) == [[[0], "false"], [[1], "false"]]

    program = command(JAX + "json.dump(jax_gpus(), open(os.environ['RANKRUN_OUTPUT'], 'w'))")
    host.run(command=program, ranks=2, outputs=OUT).succeeded()
    assert outputs(tmp_path) == [[0], [1]]
    host.run(command=program, outputs=OUT).succeeded()
    assert outputs(tmp_path)[0] is None, "a lone rank may use them all"


def test_a_thread_of_the_function_works_on_the_ranks_gpu(tmp_path):
    source = """
        from concurrent.futures import ThreadPoolExecutor

        def work():
            return rankrun.as_numpy(rankrun.all_reduce(np.ones(2, "f"))), driver.fake_current()

        def main():
            return ThreadPoolExecutor().submit(work).result()
    """
    FakeHost(tmp_path).run_source(source, outputs=OUT).succeeded()
    assert outputs(tmp_path) == [[[1, 1], -1]]


@pytest.mark.parametrize("use", ["return x", "rankrun.all_reduce(x)"])
def test_a_tensor_on_another_gpu_is_an_error(tmp_path, use):
    source = f"""
        class OnGpu0:
            def __dlpack_device__(self): return 2, 0
            def __dlpack__(self, **_): return np.ones(2, "f").__dlpack__()

        def main():
            x = OnGpu0()
            {use}
            return 1
    """
    failure = FakeHost(tmp_path, 2).run_source(source, ranks=2, outputs=["{rank}.npy"]).failure
    assert (failure["reason"], failure["rank"]) == ("FunctionError", 1)
    assert "a tensor is on cuda:0, but this rank's GPU is cuda:1" in failure["message"]
