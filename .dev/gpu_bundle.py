"""Packs the check of docs/operations/gpu-check.md into build/gpu-check. For ./dev gpu-bundle."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import oci
import relocate
from packages import Wheels
from relocate import BUILD, DEPS, Tree
from variants import PARTS, ROOT, Built

NAME = "rankrun-gpu-check"
OUT = BUILD / "gpu-check"
MAX_BYTES = 60 << 20

S3 = "lib/librankrun_s3.so"
LEFT_TO_THE_HOST = ["libnccl.so*", "libnvrtc*"]

# Modules and their data go as they were built: they use the libraries that the worker has loaded.
MODULES = """
    examples/allreduce.so examples/sum_of_squares.so examples/in/*.npy examples/iree/*.vmfb
    examples/tvm/*.tar tests/bench/*.so tests/conformance/table-* tests/gpu/*.so tests/modules/*.so
    tests/runtimes/*.so tests/runtimes/*.tar tests/runtimes/*.vmfb
"""

# What the cases import, beyond PyTorch, JAX and what those two depend on.
WHEELS = [
    Wheels("build", "cloudpickle pyyaml"),
    Wheels(
        "frameworks",
        """flatbuffers iniconfig iree-base-runtime mpi4py packaging pluggy pygments pytest
        safetensors""",
    ),
]


def worker() -> Tree:
    """That of the CUDA image, but for storage over a network."""
    sources = [source for part in ("worker", "cuda") for source in PARTS[part].sources]
    paths = [path for source in sources if isinstance(source, Built) for path in source.paths]
    unused = (S3, "lib/librankrun_http.so", "lib/libnvrtc-", "lib/modules", "lib/uv")
    paths = [path for path in paths if not path.startswith(unused)]
    return relocate.closure([*paths, "tests/gpu/gpu_test"], LEFT_TO_THE_HOST)


def plain_files() -> Tree:
    """They lie as in a checkout, so that the tests find them."""
    files = {"run.sh": ROOT / "tests/gpu/run.sh", "pyproject.toml": ROOT / "pyproject.toml"}
    patterns = "tests/**/*", "manifests/examples/*.yaml", "manifests/examples/iree/*.mlir"
    for path in (path for pattern in patterns for path in ROOT.glob(pattern)):
        if path.suffix in (".py", ".mlir", ".yaml"):
            files[str(path.relative_to(ROOT))] = path
    for pattern in MODULES.split():
        files |= {f"build/{path.relative_to(BUILD)}": path for path in BUILD.glob(pattern)}
    for wheels in WHEELS:
        for name, path in wheels.tree().items():
            _, found, within = name.partition("/site-packages/")
            if found and not path.name.startswith("iree-"):  # Not their programs.
                files[f"wheels/{within}"] = path
    return files


def pack(name: str, built: Tree, plain: Tree) -> None:
    archive = OUT / f"{name}.tar.gz"
    with tempfile.TemporaryDirectory(dir=OUT) as folder:
        top = Path(folder, NAME)
        relocate.copy(built, top / "build")
        for path, source in plain.items():
            (top / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, top / path)
        describe = ["git", "-C", str(ROOT), "describe", "--always", "--dirty"]
        (top / "COMMIT").write_bytes(subprocess.check_output(describe))
        oci.pack(Path(folder), archive)
    size = archive.stat().st_size
    print(f"{os.path.relpath(archive)}  {size / 2**20:.1f} MiB")
    if size >= MAX_BYTES:
        sys.exit(f"gpu-bundle: an archive must be under {MAX_BYTES >> 20} MiB")


def main() -> None:
    shutil.rmtree(OUT, ignore_errors=True)
    OUT.mkdir()
    first = worker()
    pack(NAME, first, plain_files())
    s3 = {name: path for name, path in relocate.closure([S3]).items() if name not in first}
    servers = {
        "servers/minio": DEPS / "servers/bin/minio",
        "servers/s5cmd": DEPS / "cluster/bin/s5cmd",
    }
    pack(f"{NAME}-s3", s3, servers)


if __name__ == "__main__":
    main()
