"""Modules as users build them, and the CUDA example where there is no GPU."""

import os
import re
import subprocess

from support import BUILD, ROOT
from support.jobs import run_job

COMPILER = "x86_64-conda-linux-gnu-g++"


def test_the_manuals_module_builds_and_gives_its_result(tmp_path):
    blocks = re.findall(
        r"```(\w+)\n(.*?)```", (ROOT / "docs/runtimes/modules.md").read_text(), re.S
    )
    first = dict(reversed(blocks))
    (tmp_path / "center.cc").write_text(first["cpp"])
    (tmp_path / "center.yaml").write_text(first["yaml"])
    done = subprocess.run(
        ["bash", "-euc", first["sh"]],
        cwd=tmp_path,
        env={**os.environ, "CHECKOUT": str(ROOT)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout == first["text"]


def test_a_symbol_that_is_missing_is_named_before_the_call(tmp_path):
    source = 'int helper(); extern "C" int __tvm_ffi_main() { return helper(); }'
    command = [COMPILER, "-shared", "-fPIC", "-xc++", "-", "-o", tmp_path / "module.so"]
    subprocess.run(command, input=source, text=True, check=True)
    failure = run_job(tmp_path, module="module.so").failure
    assert failure["reason"] == "BadModule"
    assert re.search(r"module\.so: cannot load .* undefined symbol: \w*helper", failure["message"])


def test_cuda_without_a_gpu_fails_in_the_first_attempt_and_says_why(tmp_path):
    run = run_job(
        tmp_path,
        module=BUILD / "examples" / "sum_of_squares.so",
        device="cuda",
        ranks=2,
        outputs=["out{rank}.npy"],
        env={"CUDA_VISIBLE_DEVICES": "-1"},
    )
    assert run.failure["reason"] == "DeviceError"
    assert re.search("device: cuda needs a GPU, but .*NVIDIA driver", run.failure["message"])
    assert run.status["attempt"] == 1
    assert not list(tmp_path.glob("out*"))
