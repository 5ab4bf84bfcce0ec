"""What a user is told when a Python module, or the interpreter, is at fault."""

import sys

import numpy as np
import pytest

from support import BUILD
from support.jobs import write_shard
from support.python_jobs import run_source


def test_an_exception_reaches_the_log_and_the_status(tmp_path):
    source = """
        import rankrun

        def inner():
            raise KeyError("größe")

        def main():
            if rankrun.rank() == 1:
                inner()
            rankrun.barrier()
    """
    run = run_source(tmp_path, source, ranks=3)
    assert (run.failure["rank"], run.failure["reason"]) == (1, "FunctionError")
    message = run.failure["message"]
    assert message.startswith("KeyError: 'größe'\nTraceback (most recent call last):\n")
    assert 'module.py", line 9, in main' in message
    assert 'module.py", line 5, in inner' in message
    assert "_host.py" not in message
    assert '[rank 1]     raise KeyError("größe")' in run.stderr


def test_a_long_traceback_keeps_its_last_frame_in_the_status(tmp_path):
    steps = "".join(f"def step{i}(): step{i + 1}()\n" for i in range(60))
    source = steps + "def step60(): raise ValueError('\\0\\udc80' + 'x' * 9000)"
    run = run_source(tmp_path, source, function="step0")
    assert run.failure["message"].startswith("ValueError: \\x00\\udc80xxx")
    assert "in step60" in run.failure["message"]
    assert "in step30" in run.stderr


@pytest.mark.parametrize(
    ("source", "reason", "words"),
    [
        ("def main(:\n pass", "BadModule", ["SyntaxError", 'module.py", line 1']),
        (b"\x7fELF\0\0", "BadModule", ["SyntaxError", "null bytes"]),
        ("import absent", "BadModule", ["ModuleNotFoundError: No module named 'absent'"]),
        ("import sys; sys.exit(2)", "BadModule", ["called sys.exit(2)"]),
        (
            "from os.path import join\ndef train(): pass\ndef score(): pass",
            "BadModule",
            ['there is no function "main"; it has train, score'],
        ),
        ("main = 3", "BadModule", ['expected "main" to be a function, but found int']),
        ("def main(x, y): pass", "BadModule", ["main(x, y) does not take", "(float32 (2, 3))"]),
        ("def main(): pass", "BadModule", ["main() does not take", "too many"]),
        ("def main(x): len(1)", "FunctionError", ["TypeError"]),
        ("import sys\ndef main(x): sys.stderr.close(); 1 / 0", "FunctionError", ["ZeroDivision"]),
        ("def main(x): bytearray(1 << 60)", "OutOfMemory", ["MemoryError"]),
        ("import ctypes\ndef main(x): ctypes.string_at(0)", "Signal", ["SIGSEGV"]),
    ],
)
def test_a_fault_is_named(tmp_path, source, reason, words):
    write_shard(tmp_path / "in.npy", np.zeros((2, 3), "float32"))
    failure = run_source(tmp_path, source, inputs=["in.npy"]).failure
    assert failure["reason"] == reason
    for word in words:
        assert word in failure["message"]


def test_sys_exit_gives_its_code(tmp_path):
    failure = run_source(tmp_path, "import sys\ndef main(): sys.exit(3)").failure
    assert (failure["reason"], failure["exitCode"]) == ("EarlyExit", 3)
    assert "line 2, in main" in failure["message"]
    run_source(tmp_path, "import sys\ndef main(): sys.exit(0)").succeeded()


def wrapper(folder, *words):
    path = folder / "python"
    path.write_text(f'#!/bin/sh\nexec {" ".join(words)} "$@"\n')
    path.chmod(0o755)
    return {"RANKRUN_PYTHON": str(path)}


def test_a_python_without_numpy_is_refused(tmp_path):
    failure = run_source(tmp_path, "", environ=wrapper(tmp_path, sys.executable, "-S")).failure
    assert failure["reason"] == "MissingRuntime"
    assert "No module named 'numpy'" in failure["message"]


def test_an_old_python_is_refused(tmp_path):
    old = BUILD.parent / ".deps/python-old/bin/python"
    if not old.exists():
        pytest.skip("./dev test --quick does not install Python 3.9")
    failure = run_source(tmp_path, "", environ={"RANKRUN_PYTHON": str(old)}).failure
    assert failure["reason"] == "MissingRuntime"
    assert f"needs CPython 3.10 or later, but {old} is CPython 3.9." in failure["message"]


def test_outside_a_job_the_package_says_so(run_python):
    script = "import rankrun\ntry: rankrun.rank()\nexcept rankrun.Error as error: print(error)"
    assert "this process is no rank" in run_python("-c", script)
