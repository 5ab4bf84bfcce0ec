"""Whose NCCL and fabric libraries a rank loads, with the worker's files as an image has them."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support import ROOT
from support.fake_gpu import LIBRARIES, FakeHost
from support.jobs import PROBE, write_manifest

FABRIC = ["libfabric.so.1", "libibverbs.so.1", "librdmacm.so.1", "libucp.so.0"]


@pytest.fixture(scope="module")
def worker(tmp_path_factory):
    tree = tmp_path_factory.mktemp("worker")
    plugins = [f"lib/librankrun_{name}.so" for name in ("cuda", "mpich", "nccl", "tvm")]
    path = f"{os.environ['RANKRUN_DEPS']}/packaging/bin:{os.environ['PATH']}"
    subprocess.run(
        [sys.executable, ROOT / ".dev/relocate.py", tree, "bin/rankrun", "lib/python", *plugins],
        env=os.environ | {"PATH": path},
        check=True,
    )
    yield tree
    shutil.rmtree(tree)


def loaded_by(worker, folder, environ, **spec):
    """The job's status, and each file that the loader started, by its name."""
    debug = {"LD_DEBUG": "libs", "LD_DEBUG_OUTPUT": str(folder / "loader")}
    done = subprocess.run(
        [worker / "bin/rankrun", "run", "--json", write_manifest(folder, env=debug, **spec)],
        env=os.environ | environ,
        capture_output=True,
        timeout=180,
    )
    files = {}
    for log in folder.glob("loader.*"):
        for line in log.read_text().splitlines():
            if "calling init:" in line:
                path = Path(line.split()[-1])
                files.setdefault(path.name, set()).add(path.parent.resolve())
    return json.loads(done.stdout), files


def own_folder(folder, names):
    """Libraries of an image's own. They have none of the functions that their names promise."""
    folder.mkdir(parents=True)
    for name in names:
        shutil.copy(LIBRARIES / "libnvidia-ml.so.1", folder / name)
        patchelf = Path(os.environ["RANKRUN_DEPS"], "packaging/bin/patchelf")
        subprocess.run([patchelf, "--set-soname", name, folder / name], check=True)
    return folder


def test_a_library_module_gets_the_images_nccl_and_verbs(worker, tmp_path):
    own = own_folder(tmp_path / "own", ["libibverbs.so.1"])
    environ = FakeHost(tmp_path).environ | {"LD_LIBRARY_PATH": f"{LIBRARIES}:{own}"}
    status, files = loaded_by(
        worker, tmp_path, environ, module=PROBE, function="whoami", device="cuda"
    )
    assert status["phase"] == "Succeeded", status
    assert (files["libnccl.so.2"], files["libibverbs.so.1"]) == ({LIBRARIES.resolve()}, {own})


@pytest.mark.parametrize("place", ["the loader's path", "torch/lib", "nvidia/nccl/lib"])
def test_a_python_without_nccls_wheel_gets_its_own_too(worker, tmp_path, place):
    own = tmp_path / "site" / place
    own.mkdir(parents=True)
    shutil.copy(LIBRARIES / "libnccl.so.2", own)
    python = Path(os.environ["RANKRUN_DEPS"], "python-new/bin/python3")
    environ = FakeHost(tmp_path).environ | {
        "RANKRUN_PYTHON": str(python),
        "PYTHONPATH": str(tmp_path / "site"),
    }
    (tmp_path / "m.py").write_text("def main(): pass")
    status, files = loaded_by(worker, tmp_path, environ, module="m.py", device="cuda")
    assert status["phase"] == "Succeeded", status
    assert files["libnccl.so.2"] == {own if "/" in place else LIBRARIES.resolve()}


def test_the_frameworks_nccl_is_the_only_one(worker, tmp_path):
    (tmp_path / "m.py").write_text("def main(): pass")
    wheel = tmp_path / "site/nvidia/nccl/lib"
    [real] = Path(os.environ["RANKRUN_PREFIX"]).glob("lib/python3.12/*/nvidia/nccl/lib")
    shutil.copytree(real, wheel)
    environ = {"PYTHONPATH": str(tmp_path / "site")}
    _, files = loaded_by(worker, tmp_path, environ, module="m.py", device="cuda")
    assert files["libnccl.so.2"] == {wheel}
    assert "librankrun_nccl.so" in files


def test_an_nccl_that_is_too_old_is_named(tmp_path):
    failure = FakeHost(tmp_path, NCCL=21304).run(module=PROBE, function="whoami").failure
    assert failure["reason"] == "MissingRuntime"
    assert f"needs NCCL 2.14 or later, but {LIBRARIES}/libnccl.so.2 is older" in failure["message"]


def test_mpich_leaves_the_images_fabric_libraries_to_the_function(worker, tmp_path):
    own = own_folder(tmp_path / "own", FABRIC)
    (tmp_path / "m.py").write_text(
        "import ctypes, rankrun\n"
        "def main():\n"
        f"    assert all(ctypes.CDLL(name).nvmlDeviceGetUUID for name in {FABRIC})\n"
        "    assert rankrun.all_reduce(1) == 2\n"
    )
    environ = {"LD_LIBRARY_PATH": str(own), "UCX_MODULES": "all"}  # As between pods.
    status, files = loaded_by(worker, tmp_path, environ, module="m.py", ranks=2)
    assert status["phase"] == "Succeeded", status
    assert [files[name] for name in FABRIC] == [{own}] * len(FABRIC)
    assert worker / "lib/ucx" in files["libuct_ib.so.0"]
