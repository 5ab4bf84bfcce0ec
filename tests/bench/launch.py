"""From a command to its end, for four ranks on this machine that sum their shards."""

import os
import shutil
from functools import partial
from pathlib import Path

import numpy as np

from bench.measure import BUILT, PROGRAMS, Line, in_turns, run_cold
from support import BUILD
from support.iree import iree_compile
from support.jobs import ALLREDUCE, RANKRUN, write_manifest, write_shard

RANKS = 4
SHARDS = np.arange(1, RANKS * 4 + 1, dtype="float32").reshape(RANKS, 4)
SUMS = [SHARDS.sum(axis=0)] * RANKS
MPIEXEC = ["mpiexec", "-n", str(RANKS)]
PYTHON = Path(os.environ["RANKRUN_PYTHON"])
TORCH_SUM = PROGRAMS / "torch_sum.py"
TORCHRUN = [
    PYTHON.with_name("torchrun"),
    f"--nproc-per-node={RANKS}",
    "--master-addr=127.0.0.1",
    "--rdzv-backend=c10d",
    "--rdzv-endpoint=127.0.0.1:0",
    "--local-addr=127.0.0.1",
    TORCH_SUM,
]


def compare(folder, module, baseline, expected, target):
    for rank, shard in enumerate(SHARDS):
        write_shard(folder / f"in/{rank}.npy", shard)

    def side(*command):
        (folder / "out").mkdir()
        seconds, _ = run_cold(*command, cwd=folder)
        np.testing.assert_allclose(
            [np.load(folder / f"out/{r}.npy") for r in range(RANKS)], expected, 1e-6
        )
        shutil.rmtree(folder / "out")
        return seconds

    def job(per_pod):
        files = {"inputs": ["in/{rank}.npy"], "outputs": ["out/{rank}.npy"]}
        path = write_manifest(
            folder, f"by-{per_pod}", module=module, ranks=RANKS, ranksPerPod=per_pod, **files
        )
        return partial(side, RANKRUN, "run", path)

    sides = [job(1), job(RANKS), partial(side, *baseline)]
    if baseline[0] == "mpiexec":
        sides.append(partial(side, "env", "UCX_MEM_EVENTS=no", *baseline))
    apart, together, theirs, *tuned = in_turns(*sides)
    yield Line("4 ranks", "s", apart, theirs, target)
    yield Line("with ranksPerPod: 4", "s", together, theirs, target)
    for runs in tuned:
        yield Line("that, against mpiexec with rankrun's UCX setting", "s", together, runs)


def native(folder):
    return compare(folder, ALLREDUCE, [*MPIEXEC, BUILT / "mpi_launch"], SUMS, 1.0)


def iree(folder):
    divide = iree_compile(PROGRAMS / "divide.mlir", folder)
    # mpi4py's wheel has no MPI of its own.
    library = ["-genv", "MPI4PY_LIBMPI", Path(os.environ["RANKRUN_PREFIX"]) / "lib/libmpi.so.12"]
    baseline = [*MPIEXEC, *library, PYTHON, PROGRAMS / "iree_share.py", divide]
    return compare(folder, BUILD / "examples/iree/share.vmfb", baseline, SHARDS / SUMS, 0.7)


def torch(folder):
    return compare(folder, TORCH_SUM, TORCHRUN, SUMS, 0.7)
