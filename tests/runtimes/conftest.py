"""Jobs of these suites run in the frameworks' Python, which RANKRUN_PYTHON names."""

import os
import subprocess

import pytest

from support import BUILD


@pytest.fixture(scope="session", autouse=True)
def python():
    """The path of that Python."""
    path = os.environ.get("RANKRUN_PYTHON", "")
    if not os.path.exists(path):
        pytest.fail("these tests need the frameworks: run them with ./dev test", pytrace=False)
    return path


@pytest.fixture(scope="session")
def run_python(python):
    """Runs that Python with the package rankrun on its path, and returns its standard output."""

    def run(*arguments, cwd=None):
        folders = filter(None, [str(BUILD / "lib" / "python"), os.environ.get("PYTHONPATH")])
        done = subprocess.run(
            [python, *arguments],
            env={**os.environ, "PYTHONPATH": os.pathsep.join(folders)},
            cwd=cwd,
            capture_output=True,
            text=True,
            timeout=600,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


@pytest.fixture(scope="session")
def gpus(python):
    """The number of GPUs. A test that asks for it is skipped where there is none."""
    script = (
        "import ctypes; driver = ctypes.CDLL('libcuda.so.1'); count = ctypes.c_int();"
        "driver.cuInit(0); driver.cuDeviceGetCount(ctypes.byref(count)); print(count.value)"
    )
    count = int(subprocess.run([python, "-c", script], capture_output=True).stdout or 0)
    if count == 0:
        pytest.skip("this machine has no GPU")
    return count


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    """A test that takes it, or `gpus`, is a case of the GPU check: docs/operations/gpu-check.md."""
    if request.param == "cuda":
        request.getfixturevalue("gpus")
    return request.param
