"""The archive of ./dev package, unpacked elsewhere."""

import os
import shutil
import subprocess

import numpy as np
import pytest

from support.manual import examples
from support.package import packages, run_hidden


@pytest.fixture(scope="module")
def top(tmp_path_factory):
    folder = tmp_path_factory.mktemp("package") / "some where"
    folder.mkdir()
    subprocess.run(["tar", "-xf", packages()[0], "--strip-components=1"], cwd=folder, check=True)
    return folder


def without_checkout(top, script):
    done = run_hidden(script, top, {"PATH": f"{top}/bin:/usr/bin:/bin"})
    assert done.returncode == 0, done.stderr
    return done.stdout


def assert_summed(demo):
    inputs, outputs = ([np.load(demo / f"{d}/{r}.npy") for r in range(4)] for d in ("in", "out"))
    np.testing.assert_array_equal(outputs, [sum(inputs)] * 4)


def test_the_demo_runs_with_the_checkout_gone(top):
    without_checkout(top, "rankrun run share/rankrun/demo/allreduce.yaml")
    assert_summed(top / "share/rankrun/demo")


def test_the_other_programs_start_there_too(top):
    script = "for each in rankrun rankrun-operator kubectl-rankrun; do $each --version; done"
    [version] = {line.split()[-1] for line in without_checkout(top, script).splitlines()}
    assert packages()[1].name == f"rankrun-{version}.tgz"
    assert without_checkout(top, "kubectl_complete-rankrun sm").startswith("smoke\t")


def test_an_outside_project_builds_a_module_as_the_manual_says(top, tmp_path):
    example = examples("packages.md", "Building a module with CMake")
    project = shutil.copytree(
        top / "share/rankrun/demo", tmp_path / "ours", ignore=shutil.ignore_patterns("*.so", "out")
    )
    (project / "CMakeLists.txt").write_text(example["cmake"])
    tools = {"RANKRUN": str(top), "CXX": "x86_64-conda-linux-gnu-g++", "CMAKE_GENERATOR": "Ninja"}
    subprocess.run(["bash", "-euc", example["sh"]], cwd=project, env=os.environ | tools, check=True)
    headers = subprocess.check_output(["ninja", "-C", project / "build", "-t", "deps"], text=True)
    assert f"{top}/include/rankrun/module.h" in headers
    assert f"{top}/include/tvm/ffi/" in headers

    shutil.copy(project / "build/allreduce.so", project)
    without_checkout(top, f"rankrun run {project}/allreduce.yaml")
    assert_summed(project)
