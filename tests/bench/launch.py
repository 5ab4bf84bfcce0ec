"""From a command to its end, for four ranks on this machine that sum their shards."""

import os
import shutil
from functools import partial
from pathlib import Path

import numpy as np

from bench.measure import BUILT, PROGRAMS, RUNS, Line, in_turns, run_cold
from support import BUILD
from support.iree import iree_compile
from support.jobs import ALLREDUCE, RANKRUN, write_manifest, write_shard

RANKS = 4
SHARDS = np.arange(1, RANKS * 4 + 1, dtype="float32").reshape(RANKS, 4)
SUMS = [SHARDS.sum(axis=0)] * RANKS
MPIEXEC = ["mpiexec", "-n", str(RANKS)]
TUNED = ["UCX_MEM_EVENTS=no"]
# What worker/collective sets for a local run.
SHORTCUTS = [
    *TUNED,
    "HWLOC_COMPONENTS=-pci,-linuxio,-x86",
    "MPIR_CVAR_INIT_SKIP_PMI_BARRIER=1",
    "UCX_MM_FIFO_SIZE=16",
    "UCX_MM_RX_BUFS_GROW=16",
    "UCX_MODULES=none",
    "UCX_PROTO_ENABLE=n",
    "UCX_TLS=self,sysv",
]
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


def compare(folder, module, baselines, expected, runs=RUNS):
    """The runs in four pods, in one, and of each baseline."""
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

    return in_turns(job(1), job(RANKS), *(partial(side, *each) for each in baselines), runs=runs)


def against_mpiexec(folder, module, command, expected, target, runs=RUNS):
    baselines = [["env", *settings, *MPIEXEC, *command] for settings in (TUNED, SHORTCUTS, [])]
    apart, together, tuned, alike, plain = compare(folder, module, baselines, expected, runs)
    yield Line("4 ranks in one pod, against a tuned mpiexec", "s", together, tuned, target)
    yield Line("in four pods", "s", apart, tuned)
    yield Line("in one, against mpiexec with all our settings", "s", together, alike)
    yield Line("in one, against mpiexec as it comes", "s", together, plain)


def native(folder):
    return against_mpiexec(folder, ALLREDUCE, [BUILT / "mpi_launch"], SUMS, 0.9, 3 * RUNS)


def iree(folder):
    divide = iree_compile(PROGRAMS / "divide.mlir", folder)
    # mpi4py's wheel has no MPI of its own.
    library = ["-genv", "MPI4PY_LIBMPI", Path(os.environ["RANKRUN_PREFIX"]) / "lib/libmpi.so.12"]
    command = [*library, PYTHON, PROGRAMS / "iree_share.py", divide]
    return against_mpiexec(folder, BUILD / "examples/iree/share.vmfb", command, SHARDS / SUMS, 0.7)


def torch(folder):
    apart, together, theirs = compare(folder, TORCH_SUM, [TORCHRUN], SUMS)
    yield Line("4 ranks", "s", apart, theirs, 0.7)
    yield Line("in one pod", "s", together, theirs, 0.7)
