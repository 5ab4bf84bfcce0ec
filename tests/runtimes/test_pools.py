"""Every runtime and framework, called from Python on a local pool."""

import textwrap

import pytest

from support import BUILD, ROOT
from support.client import run_script

MODULES = BUILD / "tests/runtimes"
PRELUDE = """
import os, sys
import numpy as np
import rankrun
from numpy.testing import assert_allclose, assert_array_equal
DEVICE, MODULES, BUILD, ROOT = sys.argv[1:]

def fails(call, *arguments):
    try:
        call(*arguments)
    except rankrun.RankError as error:
        return f"{error.reason}: {error.message}"
"""


@pytest.fixture
def check(python, tmp_path):
    def run(body, device="cpu"):
        source = PRELUDE + textwrap.dedent(body) + "\nprint('checked')"
        output = run_script(tmp_path, source, device, MODULES, BUILD, ROOT, python=python)
        assert output.endswith("checked\n")

    return run


def test_values_stay_on_the_device_and_a_library_reduces_them(check, device):
    body = """
        with rankrun.local(ranks=2, device=DEVICE) as pool:
            w = pool.put(rankrun.sharded(np.arange(8, dtype=np.float32)))
            assert pool.run(lambda w: str(getattr(w, "device")), w) == [DEVICE] * 2
            allreduce = rankrun.module(f"{BUILD}/examples/allreduce.so")
            assert_array_equal(pool.run(allreduce, w, keep=True).get(), [[4, 6, 8, 10]] * 2)
            assert pool.benchmark(allreduce, w, min_repeat_ms=1).median > 0
            assert_array_equal(list(pool.map(allreduce, [np.ones(2)] * 3)), np.ones((3, 2)))
            assert "SIGABRT" in fails(pool.run, os.abort)
            assert_array_equal(pool.run(allreduce, np.ones(2)), [[2, 2]] * 2)
    """
    check(body, device)


def test_tvm_modules_return_their_results_or_their_arguments(check, device):
    body = """
        with rankrun.local(device=DEVICE) as pool:
            model = rankrun.module(f"{MODULES}/model-{DEVICE}.tar")
            [(y, e, is_more)] = pool.run(model, np.ones((1, 3), "f"), np.float32([1, 1]))
            assert_array_equal(y, [[7, 10]])
            assert is_more.dtype == bool
            assert "does not take these arguments" in fails(pool.run, model, np.ones(3))
            assert "found dict" in fails(pool.run, model, {})
            wrong = rankrun.module(f"{MODULES}/model-{DEVICE}.so", "mian")
            assert 'did you mean "main"' in fails(pool.run, wrong)
    """
    check(body, device)


def test_a_library_takes_plain_values_and_is_read_again_when_it_changes(check):
    check("""
        import shutil
        with rankrun.local(ranks=2) as pool:
            along = rankrun.module(f"{BUILD}/tests/modules/probe.so", "along")
            for scale in 0.5, np.float32(3):
                total, _ = pool.run(along, np.ones(1), "ranks", scale, 1, True)[0]
                assert total == 2 * scale + 1
            increment = rankrun.module(f"{MODULES}/counter.tar", "increment")
            [x, _] = pool.run(increment, np.ones(4, "f"))
            assert_array_equal(x, [2] * 4)

            shutil.copy(f"{BUILD}/tests/modules/probe.so", "own.so")
            own = rankrun.module("own.so")
            assert 'no function "main"' in fails(pool.run, own, np.ones(1))
            shutil.copy(f"{BUILD}/examples/allreduce.so", "own.so")
            assert pool.run(own, np.ones(1)) == [2, 2]

            os.rename("own.so", "own.bin")
            assert "tells no runtime" in fails(pool.run, rankrun.module("own.bin"))
            assert pool.run(rankrun.module("own.bin", runtime="tvm"), np.ones(1)) == [2, 2]
    """)


def test_the_ranks_fetch_a_uri(check):
    check("""
        import functools, http.server, threading
        files = functools.partial(http.server.SimpleHTTPRequestHandler, directory=BUILD)
        server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), files)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        folder = f"http://127.0.0.1:{server.server_port}/examples"
        with rankrun.local(ranks=2) as pool:
            assert pool.run(rankrun.module(f"{folder}/allreduce.so"), np.ones(1)) == [2, 2]
            error = fails(pool.run, rankrun.module(f"{folder}/absent.so?secret"))
            assert error.startswith("BadModule") and "secret" not in error, error
    """)


def test_iree_takes_the_compilers_bytes(check, device):
    body = """
        with rankrun.local(ranks=4, device=DEVICE) as pool:
            content = open(f"{MODULES}/functions-{DEVICE}.vmfb", "rb").read()
            twice, x = rankrun.module(content, "twice"), np.ones((2, 3), "f")
            y = pool.run(twice, x, keep=True)
            assert_array_equal(pool.run(twice, y)[3], 4 * x)
            assert pool.benchmark(twice, y, min_repeat_ms=1).median > 0
            share = f"{BUILD}/examples/iree/share.vmfb"
            share = f"{MODULES}/share-cuda.vmfb" if DEVICE == "cuda" else share
            assert_allclose(pool.run(rankrun.module(share), np.ones(4, "f")), np.full((4, 4), 0.25))
    """
    check(body, device)


def test_xla_modules_and_jax_functions_take_turns(check, device):
    body = """
        os.environ["JAX_PLATFORMS"] = "cpu" if DEVICE == "cpu" else "cuda,cpu"
        os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
        import jax, jax.numpy as jnp

        def total(x):
            rankrun.init_jax()
            return jax.process_count(), jnp.sum(jnp.asarray(x)), jnp.ones(1).dtype.name

        shape = jax.ShapeDtypeStruct((2,), np.float32)
        exported = jax.export.export(jax.jit(jnp.negative), platforms=[DEVICE])(shape)
        with rankrun.local(ranks=4, device=DEVICE) as pool:
            assert_array_equal(pool.run(rankrun.module(exported), jnp.ones(2))[1], [-1, -1])
            count, y, dtype = pool.run(total, jnp.arange(3))[0]
            assert (count, type(y), y, dtype) == (4, np.ndarray, 3, "float32")
            share = rankrun.module(f"{ROOT}/manifests/examples/iree/share.mlir")
            assert_allclose(pool.run(share, np.ones(4, "f")), np.full((4, 4), 0.25))
    """
    check(body, device)


def test_pytorch_and_mpi4py_work_as_in_a_job(check, device):
    body = """
        import torch, torch.distributed as dist

        def reduce(x):
            if not dist.is_initialized():
                dist.init_process_group("gloo" if DEVICE == "cpu" else "nccl")
            assert str(x.device) == rankrun.device()
            dist.all_reduce(x)
            return {"sum": x}

        def crash(x):
            rankrun.rank() == 1 and os.abort()
            return reduce(x)

        def with_mpi():
            from mpi4py import MPI
            return MPI.COMM_WORLD.allreduce(1)

        with rankrun.local(ranks=2, device=DEVICE, preload=["torch"]) as pool:
            for _ in range(2):
                y = pool.run(reduce, rankrun.sharded(torch.arange(4.0)))[0]["sum"]
                assert (type(y), y.tolist()) == (np.ndarray, [2, 4])
                assert pool.run(with_mpi) == [2, 2]
                assert fails(pool.run, crash, torch.ones(1)).startswith("Signal")
            assert [y[0]["sum"] for y in pool.map(reduce, [torch.ones(1)], ranks_each=2)] == [2]

            odd = torch.tensor([[1.5, 2]]).bfloat16().T, torch.tensor(3), torch.empty(0, 2)
            back = pool.run(lambda *tensors: tensors, *odd)[0]
            assert [(y.dtype.name, y.tolist()) for y in back] == [
                ("bfloat16", [[1.5], [2]]), ("int64", 3), ("float32", [])]
            x = torch.ones(2, requires_grad=True)
            [slope] = pool.run(lambda x: torch.autograd.grad((x * x).sum(), x), x)[0]
            assert_array_equal(slope, [2, 2])
            layer = torch.nn.Linear(2, 2)
            assert torch.equal(pool.run(lambda layer: layer, layer)[0].weight, layer.weight)
            assert pool.run(lambda x: x.is_sparse, torch.eye(2).to_sparse()) == [True, True]
    """
    check(body, device)


def test_tvms_runners_return_what_its_own_do(check):
    check("""
        import tvm, tvm.testing.runner
        from tvm import te
        from tvm.s_tir.meta_schedule.runner import EvaluatorConfig

        a = te.placeholder((8,), name="a")
        b = te.compute(a.shape, lambda i: a[i] * 2, name="b")
        compiled = tvm.compile(te.create_prim_func([a, b]), "llvm")
        config = EvaluatorConfig(number=2, repeat=3, min_repeat_ms=0)
        given = [np.arange(8, dtype="f"), tvm.runtime.tensor(np.zeros(8, "f"))]
        export = lambda mod, path: mod.export_library(path)
        run = tvm.testing.runner.local_run
        theirs, timing = run(compiled.mod, "cpu", given, config, export, "so")

        with rankrun.local(ranks=2) as pool:
            for arguments, ours in (
                rankrun.tvm.local_run(compiled.mod, "cpu", given, config),
                rankrun.tvm.rpc_run(compiled.mod, "cpu", given, config, pool, export, "so"),
            ):
                assert type(arguments) is list
                assert_array_equal(arguments, theirs)
                assert (type(ours), len(ours.results)) == (type(timing), 3)
            assert_array_equal(pool.run(rankrun.module(compiled), *given)[1], theirs)

            # TVM's own package and rankrun's runtime, in one process and in either order.
            def own():
                import tvm
                return float(tvm.runtime.tensor(np.ones(1, "f")).numpy()[0])

            assert pool.run(own) == [1, 1]
            assert list(pool.map(lambda _: own(), [0, 0])) == [1, 1]
        with rankrun.local() as pool:
            pool.run(own)
            assert_array_equal(pool.run(rankrun.module(compiled), *given)[0], theirs)
    """)


def test_the_runner_measures_candidates_and_a_bad_one_costs_only_itself(check):
    check("""
        import tvm
        from tvm.s_tir.meta_schedule.arg_info import TensorInfo
        from tvm.s_tir.meta_schedule.runner import EvaluatorConfig, RunnerInput

        tvm.compile(tvm.te.create_prim_func([
            a := tvm.te.placeholder((8,)), tvm.te.compute(a.shape, lambda i: a[i] * 2)
        ]), "llvm").export_library("good.tar")
        open("bad.tar", "w").write("no archive")
        candidates = [
            RunnerInput(path, "llvm", [TensorInfo("float32", [size])] * 2)
            for path, size in [("good.tar", 8), ("bad.tar", 8), ("good.tar", 9), ("good.tar", 8)]
        ]
        with rankrun.local(ranks=2) as pool:
            runner = rankrun.tvm.Runner(pool, evaluator_config=EvaluatorConfig(1, 2, 0))
            results = [future.result() for future in runner.run(candidates)]
        assert [len(result.run_secs or ()) for result in results] == [2, 0, 0, 2]
        assert all("BadModule" in result.error_msg for result in results[1:3])
    """)
