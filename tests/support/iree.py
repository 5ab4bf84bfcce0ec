"""IREE's tools, and jobs whose shards are lists of arrays."""

import os
import subprocess
from pathlib import Path

from support import BUILD, ROOT
from support.jobs import read_shard, run_job, write_shard

SOURCES = ROOT / "tests" / "runtimes" / "iree"
COMPILED = BUILD / "tests" / "runtimes"  # By tests/runtimes/CMakeLists.txt.
SHARE = ROOT / "manifests" / "examples" / "iree" / "share.mlir"
FOR_CPU = [
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=generic",
]


def tool(name, *arguments):
    program = Path(os.environ["RANKRUN_PYTHON"]).with_name(name)
    done = subprocess.run([program, *arguments], capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr


def iree_compile(source, folder, flags=FOR_CPU):
    module = folder / f"{source.stem}.vmfb"
    tool("iree-compile", source, "-o", module, *flags)
    return module


def run_on(folder, shards, **spec):
    """Runs a rank for each shard."""
    for rank, arrays in enumerate(shards):
        write_shard(folder / f"in/{rank}.npy", *arrays)
    files = {"inputs": ["in/{rank}.npy"], "outputs": ["out/{rank}.npy"]}
    return run_job(folder, ranks=len(shards), **files, **spec)


def results_of(folder, shards, **spec):
    run_on(folder, shards, **spec).succeeded()
    return [read_shard(folder / f"out/{rank}.npy") for rank in range(len(shards))]


def assert_same(arrays, expected):
    def described(each):
        return [(array.dtype.name, array.shape, array.tolist()) for array in each]

    assert described(arrays) == described(expected)
