"""The archives of ./dev gpu-bundle, on a host that has only a Python with PyTorch and JAX."""

import re
import shutil
import subprocess

import pytest

from gpu.parts import PARTS
from support import BUILD, ROOT
from support.package import run_hidden

SITE = "lib/python3.12/site-packages"
# What installing PyTorch and JAX brings: no pytest, IREE or TVM.
INSTALLED = """
    cuda filelock fsspec functorch jax jinja2 markupsafe ml_dtypes mpmath networkx numpy nvidia
    opt_einsum setuptools sympy torch typing_extensions
"""


@pytest.fixture(scope="module")
def check(tmp_path_factory):
    """Runs run.sh with some arguments, and returns the process and the rows of its last table."""
    done = subprocess.run([ROOT / "dev", "gpu-bundle"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    host = tmp_path_factory.mktemp("host")
    for archive in (BUILD / "gpu-check").iterdir():
        subprocess.run(["tar", "-xf", archive], cwd=host, check=True)

    for name in ("frameworks", "python", "site", "bin"):
        (host / name).mkdir()
    frameworks = (ROOT / ".deps/frameworks").resolve()
    for path in (frameworks / SITE).iterdir():
        if path.name.startswith(tuple(INSTALLED.split())):
            (host / "site" / path.name).symlink_to(host / "frameworks" / SITE / path.name)
    (host / "bin/python3").symlink_to(host / "python/bin/python3")
    (host / "bin/dirname").symlink_to(shutil.which("dirname"))
    mounts = [(frameworks, "frameworks"), (frameworks, "python"), ("site", f"python/{SITE}")]
    before = "; ".join(f"mount --bind '{source}' {target}" for source, target in mounts)

    def run(arguments):
        script = f"PATH='{host}/bin' rankrun-gpu-check/run.sh {arguments}"
        env = {"PATH": "/usr/bin:/bin", "CUDA_VISIBLE_DEVICES": "-1"}
        done = run_hidden(script, host, env, before)
        table = done.stdout.rpartition("\n\n")[2]
        return done, dict(re.findall(r"^\| `?(\w+)`? \| (.*) \|$", table, re.M))

    return run


def test_every_part_passes_on_the_cpu(check):
    done, rows = check("--device cpu")
    assert done.returncode == 0, done.stdout + done.stderr
    assert all(re.match(r"Passed: ([1-9]\d*) of \1 cases", rows[part]) for part in PARTS), rows
    assert re.search(r"torch \d.*, jax \d.*, iree.base.runtime \d", rows["Versions"])
    assert re.search(r"^\| `collective` \| 64 MiB, MPICH \| [\d,.]+ µs", done.stdout, re.M)
    assert re.search(r"^\| `transfer` \| reading 16 MiB into cpu \| \d", done.stdout, re.M)


def test_without_a_gpu_every_case_on_cuda_fails(check):
    done, rows = check("")
    assert done.returncode == 1, done.stdout + done.stderr
    assert all(re.match(r"\*\*Failed\*\*: 0 of [1-9]", rows[part]) for part in PARTS), rows
    assert "this machine has no GPU" in done.stdout
    assert "nvfuser" not in done.stdout


def test_a_part_runs_alone(check):
    done, rows = check("--device cpu readme")
    assert (done.returncode, rows.keys() & PARTS.keys()) == (0, {"readme"}), done.stdout
    done, _ = check("raedme")
    assert done.returncode == 2
    assert "there is no part raedme" in done.stderr
