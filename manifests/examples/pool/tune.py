"""Tunes a matrix product with TVM's MetaSchedule, on local ranks or on those of a pool."""

import argparse
import tempfile

import numpy as np
import tvm
from tvm import te
from tvm.s_tir import meta_schedule as ms

import rankrun

SIZE = 128


def matmul() -> tvm.IRModule:
    a, b = te.placeholder((SIZE, SIZE), name="a"), te.placeholder((SIZE, SIZE), name="b")
    k = te.reduce_axis((0, SIZE), name="k")
    c = te.compute(a.shape, lambda i, j: te.sum(a[i, k] * b[k, j], axis=k), name="c")
    return tvm.IRModule({"main": te.create_prim_func([a, b, c])})


def build(module: tvm.IRModule, target: tvm.target.Target, _: object) -> tvm.runtime.Module:
    """The default one first imports every target's intrinsics, which can outlast its timeout."""
    return tvm.compile(module, target).mod


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pool", help="a RankPool's name")
    parser.add_argument("--namespace")
    parser.add_argument("--trials", type=int, default=32)
    flags = parser.parse_args()
    target = tvm.target.Target({"kind": "llvm", "num-cores": 1})
    pool = (
        rankrun.cluster(flags.pool, ranks=2, namespace=flags.namespace)
        if flags.pool
        else rankrun.local(ranks=2)
    )
    with pool, tempfile.TemporaryDirectory() as folder:
        database = ms.tune_tir(
            matmul(),
            target,
            folder,
            max_trials_global=flags.trials,
            builder=ms.builder.LocalBuilder(f_build=build),
            runner=rankrun.tvm.Runner(pool),
            strategy="replay-trace",  # It needs no cost model, and so no XGBoost.
            cost_model="random",
        )
        times = [float(record.run_secs[0]) for record in database.get_all_tuning_records()]
        print(f"{sum(time < 1 for time in times)} of {len(times)} candidates were measured")

        schedule = ms.tir_integration.compile_tir(database, matmul(), target)
        plain, tuned = (rankrun.module(tvm.compile(m, target)) for m in (matmul(), schedule.mod))
        a, b, c = np.random.default_rng(0).random((3, SIZE, SIZE), np.float32)
        np.testing.assert_allclose(pool.run(tuned, a, b, c)[0][2], a @ b, rtol=1e-4)
        before, after = (pool.benchmark(each, a, b, c).median for each in (plain, tuned))
        print(f"the best is right, and takes {after * 1e6:.0f} µs against {before * 1e6:.0f}")


if __name__ == "__main__":
    main()
