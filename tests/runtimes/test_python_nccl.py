"""Which NCCL a rank in Python loads. That is decided before any GPU is needed."""

from pathlib import Path

from support.python_jobs import run_source


def test_the_interpreters_own_nccl_is_the_only_one(tmp_path, python):
    environ = {"LD_DEBUG": "libs", "LD_DEBUG_OUTPUT": str(tmp_path / "loader")}
    run_source(tmp_path, "def main(): pass", device="cuda", env=environ)
    lines = [line for log in tmp_path.glob("loader.*") for line in log.read_text().splitlines()]
    loaded = [Path(line.split()[-1]).resolve() for line in lines if "calling init:" in line]
    (nccl,) = {path for path in loaded if path.name == "libnccl.so.2"}
    assert nccl.is_relative_to(Path(python).parents[1].resolve())
    assert "librankrun_nccl.so" in [path.name for path in loaded]
